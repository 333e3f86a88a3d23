"""The second stage's switches: pooling, the body, the cascade and the final NMS."""

from functools import partial

import jax
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

from detector import ops
from detector.models.roi_heads import RoiHeads
from detector.runtime import Compute
from detector.structures import Proposals
from tests.models.small import CLASSES, SIZES, feature_map, small_model, stacked, targets_of

# The first two overlap at IoU 0.6.
REGIONS = np.float32([[[0, 0, 40, 20], [10, 0, 50, 20], [50, 30, 90, 60]]])
PROPOSALS = Proposals(REGIONS, np.ones((1, 3)), np.ones((1, 3), bool))
LEVELS = [feature_map()]
KEYS = jax.random.split(jax.random.key(0), 1)


def build(strides=(8,), **settings):
    return RoiHeads(4, 6, strides, CLASSES, small_model("head", **settings), Compute(), nnx.Rngs(0))


def fix_outputs(stage, probabilities=(0.1, 0.6, 0.25, 0.05), shift=0.0):
    """Makes a stage give every region these probabilities, and this offset to the right."""
    for layer in (stage.logits, stage.offsets):
        layer.kernel[...] *= 0
    stage.logits.bias[...] = np.log(np.float32(probabilities))
    stage.offsets.bias[...] = np.resize(np.float32([shift, 0, 0, 0]), stage.offsets.bias.shape)


def detected(heads, proposals=PROPOSALS):
    found = jax.device_get(jax.jit(partial(heads.detect))(LEVELS, proposals, SIZES))
    return type(found)(*(part[found.valid] for part in found))


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        ({"pooler": "max_pool"}, ops.roi_pool),
        ({"sampling_ratio": 2}, partial(ops.roi_align, sampling_ratio=2)),
        ({"pooler": "align_max", "sampling_ratio": 2}, partial(ops.roi_align, reduce="max")),
        ({"aligned": False}, partial(ops.roi_align, sampling_ratio=1, aligned=False)),
        ({"output_size": 3}, partial(ops.roi_align, sampling_ratio=1)),
    ],
)
def test_poolers(settings, pool):
    expected = pool(LEVELS[0][0], REGIONS[0], output_size=settings.get("output_size", 2), spatial_scale=1 / 8)
    assert_allclose(build(**settings).pool(LEVELS, REGIONS)[0], expected, atol=1e-5)


@pytest.mark.parametrize("pooler", ["align", partial(ops.roi_align, sampling_ratio=1)], ids=["built in", "own"])
def test_a_region_is_pooled_from_the_level_of_its_size(pooler):
    levels = [np.full((1, 512 >> n, 512 >> n, 4), n, np.float32) for n in range(2, 7)]
    regions = np.float32([[[0, 0, side, side] for side in (20, 112, 224, 500)]])
    pooled = jax.jit(partial(build((4, 8, 16, 32), pooler=pooler).pool))(levels, regions)
    assert_allclose(pooled[0, :, 0, 0, 0], [2, 3, 4, 5], rtol=1e-6)


@pytest.mark.parametrize(("agnostic", "boxes"), [(False, CLASSES), (True, 1)])
def test_class_agnostic_boxes(agnostic, boxes):
    logits, offsets = jax.eval_shape(
        partial(build(class_agnostic=agnostic).stages[0]), np.zeros((1, 5, 2, 2, 4)), None, None
    )
    assert (logits.shape, offsets.shape) == ((1, 5, 1 + CLASSES), (1, 5, boxes, 4))


@pytest.mark.parametrize("norm", ["none", "group"])
def test_group_norm_takes_out_the_scale_of_the_features(norm):
    body, pooled = build(norm=norm, widths=(256,)).stages[0].body, feature_map(2, 2, batch=5)[None]
    assert np.allclose(body(100 * pooled, None), body(10 * pooled, None), atol=1e-3) == (norm == "group")


def test_dropout_needs_keys_and_keeps_the_mean():
    body, pooled = build(dropout=0.25, widths=(256,)).stages[0].body, feature_map(2, 2, batch=5)[None]
    whole, thinned = np.array(body(pooled, None)), np.array(body(pooled, KEYS))
    assert 0.15 < (thinned[whole > 0] == 0).mean() < 0.35
    assert_allclose(thinned[thinned > 0], whole[thinned > 0] / 0.75, rtol=1e-6)


def test_trunk_scores_name_what_lies_under_each_region():
    heads, trunk = build(trunk_scores=True, score_threshold=0.9), np.zeros((1, 8, 12, 6), np.float32)
    fix_outputs(heads.stages[0], (0.25,) * 4)
    heads.stages[0].trunk_logits.kernel[...] = np.eye(6, 4, dtype=np.float32) * 3
    trunk[0, :3, :7, 1] = trunk[0, 3:, 6:, 3] = 1
    found = jax.jit(partial(heads.detect))(LEVELS, PROPOSALS, SIZES, trunk)
    named = {
        label: box[1]
        for label, box in zip(*(np.array(x[found.valid]) for x in (found.labels, found.boxes)), strict=True)
    }
    assert named == {0: 0, 2: 30}


