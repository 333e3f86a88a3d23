import numpy as np
import pytest

from detector import load_config
from detector.data import load_dataset
from detector.data.anchor_fit import anchor_fit, best_iou, resized_boxes
from tests.data.samples import write_pair


def level(stride, sizes):
    return stride, [(size / ratio**0.5, size * ratio**0.5) for size in sizes for ratio in (0.5, 1, 2)]


def fit(dataset, sizes):
    return anchor_fit(load_config("demo", {"model.anchors.sizes": sizes, "model.anchors.ratios": (0.5, 1, 2)}), dataset)


@pytest.mark.parametrize("offset", [0, 0.5])
def test_best_iou_equals_a_search_over_every_anchor(offset):
    boxes = resized_boxes(load_config("demo", {"data.min_size": 100}), load_dataset("shapes:val:20")) * (1, 0.7, 1, 0.7)
    shapes = np.array([(stride, *shape) for stride in (8, 32) for shape in level(stride, [2 * stride])[1]])
    anchors = np.array(
        [
            (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
            for stride, width, height in shapes
            for x in (np.arange(16) + offset) * stride
            for y in (np.arange(16) + offset) * stride
        ]
    )[:, None]
    sides = np.minimum(anchors[..., 2:], boxes[:, 2:]) - np.maximum(anchors[..., :2], boxes[:, :2])
    shared = sides.clip(0).prod(-1)
    union = (anchors[..., 2:] - anchors[..., :2]).prod(-1) + (boxes[:, 2:] - boxes[:, :2]).prod(-1) - shared
    np.testing.assert_allclose(best_iou(boxes, shapes, offset), (shared / union).max(0), atol=1e-9)


def test_suggested_sizes_deliver_the_share_that_they_promise():
    dataset = load_dataset("shapes:val")
    poor = fit(dataset, (64, 128, 256))
    assert poor.is_low and poor.by_size["small"][0] == 0
    assert str(poor.better_sizes) in poor.summary()
    better = fit(dataset, poor.better_sizes)
    assert better.share == pytest.approx(poor.better_share, abs=0.005) and better.share > 0.95
    assert better.better_sizes == ()


def test_ignored_objects_do_not_count(tmp_path):
    dataset = load_dataset(write_pair(tmp_path / "a", extra="<difficult>1</difficult>"))
    assert "no objects" in fit(dataset, [32]).summary()
