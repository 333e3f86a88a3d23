import shutil

import numpy as np
import pytest

from detector.data import load_dataset
from tests.data.samples import objects_of


def by_name(dataset):
    return {example.name: sorted(objects_of(dataset, index)) for index, example in enumerate(dataset)}


@pytest.mark.parametrize(
    ("split", "images"),
    [
        ("cvat_coco.json", "images"),
        ("cvat_voc/ImageSets/Main/default.txt", "cvat_voc/JPEGImages"),
        ("cvat_yolo/train.txt", "cvat_yolo/obj_train_data"),
    ],
)
def test_cvat_exports_equal_the_xml_to_a_pixel(real_data, tmp_path, split, images):
    sample = real_data / "voc12-sample"
    for source, target in ((sample / "exports", tmp_path), (sample / "JPEGImages", tmp_path / images)):
        for file in source.rglob("*.*"):
            (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / file.relative_to(source))
    expected, exported = by_name(load_dataset(sample)), by_name(load_dataset(tmp_path / split))
    assert len(expected) == 100 and exported.keys() == expected.keys()
    for name, objects in expected.items():
        assert [label for label, _ in exported[name]] == [label for label, _ in objects]
        np.testing.assert_allclose([box for _, box in exported[name]], [box for _, box in objects], atol=1, rtol=0)


def test_coco_in_its_own_layout(real_data):
    dataset = load_dataset(real_data / "coco-sample/annotations/instances_val2017.json")
    assert (len(dataset), dataset.box_counts.sum(), dataset.category_ids[-1]) == (50, 382, 90)
