"""The exact mean of a map over each box."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def _cover(start: Float[Array, " R"], end: Float[Array, " R"], cells: int) -> Float[Array, "R cells"]:
    """Along one axis, each cell's share of what the box covers of the map."""
    edges = jnp.arange(cells)
    lengths = jnp.maximum(jnp.minimum(end[:, None], edges + 1) - jnp.maximum(start[:, None], edges), 0)
    return lengths / jnp.maximum(lengths.sum(axis=1, keepdims=True), 1e-9)


@jax.jit
def roi_mean(
    features: Float[Array, "H W C"], boxes: Float[Array, "R 4"], *, spatial_scale: float
) -> Float[Array, "R C"]:
    """Each cell counts by its area inside the box, and a box off the map gives 0. No gradient reaches the boxes.

    It is one product of boxes × cells with the map, so it suits coarse maps.
    """
    height, width, channels = features.shape
    x0, y0, x1, y1 = jnp.nan_to_num(jax.lax.stop_gradient(boxes)).T * spatial_scale
    shares = (_cover(y0, y1, height)[:, :, None] * _cover(x0, x1, width)[:, None]).reshape(len(boxes), height * width)
    return jnp.dot(shares.astype(features.dtype), features.reshape(-1, channels), precision="highest")
