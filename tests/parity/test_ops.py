"""Pooling and NMS against `torchvision.ops`."""

from functools import partial

import jax
import numpy as np
import pytest

from detector import ops
from tests.parity.measures import assert_within, relative_error

POOLERS = {
    "max_pool": ops.roi_pool,
    "aligned": partial(ops.roi_align, sampling_ratio=2, aligned=True),
    "unaligned": partial(ops.roi_align, sampling_ratio=2, aligned=False),
    "three_samples": partial(ops.roi_align, sampling_ratio=3, aligned=True),
}


@pytest.fixture(scope="module")
def reference(run_torch):
    return run_torch("ops")[1]


@pytest.mark.parametrize("name", POOLERS)
def test_pooling_and_its_gradient(reference, name):
    pool = partial(POOLERS[name], boxes=reference["regions"], output_size=7, spatial_scale=1 / 16)
    pooled, pull_back = jax.vjp(pool, reference["features"])
    (gradient,) = pull_back(reference["upstream"])
    assert_within(0 if name == "max_pool" else 1e-5, {"pooled": relative_error(pooled, reference[f"{name}/pooled"])})
    assert_within(1e-5, {"gradient": relative_error(gradient, reference[f"{name}/gradient"])})


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("name", ["nms", "grouped_nms"])
def test_nms_keeps_the_same_boxes_in_the_same_order(reference, name, threshold):
    boxes, scores, groups = reference["boxes"], reference["scores"], reference["groups"]
    groups = groups if name == "grouped_nms" else None
    indices, valid = ops.nms(boxes, scores, iou_threshold=threshold, max_output=len(boxes), groups=groups)
    np.testing.assert_array_equal(indices[valid], reference[f"{name}/{threshold}"])
