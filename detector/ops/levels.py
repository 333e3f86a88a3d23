"""Feature levels joined into one table of cells, so that one gather serves a whole pyramid."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from detector.ops.boxes import box_area

Features = Float[Array, "H W C"] | Sequence[Float[Array, "_ _ C"]]


class Placement(NamedTuple):
    """For each of N things, where its level lies in the joined table."""

    start: Int[Array, " N"]
    height: Int[Array, " N"]
    width: Int[Array, " N"]


def join_levels(maps: Sequence[Array]) -> Float[Array, "cells C"]:
    return jnp.concatenate([level.reshape(-1, level.shape[-1]) for level in maps])


def place_in_levels(maps: Sequence[Array], levels: Int[Array, " N"]) -> Placement:
    heights, widths = np.array([level.shape[:2] for level in maps]).T
    starts = np.cumsum(heights * widths) - heights * widths
    return Placement(*(jnp.asarray(values)[levels] for values in (starts, heights, widths)))


def boxes_on_levels(
    features: Features,
    boxes: Float[Array, "R 4"],
    spatial_scale: float | Sequence[float],
    levels: Int[Array, " R"] | None,
) -> tuple[list[Array], Float[Array, "R 4"], Placement]:
    """The poolers' arguments in one form: a list of maps, boxes in cells of their own level, and their placement."""
    maps = list(features) if isinstance(features, Sequence) else [features]
    levels = jnp.zeros(len(boxes), jnp.int32) if levels is None else levels
    scales = jnp.atleast_1d(jnp.asarray(spatial_scale, jnp.float32))[levels]
    boxes = jnp.nan_to_num(jax.lax.stop_gradient(boxes).astype(jnp.float32)) * scales[:, None]
    # Garbage in a padded slot must still give finite weights and indices that do not overflow.
    return maps, jnp.clip(boxes, -1e6, 1e6), place_in_levels(maps, levels)


def rows(table: Float[Array, "cells C"], indices: Int[Array, "*N"]) -> Float[Array, "*N C"]:
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


@jax.jit
def assign_levels(boxes: Float[Array, "R 4"], *, min_level: int, max_level: int) -> Int[Array, " R"]:
    """The pyramid level ⌊4 + log₂(√area / 224)⌋ of each box, held to the range and counted from `min_level`."""
    # 1e-6 keeps a box of exactly 224 px on level 4 whichever way the logarithm rounds.
    level = jnp.floor(4 + jnp.log2(jnp.sqrt(box_area(boxes)) / 224) + 1e-6)
    return (jnp.clip(jnp.nan_to_num(level), min_level, max_level) - min_level).astype(jnp.int32)
