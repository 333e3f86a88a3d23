"""What every trunk is: a list of stages, each giving a feature map."""

from collections.abc import Sequence
from functools import partial

import jax
from flax import nnx
from jaxtyping import Array, Float

from detector.runtime import Compute


class Trunk(nnx.Module):
    """Each stage is a list of blocks. `channels` and `strides` describe the stages' outputs."""

    def __init__(
        self, stages: Sequence[Sequence[nnx.Module]], channels: Sequence[int], strides: Sequence[int], compute: Compute
    ) -> None:
        self.stages = nnx.List([nnx.List(blocks) for blocks in stages])
        self.channels, self.strides, self.compute = tuple(channels), tuple(strides), compute

    def __call__(self, x: Float[Array, "B H W 3"]) -> list[Float[Array, "B _ _ _"]]:
        maps = []
        for number, blocks in enumerate(self.stages):
            with jax.named_scope(f"stage{number}"):
                for block in blocks:
                    x = self._rematerialized(block, x) if self.compute.remat else block(x)
            maps.append(x)
        return maps

    def _rematerialized(self, block: nnx.Module, x: Float[Array, "B H W I"]) -> Float[Array, "B h w O"]:
        run = jax.checkpoint(partial(block))
        # XLA's CPU compiler merges a recomputation with its original, and so saves nothing, unless a loop parts them.
        return jax.lax.map(run, x[:, None])[:, 0] if self.compute.fast_cpu else run(x)
