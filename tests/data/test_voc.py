import pytest

from detector.data import load_dataset
from tests.data.samples import CAT, DOG, objects_of, refusal, write, write_image, write_pair, xml


@pytest.mark.parametrize(
    ("image", "label", "split"),
    [
        ("a.jpg", "a.xml", ""),
        ("my photo.v2.JPG", "my photo.v2.XML", ""),
        ("Été/猫.png", "Été/猫.xml", ""),
        ("IMG_1.jpg", "img_1.xml", ""),
        ("a.jpg", "a.jpg.xml", ""),
        ("JPEGImages/a.jpg", "Annotations/a.xml", ""),
        ("JPEGImages/a.jpg", "Annotations/a.xml", "JPEGImages"),
        ("images/train/a.jpg", "annotations/train/a.xml", "annotations/train"),
        ("camera/a.jpg", "my boxes/a.xml", ""),
    ],
)
def test_a_label_file_finds_its_image(tmp_path, image, label, split):
    write_image(tmp_path / image)
    write(tmp_path / label, xml(filename="stale.jpg"))
    dataset = load_dataset(tmp_path / split)
    assert objects_of(dataset) == [CAT, DOG]
    assert (len(dataset), dataset[0].name) == (1, (tmp_path / image).stem)


def test_filename_decides_between_images_and_serves_a_renamed_label(tmp_path):
    for name in ("a.jpg", "a.png", "b.jpg"):
        write_image(tmp_path / name)
    write(tmp_path / "a.xml", xml(filename="a.png"))
    write(tmp_path / "renamed.xml", xml(filename="C:\\photos\\b.jpg"))
    assert [example.file_name for example in load_dataset(tmp_path)] == ["a.png", "b.jpg"]
    write(tmp_path / "a.xml", xml())
    assert "a.jpg and" in refusal(tmp_path)


def test_equal_stems_in_different_folders_keep_their_own_labels(tmp_path):
    for folder, objects in (("day", [CAT]), ("night", [DOG])):
        write_image(tmp_path / "images" / folder / "1.jpg")
        write(tmp_path / "labels" / folder / "1.xml", xml(objects))
    dataset = load_dataset(tmp_path)
    assert [example.image_id for example in dataset] == ["day/1", "night/1"]
    assert [objects_of(dataset, 0), objects_of(dataset, 1)] == [[CAT], [DOG]]


def test_an_orphaned_label_does_not_take_another_folders_image(tmp_path, log):
    write_pair(tmp_path / "day/1")
    write(tmp_path / "day/2.xml", xml())
    write_image(tmp_path / "night/2.jpg")
    assert len(load_dataset(tmp_path)) == 1
    assert "label files without an image, left out: 1" in log.text
    assert "images without a label file, left out: 1" in log.text


def test_unrelated_files_and_link_loops_are_passed_over(tmp_path):
    write_pair(tmp_path / "a")
    for name in ("._a.png", "._a.xml", "Thumbs.db", "__MACOSX/a.xml", ".ipynb_checkpoints/a.xml"):
        write(tmp_path / name, b"\0\5")
    write(tmp_path / "project.xml", "<project/>")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(load_dataset(tmp_path)) == 1


@pytest.mark.parametrize(("encoding", "declared"), [("gbk", "GBK"), ("utf-16", "UTF-16"), ("utf-8-sig", "UTF-8")])
def test_xml_is_read_in_its_declared_encoding(tmp_path, encoding, declared):
    write_image(tmp_path / "a.jpg")
    text = f'<?xml version="1.0" encoding="{declared}"?>\n' + xml([(" 猫\n", CAT[1])])
    write(tmp_path / "a.xml", text.replace("\n", "\r\n"), encoding)
    assert objects_of(load_dataset(tmp_path)) == [("猫", CAT[1])]


def test_parts_are_no_objects_and_fractions_are_kept(tmp_path):
    part = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>"
    cat = ("cat", [8.25, 8.5, 40.75, 32.5])
    dataset = load_dataset(write_pair(tmp_path / "a", [cat], extra=part + "<difficult>1</difficult>"))
    assert objects_of(dataset) == [cat]
    assert dataset[0].ignore.tolist() == [True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (xml()[:150], "not well-formed"),
        (xml().replace(">40<", ">40,5<"), "<xmax> holds '40,5'"),
        (xml().replace("<ymax>32</ymax>", ""), "<ymax> is missing"),
        (xml().replace("cat", " "), "needs a <name>"),
        (xml().replace("bndbox", "polygon"), "one <bndbox>"),
        ("<annotations><image/></annotations>", "<annotations>"),
        ('<!DOCTYPE annotation [<!ENTITY pet "cat">]>' + xml().replace("cat", "&pet;"), "declares XML entities"),
        ("<annotation>" + "<a>" * 300 + "</a>" * 300 + "</annotation>", "Excessive depth"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_xml_is_refused_by_name_and_cause(tmp_path, text, cause):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / "a.xml", text)
    message = refusal(tmp_path)
    assert "a.xml" in message and cause in message


@pytest.fixture
def tree(tmp_path):
    for name in ("a", "b 1", "unlisted"):
        write_image(tmp_path / f"JPEGImages/{name}.jpg")
        write(tmp_path / f"Annotations/{name}.xml", xml())
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("lines", ["a\r\n\r\nb 1\r\n", "a.jpg\nb 1.jpg\na\n", "a -1\nb 1  1\n", "JPEGImages\\a\nb 1"])
def test_lists_as_people_write_them(tree, lines, encoding):
    dataset = load_dataset(write(tree / "ImageSets/Main/train.txt", lines, encoding))
    assert [example.name for example in dataset] == ["a", "b 1"]


def test_a_list_names_all_that_is_missing(tree):
    (tree / "JPEGImages/a.jpg").unlink()
    message = refusal(write(tree / "ImageSets/Main/train.txt", "a\nlost\n"))
    assert "line 1: 'a' has no image" in message and "line 2: 'lost' has no XML" in message


def test_labels_alone_are_read_exactly(tmp_path):
    overhanging = ("cat", [-1, 8, 120, 32])
    write(tmp_path / "Annotations/a.v1.xml", xml([overhanging]))
    for split in (write(tmp_path / "ImageSets/Main/test.txt", "a.v1"), tmp_path):
        dataset = load_dataset(split, need_images=False)
        assert objects_of(dataset) == [overhanging]
        assert (dataset[0].name, dataset[0].height, dataset[0].width) == ("a.v1", 64, 96)
