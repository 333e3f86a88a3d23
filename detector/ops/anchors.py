"""Anchors: a few box shapes, repeated at every cell of a feature map."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from detector.anchor_shapes import anchor_shapes


@partial(jax.jit, static_argnames="grid")
def tile_anchors(
    grid: tuple[int, int], shapes: Float[Array, "N 2"], *, strides: tuple[int, int], offset: float
) -> Float[Array, "A 4"]:
    """Boxes of each (width, height) centred at (i + offset)·stride; ordered by row, then column, then shape."""
    y, x = ((jnp.arange(cells, dtype=jnp.float32) + offset) * step for cells, step in zip(grid, strides, strict=True))
    centers = jnp.stack(jnp.meshgrid(x, y), axis=-1)[:, :, None]
    return jnp.concatenate([centers - shapes / 2, centers + shapes / 2], axis=-1).reshape(-1, 4)


def generate_anchors(
    grid: tuple[int, int],
    *,
    stride: int,
    sizes: Sequence[float],
    ratios: Sequence[float | Sequence[float]],
    offset: float = 0.5,
) -> Float[Array, "A 4"]:
    """The anchors of a (height, width) grid. A ratio is height / width at equal area, or (width, height) factors."""
    shapes = jnp.array(anchor_shapes(sizes, ratios), jnp.float32)
    return tile_anchors(tuple(grid), shapes, strides=(stride, stride), offset=offset)
