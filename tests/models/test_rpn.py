"""Anchors on an image, proposals, and the RPN's loss."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from detector.models.anchors import place_anchors
from detector.models.rpn import RegionProposalNetwork
from detector.models.targets import Sampled, stage_losses
from detector.runtime import Compute
from tests.models.small import SIZES, feature_map, relative_error, small_model
from tests.ops import oracles


def anchors_of(config, size=SIZES[0]):
    return jax.device_get(place_anchors(config, (64, 96), [(8, 12)], np.array(size)))


def build(config):
    return RegionProposalNetwork(4, 6, config.rpn, Compute(), nnx.Rngs(0))


def test_sizes_ratios_and_offset():
    anchors = anchors_of(small_model("anchors", sizes=(8, 20), ratios=(4, (3, 1)), offset=0))
    assert anchors.boxes.shape == (8 * 12 * 4, 4)
    assert_allclose(anchors.boxes[:4], [[-2, -8, 2, 8], [-5, -20, 5, 20], [-12, -4, 12, 4], [-30, -10, 30, 10]])


def test_border_rules_and_anchors_in_the_padding():
    keep, clip, ignore = (
        anchors_of(small_model("anchors", border=rule), size=(44, 70)) for rule in ("keep", "clip", "ignore")
    )
    on_image = ((keep.boxes[:, :2] + keep.boxes[:, 2:]).round(2) / 2 < (70, 44)).all(axis=1)
    inside = keep.boxes.clip(0, [70, 44, 70, 44])
    assert on_image.sum() == 5 * 9 * 6
    for mask in (keep.proposes, keep.trains, clip.proposes, clip.trains, ignore.proposes):
        assert_array_equal(mask, on_image)
    assert_array_equal(clip.boxes, inside)
    assert_array_equal(ignore.boxes, keep.boxes)
    assert_array_equal(ignore.trains, (inside == keep.boxes).all(axis=1))
    assert 0 < ignore.trains.sum() < on_image.sum()


def proposed(*, training, **settings):
    config = small_model("rpn", **settings)
    anchors = jax.tree.map(lambda array: array[None], anchors_of(config))
    boxes, scores, valid = (
        np.array(part)[0]
        for part in jax.jit(partial(build(config).propose, training=training))([feature_map()], anchors, SIZES)
    )
    assert (np.diff(scores[valid]) <= 0).all()
    assert_array_equal(boxes[valid], boxes[valid].clip(0, [96, 64, 96, 64]))
    return boxes[valid]


@pytest.mark.parametrize(
    ("settings", "counts"),
    [({"train_candidates": 9, "test_proposals": 5}, [9, 5]), ({"train_proposals": 7, "test_candidates": 3}, [7, 3])],
)
def test_proposal_counts(settings, counts):
    assert [len(proposed(training=training, nms_iou=1, **settings)) for training in (True, False)] == counts


def test_nms_threshold_and_smallest_side():
    def overlap_and_side(boxes):
        return np.triu(oracles.iou(boxes, boxes), 1).max(), (boxes[:, 2:] - boxes[:, :2]).min()

    usual = overlap_and_side(proposed(training=False))
    strict = overlap_and_side(proposed(training=False, nms_iou=0.2, min_side=20))
    assert strict[0] <= 0.2 < usual[0] <= 0.7
    assert usual[1] < 20 <= strict[1]


def test_the_loss_on_patches_equals_that_of_the_whole_head():
    rng, config = np.random.default_rng(0), small_model("rpn")
    levels = [feature_map(5, 7, batch=2), feature_map(3, 4, batch=2), feature_map(1, 2, batch=2)]
    indices = np.stack([rng.permutation((35 + 12 + 2) * 6)[:200] for _ in range(2)])
    boxes, wanted = (oracles.random_boxes(rng, 400).reshape(2, 200, 4) for _ in range(2))
    sampled = Sampled(indices, boxes, wanted, rng.integers(3, size=(2, 200)), rng.random((2, 200)) < 0.9)
    graph, state = nnx.split(build(config))
    state = jax.tree.map(lambda weight: rng.normal(0, 0.3, weight.shape).astype(np.float32), state)

    def sparse(state, levels):
        return jnp.stack(nnx.merge(graph, state).losses(levels, sampled))

    def dense(state, levels):
        outputs = (
            jnp.concatenate(part, axis=1)[np.arange(2)[:, None], indices] for part in nnx.merge(graph, state)(levels)
        )
        score = partial(stage_losses, config.rpn, optax.sigmoid_binary_cross_entropy)
        return jnp.stack(jax.vmap(score)(*outputs, sampled._replace(labels=sampled.labels.clip(0, 1))))

    def with_gradients(loss, *inputs):
        values, back = jax.vjp(loss, *inputs)
        return jax.tree.leaves((values, back(jnp.ones_like(values))))

    found, expected = (jax.jit(partial(with_gradients, loss))(state, levels) for loss in (sparse, dense))
    assert max(map(relative_error, found, expected, strict=True)) < 1e-5
