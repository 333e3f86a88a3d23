import numpy as np
import pytest
from numpy.testing import assert_array_equal

from detector import ops
from detector.ops import BACKGROUND, IGNORED
from tests.ops import oracles
from tests.ops.oracles import random_boxes, with_garbage

RULES = {"low": 0.3, "high": 0.7}


@pytest.fixture(scope="module")
def anchors():
    return np.array(ops.generate_anchors((37, 37), stride=16, sizes=(128, 256, 512), ratios=((1, 1), (1, 2), (2, 1))))


def match_boxes(candidates, boxes, **given):
    everything = {"candidate_valid": np.ones(len(candidates), bool), "valid": np.ones(len(boxes), bool)}
    defaults = {**RULES, **everything, "keep_best": True, "ignore": np.zeros(len(boxes), bool)}
    return np.array(ops.match_boxes(candidates, boxes, **defaults | given))


def test_worked_example_of_the_best_anchor_rule():
    iou = np.zeros((6, 4))
    iou[range(6), [2, 1, 0, 0, 0, 3]] = 0.9, 0.85, 0.5, 0.8, 0.2, 0.65
    assert_array_equal(ops.match(iou, low=0.3, high=0.7, keep_best=True), [2, 1, IGNORED, 0, BACKGROUND, 3])
    assert_array_equal(ops.match(iou, low=0.3, high=0.7), [2, 1, IGNORED, 0, BACKGROUND, IGNORED])


def test_thresholds_belong_to_the_band_above():
    assert_array_equal(ops.match(np.array([[0.7], [0.3], [0.29]]), **RULES), [0, IGNORED, BACKGROUND])


def test_tied_best_anchors_all_count_but_not_at_zero():
    iou = np.array([[0.1, 0], [0.1, 0], [0, 0]])
    assert_array_equal(ops.match(iou, **RULES, keep_best=True), [0, 0, BACKGROUND])


def test_empty_inputs():
    assert_array_equal(ops.match(np.zeros((3, 0)), **RULES, keep_best=True), [BACKGROUND] * 3)
    assert ops.match(np.zeros((0, 3)), **RULES).shape == (0,)
    assert_array_equal(match_boxes(np.float32([[0, 0, 9, 9]]), np.zeros((0, 4), np.float32)), [BACKGROUND])


@pytest.mark.parametrize("keep_best", [False, True])
def test_equals_the_oracle_on_all_anchors(anchors, rng, keep_best, either_block_size):
    boxes = random_boxes(rng, 100)
    boxes[70:] = boxes[:30]  # ties between boxes of different blocks
    iou = oracles.iou(anchors, boxes)
    expected = oracles.match(iou, **RULES, keep_best=keep_best)
    assert {BACKGROUND, IGNORED} < set(expected)
    assert_array_equal(ops.match(iou, **RULES, keep_best=keep_best), expected)
    assert_array_equal(match_boxes(anchors, boxes, keep_best=keep_best), expected)


def test_thousands_of_boxes(anchors, rng, either_block_size):
    boxes = random_boxes(rng, 2048, longest=100)
    expected = ops.match(ops.box_iou(anchors, boxes), **RULES, keep_best=True)
    assert expected.max() > 2000
    assert_array_equal(match_boxes(anchors, boxes), expected)


def test_padding_takes_no_part(anchors, rng, either_block_size):
    boxes, valid, live = random_boxes(rng, 100), rng.random(100) < 0.3, rng.random(len(anchors)) < 0.8
    found = oracles.match(oracles.iou(anchors[live], boxes[valid]), **RULES, keep_best=True)
    expected = np.full(len(anchors), IGNORED)
    expected[live] = np.where(found >= 0, np.flatnonzero(valid)[found], found)
    for inputs in [(anchors, boxes), (with_garbage(rng, anchors, live), with_garbage(rng, boxes, valid))]:
        assert_array_equal(match_boxes(*inputs, candidate_valid=live, valid=valid, ignore=~valid), expected)
    assert (match_boxes(anchors, boxes, valid=np.zeros(100, bool)) == BACKGROUND).all()


def test_ignored_regions_give_neither_positives_nor_negatives(anchors, rng, either_block_size):
    boxes, ignore = random_boxes(rng, 100), np.arange(100) >= 10
    expected = oracles.match(oracles.iou(anchors, boxes[~ignore]), **RULES, keep_best=True)
    shaded = (expected == BACKGROUND) & (oracles.iou(anchors, boxes[ignore]).max(axis=1) >= np.float32(0.3))
    assert shaded.any()
    assert_array_equal(match_boxes(anchors, boxes, ignore=ignore), np.where(shaded, IGNORED, expected))


def test_the_table_of_overlaps_is_never_held_whole(anchors, either_block_size):
    boxes, valid = np.zeros((16_384, 4), np.float32), np.ones(16_384, bool)
    masks = {"candidate_valid": np.ones(len(anchors), bool), "valid": valid, "ignore": ~valid}
    memory = ops.match_boxes.lower(anchors, boxes, **RULES, **masks).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 4 * len(anchors) * len(boxes) / 50
