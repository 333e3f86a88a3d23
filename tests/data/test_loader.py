import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from detector import DataError, load_dataset
from detector.config import Config, load_config
from detector.data.loader import TrainingBatches, read_ahead
from tests.data.samples import CAT, write, write_image, write_pair, xml

SIZES = [(60, 90), (90, 60), (50, 100), (64, 64), (33, 47), (120, 160), (75, 100)]


@pytest.fixture
def photos(tmp_path):
    """Black images of several shapes, each with one white object."""
    for number, (height, width) in enumerate(SIZES):
        box = x0, y0, x1, y1 = width // 8, height // 4, width // 2, 3 * height // 4
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[y0:y1, x0:x1] = 255
        write_image(tmp_path / f"{number}.png", pixels)
        write(tmp_path / f"{number}.xml", xml([("cat", box)], (width, height)))
    return load_dataset(tmp_path)


def batches_of(dataset, overrides=None, slots=None):
    keys = {"data.min_size": 96, "data.max_size": 144, "data.crop": 0.6, "data.scales": (0.5, 1), "data.buckets": 2}
    return TrainingBatches(load_config(Config(), keys | (overrides or {})), dataset, slots)


def assert_same(found, expected):
    jax.tree.map(assert_array_equal, found, expected)


def quarter_turn(rng, sample):
    x0, y0, x1, y1 = sample.boxes.T
    boxes = np.stack([y0, sample.image.width - x1, y1, sample.image.width - x0], axis=1)
    return sample._replace(image=sample.image.transpose(Image.Transpose.ROTATE_90), boxes=boxes)


@pytest.mark.parametrize("overrides", [{}, {"data.augment": quarter_turn}, {"model.habits": "torchvision"}])
def test_boxes_lie_on_their_objects(photos, overrides):
    batches = batches_of(photos, overrides)
    for step in range(20):
        batch = batches(step)
        assert batch.images.shape == (4, *batches.plan[step].canvas, 3)
        assert batch.images.dtype == (np.float32 if "model.habits" in overrides else np.uint8)
        for slot in np.flatnonzero(batch.indices >= 0):
            (height, width), image = batch.sizes[slot], batch.images[slot]
            (box,) = batch.targets.boxes[slot, batch.targets.valid[slot]]
            assert_allclose(box, Image.fromarray(image[..., 0] > 127).getbbox(), atol=0.6)
            assert image[:height, :width].sum(dtype=float) == pytest.approx(image.sum(dtype=float))


def test_short_batches_are_masked(photos):
    batches = batches_of(photos)
    epoch = [batches(step) for step in range(batches.plan.steps_per_epoch)]
    indices = np.concatenate([batch.indices for batch in epoch])
    assert sorted(indices) == [-1] * (len(indices) - 7) + list(range(7))
    assert_array_equal(np.concatenate([batch.targets.valid.any(axis=1) for batch in epoch]), indices >= 0)


def test_the_slots_of_several_hosts_join_to_the_whole_batch(photos):
    settings = {"data.color_jitter": 0.3, "train.batch_size": 5, "data.buckets": 1}
    whole, *hosts = (batches_of(photos, settings, slots) for slots in (None, range(3), range(3, 6)))
    for step in range(4):
        joined = jax.tree.map(lambda *parts: np.concatenate(parts), *(host(step) for host in hosts))
        assert joined.indices[5] == -1
        assert_same(jax.tree.map(lambda array: array[:5], joined), whole(step))


@pytest.mark.parametrize("workers", [0, 3, None])
def test_threads_and_the_first_step_change_no_batch(photos, workers):
    expected = [batches_of(photos)(step) for step in range(5, 12)]
    assert_same(list(read_ahead(batches_of(photos), range(5, 12), workers)), expected)
    assert list(read_ahead(batches_of(photos), range(12, 12), workers)) == []


@pytest.mark.parametrize("workers", [0, 2])
def test_an_image_that_breaks_later_is_named(photos, tmp_path, workers):
    write(tmp_path / "3.png", b"no image")
    with pytest.raises(DataError, match=r"^\S*3\.png: not an image"):
        list(read_ahead(batches_of(photos), range(10), workers))


def test_crowded_empty_and_difficult_images(tmp_path):
    write_pair(tmp_path / "crowded", [("cat", (x, y, x + 2, y + 2)) for x in range(50) for y in range(40)])
    write_pair(tmp_path / "difficult", [CAT], extra="<difficult>1</difficult>")
    write_pair(tmp_path / "empty", [])
    batch = batches_of(load_dataset(tmp_path), {"data.crop": 1, "train.batch_size": 3})(0)
    order = np.argsort(batch.indices)
    assert batch.targets.valid.sum(axis=1)[order].tolist() == [2000, 1, 0]
    assert batch.targets.ignore.sum(axis=1)[order].tolist() == [0, 1, 0]


def test_objects_that_an_augmentation_adds_are_kept_or_refused(photos):
    def copies(count):
        def repeat(rng, sample):
            return sample.image, *(np.repeat(part, count, axis=0) for part in sample[1:])

        return batches_of(photos, {"data.augment": repeat, "data.crop": 1})(0)

    assert copies(4).targets.valid[0].sum() == 4
    with pytest.raises(DataError, match="1000 objects"):
        copies(1000)
