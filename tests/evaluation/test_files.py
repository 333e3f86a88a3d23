import json

import numpy as np
import pytest

from detector.data import Dataset
from detector.errors import DataError
from detector.evaluation.files import read_detections, write_coco, write_devkit
from detector.evaluation.metrics import score
from tests.evaluation.scenes import BOX, detections, example, random_dataset, random_detections

AWKWARD_NAMES = ("light", "traffic_light", "../../up", "a\\b: 100%2F", "crème brûlée", "x_det_y_z")
ENTRY = {"image_id": 7, "category_id": 18, "bbox": [1, 2, 30, 40], "score": 0.5}
CAT_FILE = "comp4_det_test_cat.txt"


@pytest.fixture
def dataset():
    return Dataset([example("my photo", [(BOX, 0)], image_id=7), example("b", image_id=0)], ["cat", "dog"], [18, 0])


@pytest.mark.parametrize("write", [write_coco, write_devkit])
@pytest.mark.parametrize("seed", range(3))
def test_written_detections_read_back_the_same(write, seed, tmp_path):
    rng = np.random.default_rng(seed)
    dataset = random_dataset(rng, class_names=AWKWARD_NAMES)
    found = [
        own._replace(boxes=own.boxes + rng.random(own.boxes.shape, np.float32))
        for own in random_detections(dataset, rng)
    ]
    path = tmp_path / "new" / "folder" / "results"
    write(path, dataset, found)
    read = read_detections(path, dataset)
    assert score(dataset, read) == score(dataset, found)
    for before, after in zip(found, read, strict=True):
        np.testing.assert_array_equal(*(own.boxes[np.argsort(own.labels, kind="stable")] for own in (before, after)))
    assert all(path in (file, file.parent) for file in tmp_path.rglob("*") if file.is_file())


def test_each_format_has_its_own_ids_and_coordinates(dataset, tmp_path):
    found = [detections(((1, 2, 31, 42), 0, 0.5)), detections()]
    write_coco(tmp_path / "a.json", dataset, found)
    write_devkit(tmp_path, dataset, found)
    assert json.loads((tmp_path / "a.json").read_text()) == [ENTRY]
    assert (tmp_path / CAT_FILE).read_text() == "my photo 0.5 2.0 3.0 31.0 42.0\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps([ENTRY], indent=1)),
        ("a.json", json.dumps([{**ENTRY, "image_id": "7", "category_id": 18.0, "area": 3}])),
        ("comp3_DET_my_val_cat.TXT", "\nmy photo\t5e-1  2 3 31 42 \n\n"),
        ("comp4_1f2e_det_test_cat.txt", "my photo .5 2 3 31 42"),
    ],
)
def test_files_read_the_same_as_windows_and_other_tools_save_them(name, text, dataset, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    first, second = read_detections(tmp_path / name if name.endswith("json") else tmp_path, dataset)
    assert [column.tolist() for column in first] == [[[1, 2, 31, 42]], [0.5], [0]]
    assert second.boxes.shape == (0, 4)


def test_an_empty_list_means_no_detections(dataset, tmp_path):
    (tmp_path / "a.json").write_text("[]")
    assert score(dataset, read_detections(tmp_path / "a.json", dataset))["voc12"]["map"] == 0


def test_inverted_boxes_and_absent_classes_are_reported(dataset, tmp_path, caplog):
    (tmp_path / CAT_FILE).write_text("my photo 0.9 40 40 1 1\nmy photo 0.5 1 1 40 40")
    metrics = score(dataset, read_detections(tmp_path, dataset))
    assert (metrics["voc12"]["map"], metrics["coco"]["ap"]) == pytest.approx((0.5, 0.5))
    assert "1 of the boxes have a negative width" in caplog.text
    assert "no file for 1 of the classes, such as 'dog'" in caplog.text


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"annotations": []}, "not a COCO results file"),
        ({"images": [], "categories": [], "annotations": [ENTRY]}, "do not fit together"),
        ([ENTRY, 3], "detection 2: it has no image_id"),
        ([{**ENTRY, "image_id": 8}], "no image id '8'"),
        ([{**ENTRY, "category_id": [1]}], "no category id"),
        ([{**ENTRY, "bbox": [1, 2, 3]}], "bbox four"),
        ([{**ENTRY, "bbox": "1234"}], "bbox four"),
        ([{**ENTRY, "score": None}], "score must be a number"),
        ([{**ENTRY, "score": float("nan")}], "finite"),
        ([{**ENTRY, "bbox": [0, 0, 1e300, 1]}], "finite"),
    ],
)
def test_bad_coco_results_are_refused(content, words, dataset, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(DataError, match=f"a.json.*{words}"):
        read_detections(tmp_path / "a.json", dataset)


@pytest.mark.parametrize(
    ("files", "given", "words"),
    [
        ({}, "absent", "no such file"),
        ({"a.json": b"[{"}, "a.json", "not valid JSON"),
        ({"a.json": "[]".encode("utf-16")}, "a.json", "Save it as UTF-8"),
        ({"notes.txt": b""}, "", "no devkit files"),
        ({"comp4_det_test_cow.txt": b""}, "", "no class 'cow'"),
        ({CAT_FILE: b"", "comp4_det_val_cat.txt": b""}, "", "both hold class 'cat'"),
        ({CAT_FILE: b"\nb 0.5 1 2 3"}, "", "cat.txt, line 2: expected"),
        ({CAT_FILE: b"b 0,5 1 2 3 4"}, "", "line 1: expected"),
        ({CAT_FILE: b"c 0.5 1 2 3 4"}, "", "no image 'c'"),
        ({CAT_FILE: b"b 0.5 nan 2 3 4"}, "", "finite"),
    ],
)
def test_bad_files_are_refused(files, given, words, dataset, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=words):
        read_detections(tmp_path / given, dataset)


def test_the_devkit_format_cannot_tell_equal_names_apart(tmp_path):
    twins = Dataset([example("a", image_id=1), example("a", image_id=2)], ["cat"])
    with pytest.raises(DataError, match="more than one image 'a'"):
        write_devkit(tmp_path, twins, [detections()] * 2)
    (tmp_path / CAT_FILE).write_text("a 0.5 1 2 3 4")
    with pytest.raises(DataError, match="more than one image 'a'"):
        read_detections(tmp_path, twins)


def test_a_path_that_cannot_be_written_is_named(dataset, tmp_path):
    with pytest.raises(DataError, match="cannot be written"):
        write_coco(tmp_path, dataset, [detections()] * 2)
