"""Anchors, boxes, their coding, and the box losses."""

from math import log, sqrt

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from detector import ops
from tests.ops import oracles
from tests.ops.oracles import random_boxes


@pytest.mark.parametrize(
    ("ratios", "factors"),
    [
        ((0.5, 1, 2), [(sqrt(2), sqrt(0.5)), (1, 1), (sqrt(0.5), sqrt(2))]),
        (((1, 1), (1, 2), (2, 1)), [(1, 1), (1, 2), (2, 1)]),
    ],
)
@pytest.mark.parametrize("grid", [(37, 37), (2, 3)])
def test_anchors(grid, ratios, factors):
    expected = [
        (x - size * w / 2, y - size * h / 2, x + size * w / 2, y + size * h / 2)
        for y in range(8, 16 * grid[0], 16)
        for x in range(8, 16 * grid[1], 16)
        for w, h in factors
        for size in (128, 256, 512)
    ]
    anchors = ops.generate_anchors(grid, stride=16, sizes=(128, 256, 512), ratios=ratios)
    assert anchors.dtype == np.float32
    assert_allclose(anchors, expected, atol=1e-4)


def test_iou_of_all_anchors(rng):
    anchors = np.array(ops.generate_anchors((37, 37), stride=16, sizes=(128, 256, 512), ratios=(0.5, 1, 2)))
    boxes = random_boxes(rng, 50)
    assert anchors.shape == (12_321, 4)
    assert_allclose(ops.box_iou(anchors, boxes), oracles.iou(anchors, boxes), atol=1e-6)


def test_iou_has_no_plus_one_and_is_zero_without_area():
    boxes = np.array([[0, 0, 2, 2], [1, 0, 3, 2], [2, 0, 4, 2], [1, 1, 1, 1]], np.float32)
    assert_allclose(ops.box_iou(boxes, boxes)[np.array([0, 3])], [[1, 1 / 3, 0, 0], [0, 0, 0, 0]], atol=1e-7)
    assert ops.box_iou(boxes, boxes[:0]).shape == (4, 0)


def test_clipping_takes_height_then_width():
    assert_array_equal(ops.clip_boxes(np.array([[-5.0, -5, 90, 90]]), np.array([30, 50])), [[0, 0, 50, 30]])


def test_offsets_are_on_centres_and_divided_by_the_scale():
    offsets = ops.encode_boxes(np.array([5.0, 0, 25, 10]), np.array([0.0, 0, 10, 20]), (0.1, 0.1, 0.2, 0.2))
    assert_allclose(offsets, [10, -2.5, 5 * log(2), -5 * log(2)], rtol=1e-6)


def test_decoding_undoes_encoding(rng):
    boxes, references = random_boxes(rng, 12_321), random_boxes(rng, 12_321) + np.float32([0, 0, 8, 8])
    scale = (1 / 8, 1 / 8, 1 / 4, 1 / 4)
    assert_allclose(ops.decode_boxes(ops.encode_boxes(boxes, references, scale), references, scale), boxes, atol=2e-3)


def test_decoding_caps_the_growth():
    box = ops.decode_boxes(np.array([0, 0, 1e9, 5.0]), np.array([-8.0, -8, 8, 8]))
    assert_allclose(box, [-500, -500, 500, 500], rtol=1e-6)


def test_levels_follow_the_area():
    sides = np.float32([0, 10, 111.9, 112, 223.9, 224, 447.9, 448, 5000])
    boxes = np.stack([0 * sides, 0 * sides, sides * 2, sides / 2], axis=1)
    assert_array_equal(ops.assign_levels(boxes, min_level=2, max_level=5) + 2, [2, 2, 2, 3, 3, 4, 4, 5, 5])


@pytest.mark.parametrize("sigma", [1.0, 3.0])
def test_smooth_l1(sigma):
    errors = np.linspace(-2, 2, 401)
    expected = [0.5 * sigma**2 * x**2 if abs(x) < 1 / sigma**2 else abs(x) - 0.5 / sigma**2 for x in errors]
    assert_allclose(ops.smooth_l1_loss(errors, sigma), expected, atol=1e-6)
    slopes = jax.grad(lambda x: ops.smooth_l1_loss(x, sigma).sum())(errors)
    assert_allclose(slopes, np.clip(sigma**2 * errors, -1, 1), atol=1e-6)


def test_giou_equals_a_count_of_pixels(rng):
    boxes, targets = random_boxes(rng, 200, 20, 20), random_boxes(rng, 200, 20, 20)
    targets[0] = boxes[0]
    expected = []
    for pair in np.stack([boxes, targets], axis=1).astype(int):
        masks = np.zeros((2, 40, 40), bool)
        for mask, (x0, y0, x1, y1) in zip(masks, pair, strict=True):
            mask[y0:y1, x0:x1] = True
        shared, union = masks.all(axis=0).sum(), masks.any(axis=0).sum()
        enclosing = np.prod(np.ptp(np.argwhere(masks.any(axis=0)), axis=0) + 1)
        expected.append(1 - shared / union + (enclosing - union) / enclosing)
    assert_allclose(ops.giou_loss(boxes, targets), expected, atol=1e-6)


def test_giou_pulls_a_distant_box_and_survives_an_empty_one():
    gradient = jax.grad(ops.giou_loss)
    assert gradient(np.float32([0, 0, 4, 4]), np.float32([10, 0, 14, 4]))[2] < 0
    assert np.isfinite(gradient(np.zeros(4), np.zeros(4))).all()
