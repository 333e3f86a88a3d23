"""The anchors of a canvas, and which of them take part for an image on it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from detector import ops
from detector.config import ModelConfig
from detector.ops.boxes import box_centers


class Anchors(NamedTuple):
    boxes: Float[Array, "*B A 4"]
    proposes: Bool[Array, "*B A"]  # may become a proposal
    trains: Bool[Array, "*B A"]  # may be sampled for the RPN's loss


def place_anchors(
    config: ModelConfig, canvas: Sequence[int], grids: Sequence[tuple[int, int]], size: Int[Array, "2"]
) -> Anchors:
    """The anchors of all levels, finest first, for an image of `size` on `canvas`."""
    like_torchvision = config.habits == "torchvision"
    levels = []
    for grid, (stride, sides) in zip(grids, config.anchor_levels(), strict=True):
        shapes, strides = np.array(sides, np.float32), (stride, stride)
        if like_torchvision:
            shapes, strides = 2 * np.round(shapes / 2), (canvas[0] // grid[0], canvas[1] // grid[1])
        levels.append(ops.tile_anchors(grid, shapes, strides=strides, offset=config.anchors.offset))
    boxes = jnp.concatenate(levels)
    clipped = ops.clip_boxes(boxes, size)
    # The centre is recomputed from the corners, so one exactly on the edge needs room for rounding.
    proposes = (box_centers(boxes) < size[::-1] - 0.01).all(axis=-1) | like_torchvision
    trains = proposes & (clipped == boxes).all(axis=-1) if config.anchors.border == "ignore" else proposes
    return Anchors(clipped if config.anchors.border == "clip" else boxes, proposes, trains)
