"""Layers. Weights are float32; the arithmetic follows `Compute`."""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float

from detector.config.model import NORM_GROUPS
from detector.models.convolution import convolve, windows
from detector.runtime import Compute

HE_NORMAL = jax.nn.initializers.variance_scaling(2, "fan_in", "normal")


class Frozen(nnx.Variable):
    """A weight that never trains."""


class Conv(nnx.Module):
    """A convolution with a bias, or with a frozen batch norm, kept as the scale and bias that it amounts to."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        *,
        stride: int = 1,
        depthwise: bool = False,
        batch_norm: bool = False,
        init: Initializer = HE_NORMAL,
        compute: Compute,
        rngs: nnx.Rngs,
    ) -> None:
        self.stride, self.compute = stride, compute
        self.kernel = nnx.Param(init(rngs.params(), (size, size, 1 if depthwise else inputs, outputs), jnp.float32))
        self.scale = Frozen(jnp.ones(outputs)) if batch_norm else None
        self.bias = (Frozen if batch_norm else nnx.Param)(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "B *R H W I"]) -> Float[Array, "B *R h w O"]:
        kernel = self.kernel[...] if self.scale is None else self.kernel[...] * self.scale[...]
        y = convolve(x, kernel, self.stride, self.compute)
        return (y + self.bias[...]).astype(y.dtype)


class Dense(nnx.Module):
    """A `final` layer gives scores or offsets, and so gives float32."""

    def __init__(
        self, inputs: int, outputs: int, *, init: Initializer, final: bool = False, compute: Compute, rngs: nnx.Rngs
    ) -> None:
        self.final, self.compute = final, compute
        self.kernel = nnx.Param(init(rngs.params(), (inputs, outputs), jnp.float32))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "*N I"]) -> Float[Array, "*N O"]:
        return affine(x, self.kernel[...], self.bias[...], self.compute, jnp.float32 if self.final else None)


def affine(x: Float[Array, "*N I"], kernel: Array, bias: Array, compute: Compute, result: Any = None) -> Array:
    rows = x.reshape(-1, x.shape[-1]).astype(compute.dtype)
    y = jnp.dot(rows, kernel.astype(compute.dtype), precision=compute.precision, preferred_element_type=result)
    return (y + bias).astype(y.dtype).reshape(*x.shape[:-1], -1)


class GroupNorm(nnx.Module):
    """Normalises each item of the first axis by groups of channels (Wu and He, 2018)."""

    def __init__(self, channels: int, groups: int = NORM_GROUPS) -> None:
        self.groups = groups
        self.scale, self.bias = nnx.Param(jnp.ones(channels)), nnx.Param(jnp.zeros(channels))

    def __call__(self, x: Float[Array, "N *S C"]) -> Float[Array, "N *S C"]:
        cells = x.reshape(len(x), -1, x.shape[-1]).astype(jnp.float32)

        def group_mean(values: Array) -> Array:  # over the cells first, where the loop runs along the channels
            means = values.mean(axis=1).reshape(len(x), self.groups, -1).mean(axis=-1)
            return jnp.repeat(means, x.shape[-1] // self.groups, axis=-1)[:, None]

        centered = cells - group_mean(cells)
        gain = jax.lax.rsqrt(group_mean(centered**2) + 1e-5) * self.scale[...]
        return (centered * gain + self.bias[...]).astype(x.dtype).reshape(x.shape)


@jax.custom_jvp
def relu(x: Float[Array, "*N"]) -> Float[Array, "*N"]:
    return jnp.maximum(x, 0)


# The gradient reads the output, which the next layer keeps anyway, so the input need not be kept as well.
relu.defjvps(lambda tangent, output, x: jnp.where(output > 0, tangent, 0))


def _quads(x: Float[Array, "B H W C"]) -> Float[Array, "B h 2 w 2 C"]:
    batch, height, width, channels = x.shape
    return x[:, : height // 2 * 2, : width // 2 * 2].reshape(batch, height // 2, 2, width // 2, 2, channels)


@jax.custom_jvp
def halve_by_max(x: Float[Array, "B H W C"]) -> Float[Array, "B h w C"]:
    """2×2 max pooling; an odd last row or column is dropped."""
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


@halve_by_max.defjvps
def _halve_tangent(tangent: Array, output: Array, x: Array) -> Array:
    """Follows the first of equal maxima, as PyTorch does. XLA's own rule is a slow scatter."""
    quads, first = _quads(x), jnp.uint8(3)
    for place in (2, 1, 0):
        first = jnp.where(quads[:, :, place // 2, :, place % 2] == output, place, first)
    chosen = jax.lax.optimization_barrier(first)[:, :, None, :, None] == jnp.arange(4).reshape(2, 1, 2, 1)
    return jnp.where(chosen, _quads(tangent), 0).sum(axis=(2, 4))


def overlapping_max(x: Float[Array, "B H W C"]) -> Float[Array, "B h w C"]:
    """3×3 max pooling at stride 2."""
    return reduce(jnp.maximum, windows(x, 3, 2, fill=-jnp.inf))
