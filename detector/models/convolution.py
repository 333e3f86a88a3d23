"""The one convolution that every layer calls: XLA's own on a GPU, and the fastest equal form on a CPU.

XLA's CPU convolution is good forwards and several times slower backwards, while its matrix products are good
both ways. So on a CPU each kind of convolution is put in terms of those.
"""

from functools import partial
from math import prod

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from detector.models import winograd
from detector.runtime import Compute

# Winograd's transforms must be spread over enough channels, and the kernel's over enough cells.
_WINOGRAD_CHANNELS = 128
_WINOGRAD_CELLS = {4: 400, 2: 900}  # by bytes an element


def convolve(
    x: Float[Array, "B *R H W I"], kernel: Float[Array, "k k I_per_group O"], stride: int, compute: Compute
) -> Float[Array, "B *R h w O"]:
    """Pads by k // 2 on every side, as PyTorch does. A kernel with one input channel a group is depthwise."""
    size, _, inputs, outputs = kernel.shape
    # The route depends on one image's cells, so that its result does not depend on its batch.
    leading, cells = x.shape[:-3], prod(x.shape[1:-1])
    x = x.reshape(-1, *x.shape[-3:]).astype(compute.dtype)
    if not compute.fast_cpu:
        y = _direct(x, kernel, stride, compute.precision)
    elif inputs != x.shape[-1]:
        y = _depthwise(x, kernel, stride)
    elif size == 1 or max(x.shape[1:3]) < size:  # XLA runs a map smaller than its kernel as a plain loop
        y = _as_product(x, kernel, stride)
    else:
        wide = min(inputs, outputs) >= _WINOGRAD_CHANNELS
        y = _dense(x, kernel, stride, wide and _suits_winograd(x, kernel, stride, cells))
    return y.reshape(*leading, *y.shape[1:])


def windows(x: Float[Array, "B H W C"], size: int, stride: int, fill: float = 0) -> list[Float[Array, "B h w C"]]:
    """What each tap of a size × size window sees, in reading order."""
    margin, (_, height, width, _) = size // 2, x.shape
    if margin:
        x = lax.optimization_barrier(jnp.pad(x, [(0, 0), (margin,) * 2, (margin,) * 2, (0, 0)], constant_values=fill))
    rows = [lax.slice_in_dim(x, i, i + height, stride, axis=1) for i in range(size)]
    return [lax.slice_in_dim(row, j, j + width, stride, axis=2) for row in rows for j in range(size)]


def _suits_winograd(x: Array, kernel: Array, stride: int, cells: int) -> bool:
    return len(kernel) == 3 and stride == 1 and cells >= _WINOGRAD_CELLS[x.dtype.itemsize]


def _direct(x: Array, kernel: Array, stride: int, precision: lax.Precision | None = None) -> Array:
    return lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        window_strides=(stride, stride),
        padding=[(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
        precision=precision,
    )


def _as_product(x: Array, kernel: Array, stride: int) -> Array:
    patches = jnp.concatenate(windows(x, len(kernel), stride), axis=-1)
    y = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1]).astype(x.dtype)
    return y.reshape(*patches.shape[:-1], -1)


def _depthwise(x: Array, kernel: Array, stride: int) -> Array:
    taps = kernel.reshape(-1, kernel.shape[-1])
    total = sum(seen * tap for seen, tap in zip(windows(x, len(kernel), stride), taps, strict=True))
    return jnp.asarray(total, x.dtype)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _dense(x: Array, kernel: Array, stride: int, by_winograd: bool) -> Array:
    return winograd.convolve(x, kernel) if by_winograd else _direct(x, kernel, stride)


def _dense_forward(x: Array, kernel: Array, stride: int, by_winograd: bool) -> tuple[Array, tuple[Array, Array]]:
    return _dense(x, kernel, stride, by_winograd), (x, kernel)


def _dense_backward(stride: int, by_winograd: bool, saved: tuple[Array, Array], upstream: Array) -> tuple[Array, Array]:
    x, kernel = saved
    if _suits_winograd(x, kernel, stride, prod(x.shape[:-1])):
        return winograd.gradients(x, kernel, upstream)
    return jax.vjp(partial(_as_product, stride=stride), x, kernel)[1](upstream)


_dense.defvjp(_dense_forward, _dense_backward)
