"""Geometry of (x0, y0, x1, y1) boxes."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Real

from detector.ops.division import divide


def box_sides(boxes: Float[Array, "*N 4"]) -> Float[Array, "*N 2"]:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def box_centers(boxes: Float[Array, "*N 4"]) -> Float[Array, "*N 2"]:
    return boxes[..., :2] + 0.5 * box_sides(boxes)


def box_area(boxes: Float[Array, "*N 4"]) -> Float[Array, "*N"]:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection_and_union(
    a: Float[Array, "*#N 4"], b: Float[Array, "*#N 4"]
) -> tuple[Float[Array, "*N"], Float[Array, "*N"]]:
    def shared(axis: int) -> Float[Array, "*N"]:
        # Each `where` is one CPU instruction; `maximum` and `minimum` take three, to pass on a NaN.
        (start, end), (other_start, other_end) = ((box[..., axis], box[..., axis + 2]) for box in (a, b))
        length = jnp.where(end < other_end, end, other_end) - jnp.where(start > other_start, start, other_start)
        return jnp.where(length > 0, length, 0)

    intersection = shared(0) * shared(1)
    return intersection, box_area(a) + box_area(b) - intersection


@jax.jit
def box_iou(a: Float[Array, "N 4"], b: Float[Array, "M 4"]) -> Float[Array, "N M"]:
    """Intersection over union of every pair; 0 for boxes without area."""
    intersection, union = intersection_and_union(a[:, None], b[None])
    return lax.platform_dependent(intersection, jnp.where(union > 0, union, 1), cpu=jnp.divide, default=divide)


@jax.jit
def clip_boxes(boxes: Float[Array, "*N 4"], size: Real[Array, "2"]) -> Float[Array, "*N 4"]:
    """Holds boxes inside an image of `size` (height, width)."""
    height, width = size
    return jnp.clip(boxes, 0, jnp.array([width, height, width, height], boxes.dtype))


def fill_padding(boxes: Float[Array, "*N 4"], valid: Array) -> Float[Array, "*N 4"]:
    """Puts a unit box in each padded slot: masking afterwards would still let a NaN into the gradient."""
    return jnp.where(valid[..., None], boxes, jnp.array([0, 0, 1, 1], boxes.dtype))
