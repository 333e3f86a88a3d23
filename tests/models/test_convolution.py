"""The CPU's own convolutions against XLA's, and the choice between routes."""

from functools import partial
from unittest.mock import Mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

from detector import runtime
from detector.config import RuntimeConfig
from detector.models import winograd
from detector.models.convolution import convolve
from detector.models.layers import halve_by_max, overlapping_max
from tests.models.small import feature_map, relative_error

# The input's shape, the kernel's, and the stride.
KINDS = {
    "winograd": ((2, 37, 33, 128), (3, 3, 128, 160), 1),
    "direct, winograd backwards": ((2, 37, 50, 16), (3, 3, 16, 24), 1),
    "direct": ((1, 5, 7, 16), (3, 3, 16, 24), 1),
    "strided": ((2, 19, 26, 16), (3, 3, 16, 24), 2),
    "1x1": ((2, 19, 25, 16), (1, 1, 16, 24), 1),
    "1x1 strided": ((2, 19, 26, 16), (1, 1, 16, 24), 2),
    "depthwise": ((2, 19, 25, 16), (3, 3, 1, 16), 1),
    "depthwise strided": ((2, 19, 26, 16), (3, 3, 1, 16), 2),
    "7x7": ((2, 33, 46, 3), (7, 7, 3, 16), 2),
    "regions": ((2, 3, 7, 7, 16), (3, 3, 16, 24), 1),
    "smaller than the kernel": ((2, 3, 2, 2, 16), (3, 3, 16, 24), 1),
}


def plain(x, kernel, stride):
    y = lax.conv_general_dilated(
        x.reshape(-1, *x.shape[-3:]),
        kernel,
        (stride, stride),
        [(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
        precision="highest",
    )
    return y.reshape(*x.shape[:-3], *y.shape[1:])


def with_gradients(function, x, kernel, upstream):
    y, back = jax.vjp(function, x, kernel)
    return y, *back(upstream.astype(y.dtype))


@pytest.mark.skipif(not runtime.on_cpu(), reason="these routes are taken on a CPU alone")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.025)])
@pytest.mark.parametrize("kind", KINDS)
def test_output_and_gradients_equal_plain_xla(kind, precision, tolerance):
    *shapes, stride = KINDS[kind]
    rng, config, reference = np.random.default_rng(0), RuntimeConfig(precision=precision), partial(plain, stride=stride)
    x, kernel = (rng.standard_normal(shape, np.float32) for shape in shapes)
    upstream = rng.standard_normal(jax.eval_shape(reference, x, kernel).shape, np.float32)
    ours = partial(convolve, stride=stride, compute=runtime.Compute(getattr(jnp, precision), fast_cpu=True))
    found = runtime.compile_for(config, partial(with_gradients, ours))(x, kernel, upstream)
    expected = jax.jit(with_gradients, static_argnums=0)(reference, x, kernel, upstream)
    assert [array.dtype for array in found] == [precision, "float32", "float32"]
    assert [array.shape for array in found] == [array.shape for array in expected]
    assert max(map(relative_error, found, expected, strict=True)) < tolerance


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
@pytest.mark.parametrize("fast_cpu", [True, False])
@pytest.mark.parametrize("kind", ["winograd", "direct"])
def test_wide_layers_take_winograd_on_the_fast_path(monkeypatch, kind, fast_cpu, dtype):
    monkeypatch.setattr(winograd, "convolve", spy := Mock(wraps=winograd.convolve))
    x, kernel = (jax.ShapeDtypeStruct(shape, jnp.float32) for shape in KINDS[kind][:2])
    jax.eval_shape(partial(convolve, stride=1, compute=runtime.Compute(dtype, fast_cpu)), x, kernel)
    assert spy.called == (fast_cpu and kind == "winograd")


@pytest.mark.parametrize(("sides", "as_product"), [((1, 1), True), ((1, 2), True), ((2, 2), True), ((2, 3), False)])
def test_a_map_smaller_than_the_kernel_avoids_xlas_slow_loop(sides, as_product):
    ours = partial(convolve, stride=1, compute=runtime.Compute(jnp.float32, fast_cpu=True))
    program = jax.make_jaxpr(ours)(jnp.ones((4, *sides, 8)), jnp.ones((3, 3, 8, 8)))
    assert ("conv_general_dilated" not in str(program)) == as_product


@pytest.mark.parametrize(
    ("features", "onednn", "settings", "dtype"),
    [
        ("avx2", True, {}, jnp.float32),
        ("avx2 avx512f", True, {}, jnp.float32),
        ("", False, {}, jnp.float32),
        ("avx512f avx512_bf16", True, {}, jnp.bfloat16),
        ("avx512f amx_bf16", True, {}, jnp.bfloat16),
        ("avx512f amx_bf16", False, {}, jnp.float32),
        ("avx512f amx_bf16", True, {"precision": "float32"}, jnp.float32),
        ("avx512f amx_bf16", True, {"fast_cpu": False}, jnp.float32),
        ("avx2", True, {"precision": "bfloat16"}, jnp.bfloat16),
    ],
)
def test_the_route_follows_the_cpu(monkeypatch, features, onednn, settings, dtype):
    monkeypatch.setattr(runtime, "on_cpu", lambda: True)
    monkeypatch.setattr(runtime, "cpu_features", lambda: frozenset(features.split()))
    monkeypatch.setattr(runtime, "_has_onednn", lambda: onednn)
    config = RuntimeConfig(**settings)
    compute = runtime.choose_compute(config)
    assert (compute.dtype, compute.fast_cpu) == (dtype, config.fast_cpu)


@pytest.mark.parametrize(("pool", "size", "margin"), [(halve_by_max, 2, 0), (overlapping_max, 3, 1)])
def test_max_pooling_equals_plain_xla(pool, size, margin):
    def reference(x):
        padding = [(0, 0), (margin, margin), (margin, margin), (0, 0)]
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, 2, 2, 1), padding)

    def with_gradient(function, x):
        y, back = jax.vjp(function, x)
        return y, *back(jnp.round(8 * y))  # whole numbers, whose sums are exact in any order

    found, expected = (jax.jit(partial(with_gradient, f))(feature_map(9, 12, batch=2)) for f in (pool, reference))
    assert_array_equal(found[0], expected[0])
    assert_array_equal(found[1], expected[1])
