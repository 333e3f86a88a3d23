"""RoIAlign (He et al., 2017): bilinear samples in each bin of a box, reduced by mean or max."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from detector.ops.levels import Features, boxes_on_levels, join_levels, rows
from detector.ops.platform import by_platform


def _neighbours(
    start: Float[Array, " R"], length: Float[Array, " R"], extent: Int[Array, " R"], bins: int, samples: int
) -> tuple[Int[Array, "samples 2 R bins"], Float[Array, "samples 2 R bins"]]:
    """Along one axis: the two cells around each sample, and their weights."""
    step, extent = length[:, None] / bins, extent[:, None]
    position = start[:, None] + jnp.arange(bins) * step + (jnp.arange(samples)[:, None, None] + 0.5) * step / samples
    on_map = (position >= -1) & (position <= extent)
    position = jnp.clip(position, 0, extent - 1)
    low = position.astype(jnp.int32)
    fraction = position - low
    cells = jnp.stack([low, jnp.minimum(low + 1, extent - 1)], axis=1)
    return cells, jnp.stack([1 - fraction, fraction], axis=1) * on_map[:, None]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _blend(
    table_rows: int,
    table: Float[Array, "cells C"],
    cells: Int[Array, "groups taps R bins"],
    weights: Float[Array, "groups taps R bins"],
) -> Float[Array, "R bins C"]:
    """The largest, over groups, of a weighted sum of the table's rows."""
    return _blend_forward(table_rows, table, cells, weights)[0]


def _blend_forward(table_rows: int, table: Array, cells: Array, weights: Array) -> tuple[Array, tuple]:
    # Written out tap by tap, the gathers fuse into one pass with no [taps, R, bins, C] array.
    sums = [
        sum(rows(table, index) * weight[..., None] for index, weight in zip(*group, strict=True))
        for group in zip(cells, weights, strict=True)
    ]
    best, winner = jnp.asarray(sums[0]), None
    for group, value in enumerate(sums[1:], 1):
        winner = jnp.where(value > best, jnp.uint8(group), jnp.uint8(0) if winner is None else winner)
        best = jnp.maximum(best, value)
    return best.astype(table.dtype), (cells, weights, winner)


def _blend_backward(table_rows: int, saved: tuple, gradient: Float[Array, "R bins C"]) -> tuple[Array, None, None]:
    cells, weights, winner = saved
    groups, _, count, _ = cells.shape

    def add_boxes(total: Array, block: tuple) -> tuple[Array, None]:
        cells, weights, winner, gradient = block  # each leads with the block's boxes
        shares = weights[..., None] * gradient[:, None, None]
        if winner is not None:
            shares = jnp.where(winner[:, None, None] == jnp.arange(groups)[:, None, None, None], shares, 0)
        total = total.at[cells.ravel()].add(
            shares.reshape(cells.size, -1), mode="promise_in_bounds", wrap_negative_indices=False
        )
        return total, None

    def scatter(block: int) -> Array:
        by_box = (jnp.moveaxis(cells, 2, 0), jnp.moveaxis(weights, 2, 0), winner, gradient)
        blocks = jax.tree.map(lambda array: array.reshape(-1, block, *array.shape[1:]), by_box)
        return lax.scan(add_boxes, jnp.zeros((table_rows, gradient.shape[-1]), jnp.float32), blocks)[0]

    return by_platform(scatter, cpu=1, accelerator=count).astype(gradient.dtype), None, None


_blend.defvjp(_blend_forward, _blend_backward)


@partial(jax.jit, static_argnames=("output_size", "sampling_ratio", "aligned", "reduce"))
def roi_align(
    features: Features,
    boxes: Float[Array, "R 4"],
    *,
    output_size: int,
    spatial_scale: float | Sequence[float],
    sampling_ratio: int = 2,
    aligned: bool = True,
    reduce: Literal["mean", "max"] = "mean",
    levels: Int[Array, " R"] | None = None,
) -> Float[Array, "R output_size output_size C"]:
    """Pools each box from a map; or from a list of maps, with a scale for each, by its entry in `levels`.

    With the mean it equals `torchvision.ops.roi_align`. No gradient reaches the boxes.
    """
    if not 1 <= sampling_ratio <= 16 or reduce not in ("mean", "max"):
        raise ValueError(f"roi_align needs a sampling_ratio of 1 to 16 and mean or max: got {sampling_ratio}, {reduce}")
    maps, boxes, place = boxes_on_levels(features, boxes, spatial_scale, levels)
    shape = (len(boxes), output_size, output_size, maps[0].shape[-1])
    if len(boxes) == 0:
        return jnp.zeros(shape, maps[0].dtype)
    boxes = boxes - 0.5 if aligned else boxes
    sides = boxes[:, 2:] - boxes[:, :2]
    sides = sides if aligned else jnp.maximum(sides, 1)
    x, x_weights = _neighbours(boxes[:, 0], sides[:, 0], place.width, output_size, sampling_ratio)
    y, y_weights = _neighbours(boxes[:, 1], sides[:, 1], place.height, output_size, sampling_ratio)

    # Axes: sample down, sample across, neighbour down, neighbour across, box, bin down, bin across.
    down, across = jnp.s_[:, None, :, None, :, :, None], jnp.s_[None, :, None, :, :, None, :]
    cells = (place.start[:, None] + y * place.width[:, None])[down] + x[across]
    weights = y_weights[down] * x_weights[across]
    samples = sampling_ratio**2
    groups, weights = (samples, weights) if reduce == "max" else (1, weights / samples)
    cells, weights = (array.reshape(groups, -1, len(boxes), output_size**2) for array in (cells, weights))
    table, cells, weights = lax.optimization_barrier((join_levels(maps), cells, weights))
    return _blend(len(table), table, cells, weights).reshape(shape)
