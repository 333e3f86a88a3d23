import numpy as np
import pytest
from PIL import Image, ImageOps

from detector import DataError
from detector.data import read_image
from detector.data.images import find_images
from tests.data.samples import pixels, write, write_image

GREY = pixels()[..., 0]


@pytest.mark.parametrize(
    ("name", "image"),
    [
        *((f"{mode}.png", Image.fromarray(GREY).convert(mode)) for mode in ("L", "LA", "P", "RGBA")),
        ("cmyk.tif", Image.fromarray(pixels()).convert("CMYK")),
        ("16.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("12.tif", Image.fromarray(GREY.astype(np.uint16) * 16)),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255)),
    ],
)
def test_every_mode_keeps_its_contrast(tmp_path, name, image):
    for given in (write_image(tmp_path / name, image), image):
        np.testing.assert_allclose(np.asarray(read_image(given), int), pixels(), atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_as_pillow_does_and_only_once(tmp_path, orientation):
    path = write_image(tmp_path / "a.jpg", orientation=orientation)
    with Image.open(path) as opened:
        for image in (read_image(str(path)), read_image(opened), read_image(read_image(opened))):
            np.testing.assert_array_equal(image, ImageOps.exif_transpose(opened))


@pytest.mark.parametrize("array", [pixels(), GREY, GREY[..., None], pixels() / 255, pixels().astype(np.int64)])
def test_arrays(array):
    np.testing.assert_array_equal(read_image(array), pixels())


@pytest.mark.parametrize("given", [np.zeros((3, 64, 96)), np.zeros((0, 4, 3)), None, "absent.jpg", __file__])
def test_what_is_no_image_is_refused(given):
    with pytest.raises(DataError, match="image"):
        read_image(given)


def test_find_images(tmp_path):
    for name in ("b.JPG", "a.png", "deep/c.jpeg", "._a.png", "notes.txt", "__MACOSX/b.jpg"):
        write(tmp_path / name, "")
    assert [path.name for path in find_images(tmp_path)] == ["a.png", "b.JPG", "c.jpeg"]
