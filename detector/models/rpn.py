"""The region proposal network: scores and moves the anchors of every level, and thins them to proposals."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax import lax
from jax.nn.initializers import normal
from jaxtyping import Array, Float, Int, PRNGKeyArray

from detector import ops
from detector.config import RpnConfig
from detector.models.anchors import Anchors
from detector.models.layers import Conv, Dense, affine, relu
from detector.models.targets import Sampled, draw_sample, stage_losses
from detector.ops.boxes import box_sides, fill_padding
from detector.ops.levels import join_levels, place_in_levels, rows
from detector.runtime import Compute
from detector.structures import Proposals, Targets

Levels = Sequence[Float[Array, "B _ _ C"]]


class RegionProposalNetwork(nnx.Module):
    def __init__(self, channels: int, shapes: int, config: RpnConfig, compute: Compute, rngs: nnx.Rngs) -> None:
        """`shapes` is the number of anchors at a cell."""
        self.config, self.shapes, self.compute = config, shapes, compute
        self.conv = Conv(channels, channels, 3, init=normal(0.01), compute=compute, rngs=rngs)
        self.logits = Dense(channels, shapes, init=normal(0.01), final=True, compute=compute, rngs=rngs)
        self.offsets = Dense(channels, 4 * shapes, init=normal(0.01), final=True, compute=compute, rngs=rngs)

    def __call__(self, levels: Levels) -> tuple[list[Float[Array, "B _"]], list[Float[Array, "B _ 4"]]]:
        """A logit and four offsets for every anchor, level by level."""
        hidden = [relu(self.conv(level)) for level in levels]
        return (
            [self.logits(x).reshape(len(x), -1) for x in hidden],
            [self.offsets(x).reshape(len(x), -1, 4) for x in hidden],
        )

    def propose(self, levels: Levels, anchors: Anchors, sizes: Int[Array, "B 2"], *, training: bool) -> Proposals:
        """No gradient flows through proposals."""
        config = self.config
        counts = (config.train_candidates, config.train_proposals)
        counts = counts if training else (config.test_candidates, config.test_proposals)
        return jax.vmap(partial(_select, config, *counts))(*lax.stop_gradient(self(levels)), anchors, sizes)

    def sample(self, keys: PRNGKeyArray, anchors: Anchors, targets: Targets) -> Sampled:
        return jax.vmap(partial(draw_sample, self.config))(keys, anchors.boxes, anchors.trains, targets)

    def losses(self, levels: Levels, sampled: Sampled) -> tuple[Float[Array, " B"], Float[Array, " B"]]:
        """Each image's class and box loss.

        Only the sampled anchors matter, so the head runs again on just their 3×3 patches. The gradient is that of
        the whole head, without its backward pass over the whole map.
        """
        cells, shape = jnp.divmod(sampled.indices, self.shapes)
        kernel = self.conv.kernel[...]
        patches = jax.vmap(_patches)(levels, cells)
        hidden = relu(affine(patches, kernel.reshape(-1, kernel.shape[-1]), self.conv.bias[...], self.compute))
        logits = jnp.take_along_axis(self.logits(hidden), shape[..., None], axis=2)[..., 0]
        offsets = self.offsets(hidden).reshape(*shape.shape, -1, 4)
        offsets = jnp.take_along_axis(offsets, shape[..., None, None], axis=2)[:, :, 0]
        binary = sampled._replace(labels=jnp.minimum(sampled.labels, 1))
        return jax.vmap(partial(stage_losses, self.config, optax.sigmoid_binary_cross_entropy))(logits, offsets, binary)


def _patches(maps: Sequence[Float[Array, "_ _ C"]], cells: Int[Array, " S"]) -> Float[Array, "S 9*C"]:
    """The 3×3 neighbourhood of some cells of the joined levels, with zeros past a map's edge."""
    ends = np.cumsum([level.shape[0] * level.shape[1] for level in maps])
    start, height, width = (v[:, None] for v in place_in_levels(maps, (cells[:, None] >= ends).sum(axis=1)))
    y, x = jnp.divmod(cells[:, None] - start, width)
    y, x = y + np.arange(9) // 3 - 1, x + np.arange(9) % 3 - 1
    on_map = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    patches = rows(join_levels(maps), jnp.where(on_map, start + y * width + x, 0))
    return jnp.where(on_map[..., None], patches, 0).reshape(len(cells), -1)


def _select(
    config: RpnConfig,
    candidates: int,
    proposals: int,
    logits: Sequence[Float[Array, " _"]],
    offsets: Sequence[Float[Array, "_ 4"]],
    anchors: Anchors,
    size: Int[Array, "2"],
) -> Proposals:
    """One image's proposals: the best anchors of each level, decoded, then NMS within each level."""
    start, best = 0, []
    for number, (level_logits, level_offsets) in enumerate(zip(logits, offsets, strict=True)):
        count = len(level_logits)
        live = jnp.where(anchors.proposes[start : start + count], level_logits, -jnp.inf)
        top, indices = lax.top_k(live, min(candidates, count))
        best.append((top, level_offsets[indices], anchors.boxes[start + indices], jnp.full(len(top), number)))
        start += count
    scores, moves, references, level = (jnp.concatenate(part) for part in zip(*best, strict=True))
    boxes = ops.clip_boxes(ops.decode_boxes(moves, references, config.offset_scale), size)
    kept, valid = ops.nms(
        boxes,
        scores,
        iou_threshold=config.nms_iou,
        max_output=min(proposals, len(boxes)),
        valid=(scores > -jnp.inf) & (box_sides(boxes) >= config.min_side).all(axis=-1),
        groups=level if len(logits) > 1 else None,
    )
    return Proposals(fill_padding(boxes[kept], valid), jnp.where(valid, jax.nn.sigmoid(scores[kept]), 0), valid)
