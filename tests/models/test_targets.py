"""The switches that both stages share: labels, samples and losses."""

from functools import partial
from math import log

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from detector.config import HeadConfig
from detector.models.targets import Sampled, draw_sample, match_targets, stage_losses
from detector.ops import BACKGROUND, IGNORED
from tests.models.small import targets_of

OBJECT = [0, 0, 100, 10]


def candidates_at(*ious):
    return np.float32([[0, 0, 100 * iou, 10] for iou in ious]), np.ones(len(ious), bool)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, BACKGROUND, BACKGROUND]),
        ({"positive_iou": 0.35}, [0, 0, BACKGROUND]),
        ({"negative_iou": 0.3}, [0, IGNORED, BACKGROUND]),
        ({"positive_iou": 0.7}, [BACKGROUND] * 3),
        ({"positive_iou": 0.7, "keep_best": True}, [0, BACKGROUND, BACKGROUND]),
    ],
)
def test_thresholds_and_the_best_anchor_rule(settings, expected):
    matches = match_targets(HeadConfig(**settings), *candidates_at(0.6, 0.4, 0.1), targets_of([OBJECT]))
    assert matches.tolist() == expected


def drawn(targets, **settings):
    """The labels of a sample from ten candidates on the object and five beside it."""
    draw = jax.jit(partial(draw_sample, HeadConfig(**{"samples": 8} | settings)))
    sampled = draw(jax.random.key(0), *candidates_at(*[0.9] * 10, *[0.1] * 5), targets)
    return sorted(np.array(sampled.labels)[sampled.valid])


@pytest.mark.parametrize(
    ("settings", "positives", "negatives"),
    [({}, 2, 5), ({"samples": 4}, 1, 3), ({"positive_fraction": 0.5}, 4, 4), ({"repeat_negatives": True}, 2, 6)],
)
def test_sample_size_and_shares(settings, positives, negatives):
    assert drawn(targets_of([[500, 0, 510, 9], OBJECT]), **settings) == [0] * negatives + [2] * positives


def test_candidates_on_a_difficult_object_are_left_out():
    assert drawn(targets_of([OBJECT], ignore=[0])) == [0] * 5


def test_an_image_without_objects_is_all_background():
    assert drawn(targets_of([])) == [0] * 8


def losses(**settings):
    """Of one positive, whose object lies half a width to its right, two negatives and a padded slot."""
    boxes = np.float32([[0, 0, 10, 10]] * 4)
    sampled = Sampled(np.arange(4), boxes, boxes + np.float32([5, 0, 5, 0]), np.array([1, 0, 0, 0]), np.arange(4) < 3)
    logits, offsets = np.float32([[0, log(3)]] * 3 + [[9, -9]]), np.float32([[0] * 4] + [[7] * 4] * 3)
    config = HeadConfig(**{"offset_scale": (1, 1, 1, 1)} | settings)
    return stage_losses(config, optax.softmax_cross_entropy_with_integer_labels, logits, offsets, sampled)


@pytest.mark.parametrize(
    ("settings", "box_loss"),
    [
        ({}, 0.125 / 3),
        ({"sigma": 3}, (0.5 - 0.5 / 9) / 3),
        ({"box_loss": "l1"}, 0.5 / 3),
        ({"box_loss": "giou"}, (1 - 1 / 3) / 3),
        ({"box_loss": lambda offsets, wanted, boxes, targets: wanted[:, 0] + targets[:, 0] - boxes[:, 0]}, 5.5 / 3),
        ({"box_loss_over": "positives"}, 0.125),
        ({"box_loss_weight": 2}, 0.25 / 3),
        ({"offset_scale": (0.1, 1, 1, 1)}, 4.5 / 3),
    ],
)
def test_box_losses(settings, box_loss):
    assert_allclose(losses(**settings), [-(log(0.75) + 2 * log(0.25)) / 3, box_loss], rtol=1e-5)


def test_own_class_loss():
    assert_allclose(losses(class_loss=lambda logits, labels: 1.0 + labels)[0], 4 / 3)
