import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from detector import DataError
from detector.data import load_dataset, load_splits
from tests.data.samples import CAT, DOG, coco, objects_of, pixels, refusal, write_image, write_json, write_pair

BIRD = ("bird", [1, 1, 9, 9])


def test_joined_splits_align_by_name_and_keep_distinct_ids(tmp_path):
    write_image(tmp_path / "one/a.jpg")
    first = write_json(tmp_path / "one/l.json", coco(cat=90, dog=7))
    second = write_pair(tmp_path / "two/a", [BIRD, CAT])
    dataset = load_dataset([first, second, second])
    assert (dataset.class_names, dataset.category_ids) == (("dog", "cat", "bird"), (7, 90, 91))
    assert [objects_of(dataset, 0), objects_of(dataset, 1)] == [[CAT, DOG], [BIRD, CAT]]
    assert [example.image_id for example in dataset] == [1, "a", "a~2"]


def test_classes_fix_the_order_and_leave_others_out(tmp_path, log):
    dataset = load_dataset(write_pair(tmp_path / "a", [CAT, BIRD, DOG]), classes=["dog", "fox", "cat"])
    assert (dataset.class_names, dataset.category_ids) == (("dog", "fox", "cat"), (1, 2, 3))
    assert objects_of(dataset) == [CAT, DOG]
    assert "'bird', left out as data.classes lacks it: 1" in log.text and "no object of 'fox'" in log.text


def test_classes_decide_names_that_differ_by_case(tmp_path):
    write_pair(tmp_path / "a", [CAT, ("Cat", DOG[1])])
    assert all(word in refusal(tmp_path) for word in ("'cat'", "'Cat'", "a.png", "data.classes"))
    assert load_dataset(tmp_path, classes=["cat"])[0].labels.tolist() == [0, 0]
    assert load_dataset(tmp_path, classes=["cat", "Cat"])[0].labels.tolist() == [0, 1]
    assert "more than once" in refusal(tmp_path, classes=["cat", "cat"])
    assert "list of names" in refusal(tmp_path, classes="cat")


def test_evaluation_aligns_by_name_and_keeps_its_own_classes_and_ids(tmp_path, log):
    write_image(tmp_path / "eval/a.jpg")
    labels = write_json(tmp_path / "eval/l.json", coco(cat=5, dog=9))
    training, evaluation = load_splits(write_pair(tmp_path / "train/a", [DOG, BIRD]), labels)
    assert training.class_names == evaluation.class_names == ("bird", "dog", "cat")
    assert (objects_of(evaluation), evaluation.category_ids) == ([CAT, DOG], (10, 9, 5))
    assert "Only the evaluation set has objects of 'cat'" in log.text
    assert "also in the training set" not in log.text


def test_case_is_checked_between_training_and_evaluation(tmp_path):
    with pytest.raises(DataError, match="differ only by case"):
        load_splits(write_pair(tmp_path / "train/a"), write_pair(tmp_path / "eval/a", [("CAT", CAT[1])]))


def test_copied_images_are_counted_and_not_refused(tmp_path, log):
    write_pair(tmp_path / "eval/other", shade=31)
    _, evaluation = load_splits(write_pair(tmp_path / "train/a"), write_pair(tmp_path / "eval/renamed"))
    assert len(evaluation) == 2
    assert "1 of the 2 evaluation images are also in the training set" in log.text


def test_a_share_is_held_out_the_same_each_time(log):
    training, evaluation = load_splits("shapes:train:50", None, holdout=0.2)
    assert (len(training), len(evaluation)) == (40, 10)
    assert not {example.name for example in training} & {example.name for example in evaluation}
    assert load_splits("shapes:train:50", (), holdout=0.2)[1].fingerprint() == evaluation.fingerprint()
    assert "10 of the 50 images are held out" in log.text
    with pytest.raises(DataError, match="cannot be held out"):
        load_splits("shapes:train:1", None)


def test_a_training_set_without_objects_is_refused(tmp_path):
    with pytest.raises(DataError, match="no object to learn from"):
        load_splits(write_pair(tmp_path / "a", []), "shapes:val:1")


def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path):
    original = load_dataset(write_pair(tmp_path / "one/a")).fingerprint()
    moved = shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copy)
    assert load_dataset(moved).fingerprint() == original
    assert load_dataset(write_pair(moved / "a", shade=31)).fingerprint() != original
    assert load_dataset(write_pair(moved / "a", [CAT, ("dog", [56, 24, 88, 57])])).fingerprint() != original


def test_a_data_set_survives_pickling_and_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_pair(tmp_path / "set/a"))
    dataset = pickle.loads(pickle.dumps(load_dataset([".", "shapes:val:1"])))
    monkeypatch.chdir(tmp_path)
    np.testing.assert_array_equal(dataset[0].load_image(), pixels())
    assert dataset.sizes.tolist() == [[64, 96], list(dataset[1].load_image().shape[:2])]


@pytest.mark.parametrize(
    ("split", "hint"),
    [
        ("trian", "Did you mean train?"),
        ("voc2007:testing", "voc2007:test"),
        ("voc2012:test", "voc2012:val"),
        ("shapes:valid", "shapes:val"),
        ("tfds:voc", "tfds:voc/2007:train"),
        ("train", "no images"),
        ("x" * 5000, "no such file"),
        ("", "No data set"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_split_gets_a_hint(tmp_path, monkeypatch, split, hint):
    (tmp_path / "train").mkdir()
    monkeypatch.chdir(tmp_path)
    assert hint in refusal(split, folder=tmp_path)


def test_importing_loads_nothing_heavy():
    code = "import sys, detector.data; print({'jax', 'grain', 'tensorflow_datasets', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
