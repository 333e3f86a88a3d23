"""The feature pyramid (Lin et al., 2017)."""

from collections.abc import Sequence

import jax.numpy as jnp
from flax import nnx
from jax import lax
from jax.nn.initializers import variance_scaling
from jaxtyping import Array, Float

from detector.config import PyramidConfig
from detector.models.layers import Conv, GroupNorm
from detector.runtime import Compute


class PyramidConv(nnx.Module):
    def __init__(self, inputs: int, size: int, config: PyramidConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        init = variance_scaling(1, "fan_in", "uniform")
        self.conv = Conv(inputs, config.channels, size, init=init, compute=compute, rngs=rngs)
        self.norm = GroupNorm(config.channels) if config.norm == "group" else None

    def __call__(self, x: Float[Array, "B H W I"]) -> Float[Array, "B H W C"]:
        return self.conv(x) if self.norm is None else self.norm(self.conv(x))


class FeaturePyramid(nnx.Module):
    def __init__(self, inputs: Sequence[int], config: PyramidConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        self.extra_levels = config.max_level - 5
        self.laterals = nnx.List([PyramidConv(channels, 1, config, compute, rngs) for channels in inputs])
        self.outputs = nnx.List([PyramidConv(config.channels, 3, config, compute, rngs) for _ in inputs])

    def __call__(self, maps: Sequence[Float[Array, "B _ _ _"]]) -> list[Float[Array, "B _ _ C"]]:
        """From the trunk's maps to the levels, both finest first."""
        merged = [lateral(x) for lateral, x in zip(self.laterals, maps, strict=True)]
        for i in reversed(range(len(merged) - 1)):
            _, height, width, _ = merged[i].shape
            merged[i] += jnp.repeat(jnp.repeat(merged[i + 1], 2, axis=1), 2, axis=2)[:, :height, :width]
        levels = [output(x) for output, x in zip(self.outputs, merged, strict=True)]
        for _ in range(self.extra_levels):
            levels.append(lax.slice(levels[-1], (0, 0, 0, 0), levels[-1].shape, (1, 2, 2, 1)))
        return levels
