"""Boxes as offsets from reference boxes: ((x − xₐ)/wₐ, (y − yₐ)/hₐ, log(w/wₐ), log(h/hₐ)) / scale."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from detector.ops.boxes import box_centers, box_sides

MAX_LOG_GROWTH = math.log(1000 / 16)  # keeps exp() finite while the network is untrained


@jax.jit
def encode_boxes(
    boxes: Float[Array, "*#N 4"], references: Float[Array, "*#N 4"], scale: Sequence[float] = (1, 1, 1, 1)
) -> Float[Array, "*N 4"]:
    sides = box_sides(references)
    shift = (box_centers(boxes) - box_centers(references)) / sides
    growth = jnp.log(box_sides(boxes) / sides)
    return jnp.concatenate([shift, growth], axis=-1) / jnp.asarray(scale, jnp.float32)


@jax.jit
def decode_boxes(
    offsets: Float[Array, "*#N 4"], references: Float[Array, "*#N 4"], scale: Sequence[float] = (1, 1, 1, 1)
) -> Float[Array, "*N 4"]:
    offsets = offsets * jnp.asarray(scale, jnp.float32)
    sides = box_sides(references)
    centers = box_centers(references) + offsets[..., :2] * sides
    half = 0.5 * sides * jnp.exp(jnp.minimum(offsets[..., 2:], MAX_LOG_GROWTH))
    return jnp.concatenate([centers - half, centers + half], axis=-1)
