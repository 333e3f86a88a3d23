import pytest

from detector.data import load_dataset
from tests.data.samples import CAT, DOG, YOLO_LINES, objects_of, refusal, write, write_image, write_pair

NAMES = "names: [cat, dog]\n"
ULTRALYTICS = "images/train/a.jpg", "labels/train/a.txt"
ROBOFLOW = "train/images/a.jpg", "train/labels/a.txt"


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        (ULTRALYTICS, "train: images/train\nnames:\n  1: dog\n  0: cat\n"),
        (ULTRALYTICS, "path: ../datasets/gone\ntrain: [images/train]\nnc: 2\n" + NAMES),
        (ULTRALYTICS, "train: C:\\Users\\me\\set\\images\\train\n" + NAMES),
        (ULTRALYTICS, "train: /content/set/images/train\n" + NAMES),
        (ULTRALYTICS, "path: ./\ntrain: list.txt\n" + NAMES),
        (ROBOFLOW, "train: ../train/images\n" + NAMES),
        (ROBOFLOW, "train: train\n" + NAMES),
        (("pets/images/a.JPG", "pets/labels/a.TXT"), "path: pets\ntrain: images\n" + NAMES),
        (("train/a.jpg", "train/a.txt"), "train: train\n" + NAMES),
    ],
)
def test_data_yaml_layouts(tmp_path, files, settings):
    root = tmp_path / "my sét"
    write_image(root / files[0])
    write(root / files[1], YOLO_LINES)
    write(root / "list.txt", f"./{files[0]}\n")
    dataset = load_dataset(f"{write(root / 'data.yaml', settings)}:train")
    assert objects_of(dataset) == [CAT, DOG]
    assert (dataset.class_names, dataset.category_ids) == (("cat", "dog"), (0, 1))


@pytest.mark.parametrize("split", ["", "images/train", "labels/train"])
def test_a_folder_finds_labels_and_names_and_counts_background(tmp_path, split, log):
    write_image(tmp_path / "images/train/a.jpg")
    write_image(tmp_path / "images/train/b.jpg")
    write(tmp_path / "labels/train/a.txt", YOLO_LINES)
    write(tmp_path / "data.yaml", "names: [no, 007]")
    dataset = load_dataset(tmp_path / split)
    assert (dataset.class_names, dataset.box_counts.tolist()) == (("no", "007"), [2, 0])
    assert "read as background: 1" in log.text


@pytest.mark.parametrize("split", ["", "train.txt", "obj_train_data"])
def test_cvat_export(tmp_path, split):
    write_image(tmp_path / "obj_train_data/a.jpg")
    write(tmp_path / "obj_train_data/a.txt", YOLO_LINES)
    write(tmp_path / "obj.names", "cat\ndog\n")
    write(tmp_path / "train.txt", "data/obj_train_data/a.jpg\n")
    assert objects_of(load_dataset(tmp_path / split)) == [CAT, DOG]


def labelled(folder, lines, names="cat\ndog\n", encoding="utf-8"):
    write_image(folder / "a.jpg")
    write(folder / "a.txt", lines, encoding)
    write(folder / "classes.txt", names, encoding)
    return folder


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(tmp_path, encoding):
    lines = YOLO_LINES.replace("\n", "\r\n\r\n").replace(" ", "\t")
    assert objects_of(load_dataset(labelled(tmp_path, lines, "cat \r\ndog\r\n\r\n", encoding))) == [CAT, DOG]


def test_each_folder_has_its_own_class_list(tmp_path):
    labelled(tmp_path / "one", YOLO_LINES)
    labelled(tmp_path / "two", YOLO_LINES, "dog\nbird\n")
    dataset = load_dataset(tmp_path)
    assert objects_of(dataset, 1) == [("dog", CAT[1]), ("bird", DOG[1])]
    assert dataset.category_ids == (0, 1, 2)


def test_polygons_and_poses_give_their_boxes(tmp_path):
    labelled(tmp_path, "0 0.25 0.25 0.5 0.25 0.375 0.75\n")
    assert objects_of(load_dataset(tmp_path)) == [("cat", [24, 16, 48, 48])]
    write(tmp_path / "a.txt", "0 0.5 0.5 0.5 0.5 0.1 0.1 2 0.9 0.9 2\n")
    settings = write(tmp_path / "pose.yaml", "val: .\nkpt_shape: [2, 3]\n" + NAMES)
    assert objects_of(load_dataset(f"{settings}:val")) == [("cat", [24, 16, 72, 48])]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 24 20 32 24", "pixels"),
        ("0 0.5 nan 0.1 0.1", "nan is not a fraction"),
        ("2 0.5 0.5 0.1 0.1", "class 2"),
        ("0 0,5 0,5 0,1 0,1", "decimal"),
        ("0 0.5 0.5 0.1 0.1 0.93", "score"),
    ],
)
def test_a_bad_line_is_refused_by_number_and_cause(tmp_path, line, cause):
    message = refusal(labelled(tmp_path, YOLO_LINES + line))
    assert "a.txt, line 3" in message and cause in message


def test_classes_name_the_numbers_when_no_file_does(tmp_path):
    folder = labelled(tmp_path / "a/b/set", YOLO_LINES)
    (folder / "classes.txt").unlink()
    assert "classes.txt" in refusal(folder)
    assert objects_of(load_dataset(folder, classes=["cat", "dog"])) == [CAT, DOG]


@pytest.mark.parametrize(
    ("settings", "key", "cause"),
    [
        ("train: .\n" + NAMES, "", "data.yaml:train"),
        ("train: .\ntest:\n" + NAMES, ":test", "no split 'test'"),
        ("train: val/images\n" + NAMES, ":train", "val/images"),
        ("train: .\n", ":train", "names must"),
        ("train: .\nnc: 3\n" + NAMES, ":train", "nc differs"),
        ("train: [", ":train", "not valid YAML"),
    ],
)
def test_a_bad_data_yaml_is_refused(tmp_path, settings, key, cause):
    labelled(tmp_path / "images", YOLO_LINES)
    assert cause in refusal(f"{write(tmp_path / 'data.yaml', settings)}{key}")


def test_text_in_a_legacy_encoding_and_mixed_formats_are_refused(tmp_path):
    assert "UTF-8" in refusal(labelled(tmp_path, YOLO_LINES, "chèvre\ndog", "cp1252"))
    assert "one format" in refusal(write_pair(tmp_path / "b"))