def test_jittered_copies_give_varied_positives_of_real_boxes_alone():
    targets = stacked(targets_of([[20, 20, 60, 50], [70, 0, 90, 10]], ignore=[1]))
    nothing = PROPOSALS._replace(valid=np.zeros((1, 3), bool))
    sampled = jax.jit(partial(build(jittered_copies=40, positive_fraction=1).sample))(KEYS, nothing, targets)
    positives = np.array(sampled.boxes[sampled.labels > 0])
    assert sampled.valid.sum() == 41
    assert 25 < len(np.unique(positives, axis=0)) == len(positives) < 41
    assert ops.box_iou(positives, targets.boxes[0, :1]).min() >= 0.5


def test_background_prior():
    assert_allclose(jax.nn.softmax(build(background_prior=0.9).stages[0].logits.bias[...])[0], 0.9, rtol=1e-5)


@pytest.mark.parametrize(
    ("settings", "scores"),
    [
        ({}, [0.6, 0.6, 0.25, 0.25]),
        ({"nms_iou": 0.7}, [0.6] * 3 + [0.25] * 3),
        ({"score_threshold": 0.3, "class_agnostic": True}, [0.6, 0.6]),
        ({"max_detections": 3}, [0.6, 0.6, 0.25]),
        ({"nms": "linear"}, [0.6, 0.6, 0.25, 0.25, 0.6 * 0.4]),
        ({"nms": "gaussian", "nms_sigma": 0.9}, [0.6, 0.6, 0.6 * np.exp(-0.4), 0.25, 0.25]),
    ],
)
def test_final_nms_by_class(settings, scores):
    heads = build(**{"score_threshold": 0.2} | settings)
    fix_outputs(heads.stages[0])
    found = detected(heads)
    assert_allclose(found.scores, scores, rtol=1e-5)
    assert_array_equal(found.labels, np.equal(scores, 0.25))
    assert_allclose(found.boxes[:2], REGIONS[0, [0, 1 if "nms_iou" in settings else 2]], atol=1e-4)


def test_thousands_of_objects_are_all_sampled_and_detected():
    boxes = np.float32([[x, y, x + 1, y + 1] for x in range(0, 96, 2) for y in range(64)])
    crowd = Proposals(boxes[None], np.ones((1, len(boxes))), np.ones((1, len(boxes)), bool))
    heads = build(samples=4096, positive_fraction=1, score_threshold=0.5, max_detections=4608)
    fix_outputs(heads.stages[0])
    sampled = jax.jit(partial(heads.sample))(KEYS, PROPOSALS, stacked(targets_of(boxes, slots=4096)))
    assert_array_equal(np.unique(np.array(sampled.target_boxes)[sampled.labels > 0], axis=0), boxes)
    assert_allclose(detected(heads, crowd).boxes, boxes, atol=1e-4)


def cascade(positive_iou=0.6, weight=0.5):
    """The first stage moves a region by a tenth of its width, and the second by a twentieth."""
    second = {"positive_iou": positive_iou, "offset_scale": (0.05, 0.05, 0.1, 0.1), "weight": weight}
    heads = build(cascade=[second], samples=8, positive_fraction=0.5, box_loss="l1")
    fix_outputs(heads.stages[0], (0.1, 0.6, 0.25, 0.05), shift=1)
    fix_outputs(heads.stages[1], (0.1, 0.8, 0.05, 0.05), shift=1)
    return heads


def test_a_cascade_chains_boxes_and_averages_scores():
    found = detected(cascade())
    assert_allclose(found.boxes[0], [6, 0, 46, 20], atol=1e-4)
    assert_allclose(found.scores[0], 0.7, rtol=1e-5)


@pytest.mark.parametrize(("positive_iou", "second_positives"), [(0.6, 2), (0.9, 0)])
def test_a_cascade_labels_its_refined_boxes_again(positive_iou, second_positives):
    heads, targets = cascade(positive_iou), stacked(targets_of(REGIONS[0, :1]))

    def class_loss():
        return heads.losses(LEVELS, heads.sample(KEYS, PROPOSALS, targets), targets, SIZES, None)[0]

    # The object joins the three regions. Once moved, it and its copy overlap it at IoU 0.82, the second at 0.48.
    first = -np.log([0.6, 0.6, 0.6, 0.1]).mean()
    second = -np.log([0.8] * second_positives + [0.1] * (4 - second_positives)).mean()
    assert_allclose(jax.jit(class_loss)(), [first + 0.5 * second], rtol=1e-5)


def test_only_the_box_of_a_regions_own_class_has_a_loss():
    heads, targets = build(samples=8), stacked(targets_of([REGIONS[0, 2], REGIONS[0, 0]], ignore=[0]))
    graph, state = nnx.split(heads)

    def box_loss(state):
        heads = nnx.merge(graph, state)
        return heads.losses(LEVELS, heads.sample(KEYS, PROPOSALS, targets), targets, SIZES, None)[1].sum()

    gradient = np.array(jax.jit(jax.grad(box_loss))(state)["stages"][0]["offsets"]["bias"][...])
    assert gradient.reshape(CLASSES, 4).any(axis=1).tolist() == [False, True, False]
