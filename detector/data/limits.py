"""The largest input that is read. Each limit lies far above real use, and is tested before the costly work."""

MAX_PIXELS = 175_000_000  # just under the size at which Pillow itself refuses an image
MAX_BOXES = 50_000  # in one image
MAX_LABEL_BYTES = 16 * 2**20  # one image's XML or text, or a class list
MAX_YAML_BYTES = 2**20
MAX_LIST_BYTES = 128 * 2**20  # a list of images
MAX_JSON_BYTES = 2 * 2**30  # COCO's own training file has 0.45 GiB
