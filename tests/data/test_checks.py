import os

import numpy as np
import pytest

from detector.data import limits, load_dataset
from tests.data.samples import CAT, DOG, objects_of, pixels, refusal, write, write_image, write_pair, xml


def test_what_has_one_meaning_is_mended_and_counted_in_one_summary(tmp_path, log):
    written = [("cat", [-1, -1, 40, 32]), ("dog", [56, 24, 99, 70]), ("cat", [50, 5, 50, 9])]
    write_pair(tmp_path / "a", written, size=(0, 0), filename="old.jpg")
    write_pair(tmp_path / "b", [])
    write(tmp_path / "c.xml", "")
    write_image(tmp_path / "c.png", pixels()[..., 0])
    dataset = load_dataset(tmp_path)
    assert objects_of(dataset) == [("cat", [0, 0, 40, 32]), ("dog", [56, 24, 96, 64])]
    assert dataset[0].areas.tolist() == [1280, 1600]
    (summary,) = log.messages
    for count in ("clipped: 2", "dropped: 1", "without objects: 2", "own name: 1", "image's: 2", "8-bit RGB: 1"):
        assert count in summary
    # Metrics see the same ground truth with and without the images, whatever the order of the classes.
    assert objects_of(dataset.with_classes(["dog"]).as_written()) == written
    assert objects_of(load_dataset(tmp_path, need_images=False)) == written


@pytest.mark.parametrize(
    ("box", "size", "cause"),
    [
        ([56, 24, 32, 20], (96, 64), "ends before it starts"),
        ([8, 8, "nan", 32], (96, 64), "not a usable number"),
        ([8, 8, "1e40", 32], (96, 64), "not a usable number"),
        ([100, 8, 120, 32], (96, 64), "wholly outside"),
        ([8, 8, 40, 32], (192, 128), "192×128"),
        ([-0.9, -0.9, 0.5, 0.5], (96, 64), "fractions"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, box, size, cause):
    message = refusal(write_pair(tmp_path / "a", [("cat", box)], size=size))
    assert "a.xml" in message and cause in message


def test_a_refusal_lists_the_first_several_faults_of_every_kind(tmp_path):
    for index in range(10):
        write_pair(tmp_path / f"{index}", size=(10, 10))
    write(tmp_path / "3.xml", "<annotation>")
    heading, *faults = refusal(tmp_path).splitlines()
    assert "10 faults" in heading and len(faults) == 8
    assert "3.xml: not well-formed" in faults[0] and "0.xml: the labels are for" in faults[1]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_a_photo_labelled_upright_is_turned(tmp_path, suffix):
    write_image(tmp_path / f"a.{suffix}", np.rot90(pixels()).copy(), orientation=6)
    write(tmp_path / "a.xml", xml())
    example = load_dataset(tmp_path)[0]
    assert (example.height, example.width) == (64, 96)
    assert np.abs(example.load_image() - pixels().astype(int)).mean() < 3


def test_a_tool_that_ignored_exif_did_so_for_upside_down_photos_too(tmp_path):
    for name, orientation in (("a", 6), ("b", 3)):
        write_image(tmp_path / f"{name}.png", orientation=orientation)
        write(tmp_path / f"{name}.xml", xml())
    assert [np.array_equal(example.load_image(), pixels()) for example in load_dataset(tmp_path)] == [True, True]


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp"])
def test_a_cut_off_image_is_refused_and_trailing_bytes_are_not(tmp_path, suffix):
    image = write_image(tmp_path / f"a.{suffix}", np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8))
    whole = image.read_bytes()
    write(tmp_path / "a.xml", xml())
    write(image, whole + b"a phone's trailer")
    assert objects_of(load_dataset(tmp_path)) == [CAT, DOG]
    write(image, whole[: len(whole) // 2])
    assert image.name in refusal(tmp_path)


def test_thousands_of_boxes_are_kept_up_to_the_limit(tmp_path):
    assert load_dataset(write_pair(tmp_path / "a", [CAT] * 3000)).box_counts.tolist() == [3000]
    assert "limit of 50,000" in refusal(write_pair(tmp_path / "a", [CAT] * (limits.MAX_BOXES + 1)))


@pytest.mark.parametrize(("name", "limit"), [("a.xml", limits.MAX_LABEL_BYTES), ("a.json", limits.MAX_JSON_BYTES)])
def test_an_oversized_label_file_is_refused_unread(tmp_path, name, limit):
    write_image(tmp_path / "a.jpg")
    os.truncate(write(tmp_path / name, ""), limit + 1)
    assert "over the limit" in refusal(tmp_path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_300, 60_000])
def test_an_oversized_image_is_refused_from_its_header(tmp_path, side):
    write(tmp_path / "a.pgm", f"P5 {side} {side} 255 ")
    write(tmp_path / "a.xml", xml())
    assert "175,000,000 pixels" in refusal(tmp_path)
