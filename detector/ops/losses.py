"""Box losses, unreduced. The class losses are Optax's."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from detector.ops.boxes import box_area, intersection_and_union


@jax.jit
def smooth_l1_loss(error: Float[Array, "*N"], sigma: float = 1.0) -> Float[Array, "*N"]:
    """½σ²x² where |x| < 1/σ², else |x| − ½/σ²."""
    size = jnp.abs(error)
    return jnp.where(size < 1 / sigma**2, 0.5 * sigma**2 * error**2, size - 0.5 / sigma**2)


@jax.jit
def giou_loss(boxes: Float[Array, "*N 4"], targets: Float[Array, "*N 4"]) -> Float[Array, "*N"]:
    """1 − IoU + the share of the enclosing box that neither covers (Rezatofighi et al., 2019)."""
    intersection, union = intersection_and_union(boxes, targets)
    corners = jnp.minimum(boxes, targets)[..., :2], jnp.maximum(boxes, targets)[..., 2:]
    enclosing = box_area(jnp.concatenate(corners, axis=-1))
    return 1 - intersection / jnp.maximum(union, 1e-7) + (enclosing - union) / jnp.maximum(enclosing, 1e-7)
