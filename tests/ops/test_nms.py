import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from detector import ops
from tests.ops import oracles
from tests.ops.oracles import random_boxes, with_garbage


def kept(boxes, scores, threshold, quota, **options):
    indices, valid = map(np.array, ops.nms(boxes, scores, iou_threshold=threshold, max_output=quota, **options))
    assert_array_equal(valid, np.arange(quota) < valid.sum())
    return indices[valid]


def crowd(rng, count=12_000):
    """Scores of two digits, so that most are tied."""
    return random_boxes(rng, count), rng.normal(size=count).round(2).astype(np.float32)


@pytest.mark.parametrize("classes", [None, 20])
@pytest.mark.parametrize("threshold", [0.7, 0.05], ids=["stops at the quota", "runs out of boxes"])
def test_equals_the_oracle(rng, threshold, classes, either_block_size):
    boxes, scores = crowd(rng)
    groups = classes and rng.integers(classes, size=len(boxes))
    expected = oracles.nms(boxes, scores, threshold, 2000, groups)
    assert (len(expected) == 2000) == (threshold == 0.7)
    assert_array_equal(kept(boxes, scores, threshold, 2000, groups=groups), expected)


def test_padding_takes_no_part(rng, either_block_size):
    (boxes, scores), valid = crowd(rng), rng.random(12_000) < 0.1
    expected = np.flatnonzero(valid)[oracles.nms(boxes[valid], scores[valid], 0.1, 300)]
    spoiled = with_garbage(rng, boxes, valid), with_garbage(rng, scores, valid)
    assert_array_equal(kept(boxes, scores, 0.1, 300, valid=valid), expected)
    assert_array_equal(kept(*spoiled, 0.1, 300, valid=valid), expected)
    assert len(kept(boxes, scores, 0.1, 300, valid=np.zeros(12_000, bool))) == 0


def test_a_dropped_box_drops_nothing_along_a_chain():
    boxes = np.float32([[x, 0, x + 4, 4] for x in range(600)])
    assert_array_equal(kept(boxes, np.ones(600), 0.5, 600), range(0, 600, 2))


def test_a_box_at_exactly_the_threshold_stays():
    boxes, scores = np.array([[0.0, 0, 4, 4], [0, 0, 4, 2]]), np.array([0.1, 0.9])
    assert_array_equal(kept(boxes, scores, 0.5, 300, valid=None), [1, 0])
    assert_array_equal(kept(boxes, scores, 0.49, 300, valid=None), [1])


def test_empty_inputs():
    assert len(kept(np.zeros((0, 4)), np.zeros(0), 0.7, 5)) == 0
    assert not ops.soft_nms(np.zeros((0, 4)), np.zeros(0), max_output=5)[2].any()


def test_images_of_a_batch_stop_on_their_own(rng):
    boxes = np.stack([random_boxes(rng, 1000, extent) for extent in (5, 2000)])
    scores = rng.random((2, 1000), np.float32)
    indices, valid = jax.vmap(lambda b, s: ops.nms(b, s, iou_threshold=0.5, max_output=100))(boxes, scores)
    for i in range(2):
        assert_array_equal(np.array(indices)[i, valid[i]], oracles.nms(boxes[i], scores[i], 0.5, 100))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.25, 0.5, 1.0]))
def test_small_boxes_with_many_duplicates(seed, threshold):
    rng = np.random.default_rng(seed)
    boxes, scores = random_boxes(rng, 300, 6, 5), rng.integers(3, size=300).astype(np.float32)
    assert_array_equal(kept(boxes, scores, threshold, 300), oracles.nms(boxes, scores, threshold, 300))


DECAYS = {"linear": lambda iou: np.where(iou > 0.3, 1 - iou, 1), "gaussian": lambda iou: np.exp(-(iou**2) / 0.4)}


@pytest.mark.parametrize("method", DECAYS)
@pytest.mark.parametrize("floor", [0.0, 0.9], ids=["stops at the quota", "stops at the score"])
def test_soft_nms_equals_the_oracle(rng, method, floor):
    boxes, scores = random_boxes(rng, 1500, 200).reshape(5, 300, 4), rng.random((5, 300), np.float32)
    live, expected = rng.random((5, 300)) < 0.8, np.zeros((5, 300))
    for k, real in enumerate(live):
        expected[k, real] = oracles.soft_nms(boxes[k, real], scores[k, real], DECAYS[method])
    order = np.argsort(-expected.ravel())[: min(100, (expected > floor).sum())]
    spoiled = with_garbage(rng, boxes, live), with_garbage(rng, scores, live)
    options = {"method": method, "iou_threshold": 0.3, "sigma": 0.4, "score_threshold": floor}
    indices, lowered, valid = map(np.array, ops.soft_nms(*spoiled, max_output=100, valid=live, **options))
    assert_array_equal(indices[valid], order)
    assert_allclose(lowered[valid], expected.ravel()[order], rtol=1e-5)
    assert not ops.soft_nms(*spoiled, max_output=100, valid=np.zeros_like(live), **options)[2].any()
