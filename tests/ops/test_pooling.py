from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from detector import ops
from tests.ops import oracles
from tests.ops.oracles import random_boxes, with_garbage

POOLERS = {
    "max_pool": ("roi_pool", {}),
    "align": ("roi_align", {"sampling_ratio": 2, "aligned": True, "reduce": "mean"}),
    "align_max": ("roi_align", {"sampling_ratio": 2, "aligned": True, "reduce": "max"}),
    "unaligned": ("roi_align", {"sampling_ratio": 1, "aligned": False}),
}
AWKWARD_BOXES = [
    [0, 0, 800, 592],  # the whole map
    [-300, -200, 1500, 1300],  # bins of more than 8 cells
    [-90, -70, 61, 45],
    [700, 500, 901, 703],
    [2000, 2000, 2100, 2100],  # off the map
    [-300, 50, -100, 90],
    [101, 99, 101, 99],  # no area
    [8, 24, 40, 56],  # edges on half cells
]


@pytest.fixture
def boxes(rng):
    return np.vstack([AWKWARD_BOXES, random_boxes(rng, 24) + rng.random((24, 4))]).astype(np.float32)


@cache
def with_gradient(pooler, size):
    """(features, boxes, upstream, ...) → the pooled regions and the features' gradient."""
    name, options = POOLERS[pooler]

    def run(features, boxes, upstream, **more):
        pooled, back = jax.vjp(lambda x: getattr(ops, name)(x, boxes, output_size=size, **options, **more), features)
        return pooled, back(upstream)[0]

    return jax.jit(run)


def oracle(pooler, *arguments):
    name, options = POOLERS[pooler]
    return getattr(oracles, name)(*arguments, **options)


def check(rng, pooler, features, boxes, size):
    upstream = rng.normal(size=(len(boxes), size, size, features.shape[-1])).astype(np.float32)
    found = with_gradient(pooler, size)(features, boxes, upstream, spatial_scale=1 / 16)
    for ours, expected in zip(found, oracle(pooler, features, boxes, size, 1 / 16, upstream), strict=True):
        assert_allclose(ours, expected, atol=2e-4)


@pytest.mark.parametrize("pooler", POOLERS)
def test_values_and_gradients_equal_the_oracle(rng, boxes, pooler, either_block_size):
    check(rng, pooler, rng.normal(size=(37, 50, 8)).astype(np.float32), boxes, 7)


@pytest.mark.parametrize("size", [7, 2])
def test_max_pool_with_tied_and_negative_features(rng, boxes, size):
    check(rng, "max_pool", rng.integers(-4, 0, (37, 50, 8)).astype(np.float32), boxes, size)


@pytest.mark.parametrize("pooler", ["max_pool", "align"])
def test_each_box_reads_its_own_level(rng, boxes, pooler):
    maps = [rng.normal(size=(*grid, 4)).astype(np.float32) for grid in [(37, 50), (19, 25), (2, 3)]]
    scales, levels = [1 / 16, 1 / 32, 1 / 256], np.arange(len(boxes)) % 3
    upstream = rng.normal(size=(len(boxes), 7, 7, 4)).astype(np.float32)
    pooled, gradients = with_gradient(pooler, 7)(maps, boxes, upstream, spatial_scale=scales, levels=levels)
    for level, (features, scale) in enumerate(zip(maps, scales, strict=True)):
        own = levels == level
        expected = oracle(pooler, features, boxes[own], 7, scale, upstream[own])
        assert_allclose(np.array(pooled)[own], expected[0], atol=2e-4)
        assert_allclose(gradients[level], expected[1], atol=2e-4)


@pytest.mark.parametrize("pooler", POOLERS)
@pytest.mark.parametrize("share", [0.5, 0], ids=["some padding", "all padding"])
def test_garbage_boxes_change_no_other_region_and_no_gradient(rng, boxes, pooler, share):
    features, valid = rng.normal(size=(37, 50, 8)).astype(np.float32), rng.random(len(boxes)) < share
    upstream = (rng.normal(size=(len(boxes), 7, 7, 8)) * valid[:, None, None, None]).astype(np.float32)
    clean, spoiled = (
        with_gradient(pooler, 7)(features, some, upstream, spatial_scale=1 / 16)
        for some in (boxes, with_garbage(rng, boxes, valid))
    )
    assert np.isfinite(spoiled[0]).all()
    assert_array_equal(np.array(spoiled[0])[valid], np.array(clean[0])[valid])
    assert_allclose(spoiled[1], clean[1], atol=1e-5)


@pytest.mark.parametrize("pool", [ops.roi_pool, ops.roi_align])
def test_no_boxes(pool):
    assert pool(np.ones((37, 50, 3)), np.zeros((0, 4)), output_size=7, spatial_scale=1 / 16).shape == (0, 7, 7, 3)


@pytest.mark.parametrize("pooler", ["max_pool", "align"])
def test_a_batch_in_bfloat16(rng, boxes, pooler):
    features = rng.normal(size=(2, 37, 50, 4)).astype(jnp.bfloat16)
    both = np.stack([boxes[:4], boxes[-4:]])  # only the first image has wide bins
    upstream = rng.normal(size=(2, 4, 7, 7, 4)).astype(jnp.bfloat16)
    found = jax.vmap(lambda *image: with_gradient(pooler, 7)(*image, spatial_scale=1 / 16))(features, both, upstream)
    for i in range(2):
        expected = oracle(pooler, np.float32(features[i]), both[i], 7, 1 / 16, np.float32(upstream[i]))
        for ours, theirs in zip(found, expected, strict=True):
            assert ours.dtype == jnp.bfloat16
            assert_allclose(np.float32(ours)[i], theirs, atol=0.02, rtol=0.02)


def test_max_pool_cuts_the_same_bins_in_a_batch(rng):
    features = rng.normal(size=(2, 20, 30, 4)).astype(np.float32)
    corners = rng.uniform(0, 200, (2, 64, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(5, 250, corners.shape)], axis=-1).astype(np.float32)

    def pool(features, boxes):
        return ops.roi_pool(features, boxes, output_size=7, spatial_scale=1 / 16)

    np.testing.assert_array_equal(
        jax.jit(jax.vmap(pool))(features, boxes), list(map(pool, features, boxes, strict=True))
    )


@pytest.mark.parametrize("options", [{"sampling_ratio": 0}, {"reduce": "sum"}])
def test_roi_align_refuses_unknown_settings(options):
    with pytest.raises(ValueError, match="roi_align needs"):
        ops.roi_align(np.ones((4, 4, 1)), np.ones((1, 4)), output_size=7, spatial_scale=1, **options)


def test_roi_mean_equals_the_mean_of_the_pixels(rng):
    features = rng.normal(size=(37, 50, 3)).astype(np.float32)
    boxes = np.vstack([AWKWARD_BOXES, random_boxes(rng, 24)]).round().astype(np.float32)
    pixels = features.repeat(16, axis=0).repeat(16, axis=1).astype(float)
    windows = [pixels[y0:y1, x0:x1] for x0, y0, x1, y1 in boxes.astype(int).clip(0)]
    expected = [window.mean(axis=(0, 1)) if window.size else np.zeros(3) for window in windows]
    assert_allclose(ops.roi_mean(features, boxes, spatial_scale=1 / 16), expected, atol=1e-5)
