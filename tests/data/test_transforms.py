import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from detector import DataError
from detector.config import DataConfig
from detector.data.transforms import Sample, augment, crop, flip

BOXES = np.float32([[4, 8, 30, 32], [56, 24, 90, 60]])


def scene():
    """Object k alone lights colour channel k."""
    pixels = np.zeros((64, 96, 3), np.uint8)
    for label, (x0, y0, x1, y1) in enumerate(BOXES.astype(int)):
        pixels[y0:y1, x0:x1, label] = 200
    return Sample(Image.fromarray(pixels), BOXES.copy(), np.arange(2), np.zeros(2, bool))


def visible_boxes(image):
    return {label: list(box) for label in range(2) if (box := image.getchannel(label).getbbox())}


def boxes_of(sample):
    return dict(zip(sample.labels.tolist(), sample.boxes.tolist(), strict=True))


def augmented(count=40, **settings):
    return [augment(DataConfig(**settings), np.random.default_rng(seed), scene()) for seed in range(count)]


def test_boxes_follow_a_flip():
    flipped = flip(scene())
    assert boxes_of(flipped) == visible_boxes(flipped.image) == {0: [66, 8, 92, 32], 1: [6, 24, 40, 60]}


def test_boxes_follow_a_crop_and_slivers_are_ignored():
    samples = [crop(np.random.default_rng(seed), scene(), 0.3) for seed in range(100)]
    for sample in samples:
        assert boxes_of(sample) == visible_boxes(sample.image)
        assert_allclose(sample.image.width / sample.image.height, 1.5, rtol=0.05)
        left, whole = ((b[:, 2:] - b[:, :2]).prod(axis=1) for b in (sample.boxes, BOXES[sample.labels]))
        assert_array_equal(sample.ignore, left < 0.3 * whole)
    assert any(sample.ignore.any() for sample in samples)
    assert any(len(sample.boxes) < 2 for sample in samples)


@pytest.mark.parametrize(
    ("settings", "low", "high"), [({"flip": False}, 0, 0), ({}, 10, 30), ({"flip": False, "crop": 0.5}, 10, 30)]
)
def test_half_of_the_images_are_flipped_or_cropped(settings, low, high):
    samples = augmented(**settings)
    assert low <= sum(sample.image != scene().image for sample in samples) <= high
    assert all(boxes_of(sample) == visible_boxes(sample.image) for sample in samples)


def test_colour_jitter_changes_pixels_and_no_other_draw():
    for plain, jittered in zip(augmented(crop=0.5), augmented(crop=0.5, color_jitter=0.4), strict=True):
        assert plain.image != jittered.image
        assert_array_equal(plain.boxes, jittered.boxes)


def test_an_own_augmentation_works_on_a_copy():
    def in_place(rng, sample):
        sample.boxes[:] += 1
        sample.image.paste(0, (0, 0, 96, 64))
        return sample

    original = scene()
    result = augment(DataConfig(augment=in_place, flip=False), np.random.default_rng(0), original)
    assert_array_equal(result.boxes, BOXES + 1)
    assert boxes_of(original) == visible_boxes(original.image)


@pytest.mark.parametrize(
    "change",
    [
        lambda sample: sample._replace(image=sample.image.convert("L")),
        lambda sample: sample._replace(image=np.array(sample.image)),
        lambda sample: sample._replace(boxes=[], labels=[], ignore=[]),
        lambda sample: tuple(sample),
    ],
    ids=["grey", "array", "empty lists", "tuple"],
)
def test_an_own_augmentation_may_return_other_types(change):
    for sample in augmented(8, augment=lambda rng, sample: change(sample), crop=0.9):
        assert (sample.image.mode, sample.boxes.shape) == ("RGB", (len(sample.labels), 4))


def test_a_box_that_an_own_augmentation_clips_to_nothing_is_dropped():
    (sample,) = augmented(1, augment=lambda rng, sample: sample._replace(boxes=sample.boxes.clip(0, 50)), flip=False)
    assert boxes_of(sample) == {0: BOXES[0].tolist()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sample: None, "must return a Sample"),
        (lambda sample: sample._replace(boxes=sample.boxes[:1]), "1 boxes, 2 labels"),
        (lambda sample: sample._replace(boxes=sample.boxes[:, ::-1]), "inverted or not finite"),
        (lambda sample: sample._replace(boxes=sample.boxes * np.nan), "inverted or not finite"),
    ],
)
def test_a_faulty_augmentation_is_named(change, message):
    with pytest.raises(DataError, match=rf"data\.augment .*{message}"):
        augmented(1, augment=lambda rng, sample: change(sample))
