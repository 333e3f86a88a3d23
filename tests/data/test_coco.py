import pytest

from detector.data import load_dataset
from tests.data.samples import CAT, DOG, coco, objects_of, pixels, refusal, write, write_image, write_json


@pytest.mark.parametrize(
    ("labels", "image", "file_name"),
    [
        ("labels.json", "a.jpg", "a.jpg"),
        ("labels.JSON", "images/a.jpg", "images\\a.jpg"),
        ("labels.json", "data/a.jpg", "a.jpg"),
        ("labels.json", "a.JPG", "a.jpg"),
        ("labels.json", "images/a.jpg", "D:\\work\\set\\a.jpg"),
        ("annotations/instances_val2017.json", "val2017/a.jpg", "a.jpg"),
        ("annotations/instances_default.json", "images/default/a.jpg", "a.jpg"),
        ("annotations/all.json", "images/day/a.jpg", "day/a.jpg"),
    ],
)
def test_images_are_found_in_the_usual_layouts(tmp_path, labels, image, file_name):
    write_image(tmp_path / image)
    assert objects_of(load_dataset(write_json(tmp_path / labels, coco(file_name)))) == [CAT, DOG]


def test_the_folder_named_for_the_split_wins(tmp_path):
    write_image(tmp_path / "images/train/a.png", pixels(10))
    write_image(tmp_path / "images/val/a.png", pixels(50))
    dataset = load_dataset(write_json(tmp_path / "annotations/val.json", coco("a.png")))
    assert dataset[0].load_image()[0, 0, 0] == 50


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("image_id", "cat", "dog"), [(0, 90, 0), ("f3-a", "10", "9")])
def test_ids_are_kept_and_order_the_classes(tmp_path, image_id, cat, dog, encoding):
    write_image(tmp_path / "a.jpg")
    dataset = load_dataset(write_json(tmp_path / "l.json", coco("a.jpg", image_id, cat, dog), encoding))
    assert (dataset.class_names, dataset.category_ids, dataset[0].image_id) == (("dog", "cat"), (dog, cat), image_id)
    assert objects_of(dataset) == [CAT, DOG]


def test_crowds_areas_and_polygons_without_a_box(tmp_path):
    document = coco()
    document["annotations"][0] |= {"bbox": [], "segmentation": [[8, 8, 40, 8, 20, 32]], "image_id": "1"}
    document["annotations"][1] |= {"iscrowd": 1, "area": 500, "segmentation": {"counts": "x"}, "category_id": 2.0}
    dataset = load_dataset(write_json(tmp_path / "l.json", document), need_images=False)
    assert objects_of(dataset) == [CAT, DOG]
    assert (dataset[0].ignore.tolist(), dataset[0].areas.tolist()) == ([False, True], [768, 500])


def test_a_roboflow_folder_is_read_without_its_project_category(tmp_path):
    document = coco()
    document["categories"] = [
        {"id": 0, "name": "pets", "supercategory": "none"},
        *(category | {"supercategory": "pets"} for category in document["categories"]),
    ]
    write_image(tmp_path / "a.jpg")
    write(tmp_path / "README.roboflow.txt", "About")
    write_json(tmp_path / "_annotations.coco.json", document)
    assert load_dataset(tmp_path).class_names == ("cat", "dog")


@pytest.mark.parametrize(
    ("key", "item", "cause"),
    [
        ("annotations", {"image_id": 1, "category_id": 77, "bbox": [1, 1, 5, 5]}, "category_id 77"),
        ("annotations", {"image_id": 5, "category_id": 1, "bbox": [1, 1, 5, 5]}, "image_id 5"),
        ("annotations", {"image_id": 1, "category_id": 1, "bbox": [1, 1, 5]}, "annotation 3"),
        ("annotations", {"image_id": 1, "category_id": 1, "bbox": "1155"}, "annotation 3"),
        ("annotations", {"image_id": 1, "category_id": 1, "bbox": [1, None, 5, 5]}, "annotation 3"),
        ("annotations", {"image_id": 1, "category_id": 1, "bbox": [1, float("nan"), 5, 5]}, "not a usable number"),
        ("annotations", {"image_id": 1, "category_id": 1, "bbox": [9, 9, -5, 5]}, "ends before it starts"),
        ("annotations", None, "annotation 3"),
        ("images", {"id": 1, "file_name": "b.jpg"}, "share the image id 1"),
        ("images", {"id": 2, "file_name": "lost.jpg"}, "lost.jpg is missing"),
        ("images", {"file_name": "b.jpg"}, "image 2 needs an id"),
        ("categories", {"id": 1, "name": "bird"}, "share the id 1"),
        ("categories", {"id": 3}, "category 3"),
    ],
)
def test_a_bad_item_is_refused_by_name_and_cause(tmp_path, key, item, cause):
    document = coco()
    document[key].append(item)
    write_image(tmp_path / "a.jpg")
    message = refusal(write_json(tmp_path / "labels.json", document))
    assert "labels.json" in message and cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"images": [', "not valid JSON"), ("[]", "not COCO"), ("[" * 200_000, "nested too deeply")],
    ids=["cut off", "results", "deep"],
)
def test_other_json_is_refused(tmp_path, text, cause):
    assert cause in refusal(write(tmp_path / "labels.json", text))


def test_missing_images_get_one_message(tmp_path):
    assert "none of its 1 images" in refusal(write_json(tmp_path / "set/labels.json", coco()))
