"""The second stage: pools each proposal and classifies it, once or in a cascade (Cai and Vasconcelos, 2018)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from detector import ops
from detector.config import HeadConfig, ModelConfig
from detector.models.box_head import BoxHead
from detector.models.rpn import Levels
from detector.models.targets import Sampled, draw_sample, label, match_targets, stage_losses
from detector.ops.boxes import box_sides, fill_padding
from detector.runtime import Compute
from detector.structures import PaddedDetections, Proposals, Targets

TrunkMap = Float[Array, "B h w T"]
MIN_SIDE = 1e-2  # pixels; a narrower box lay outside the image and was clipped to nothing
_JITTER = (0.12, 0.12, 0.2, 0.2)  # standard deviations of the offsets; most copies keep an IoU above 0.5


class RoiHeads(nnx.Module):
    def __init__(
        self,
        channels: int,
        trunk_channels: int,
        strides: Sequence[int],
        classes: int,
        config: ModelConfig,
        compute: Compute,
        rngs: nnx.Rngs,
    ) -> None:
        """`strides` are those of the levels to pool from. The last is also that of the trunk's last map."""
        self.config, self.strides = config.head, tuple(strides)
        stage = partial(BoxHead, channels, trunk_channels, classes, config, compute, rngs)
        self.stages = nnx.List([stage() for _ in self._stage_configs()])

    def _stage_configs(self) -> list[tuple[HeadConfig, float]]:
        """Each stage's settings, and the weight of its losses."""
        first = self.config
        return [(first, 1.0)] + [
            (replace(first, positive_iou=s.positive_iou, negative_iou=None, offset_scale=s.offset_scale), s.weight)
            for s in first.cascade
        ]

    def pool(self, levels: Levels, boxes: Float[Array, "B R 4"]) -> Float[Array, "B R P P C"]:
        with jax.named_scope("pooling"):
            return jax.vmap(partial(_pool, self.config, self.strides))(list(levels[: len(self.strides)]), boxes)

    def _trunk_means(self, trunk: TrunkMap | None, boxes: Float[Array, "B R 4"]) -> Float[Array, "B R T"] | None:
        if trunk is None:
            return None
        return jax.vmap(partial(ops.roi_mean, spatial_scale=1 / self.strides[-1]))(trunk, boxes)

    def sample(self, keys: PRNGKeyArray, proposals: Proposals, targets: Targets) -> Sampled:
        """The ground truth joins the proposals, so that there are positives from the first step."""
        real = targets.valid & ~targets.ignore
        truth = fill_padding(targets.boxes, real)
        if copies := self.config.jittered_copies:
            truth, real = jax.vmap(partial(_with_jittered, copies))(keys, truth, real)
        boxes = jnp.concatenate([proposals.boxes, truth], axis=1)
        valid = jnp.concatenate([proposals.valid, real], axis=1)
        return jax.vmap(partial(draw_sample, self.config))(keys, boxes, valid, targets)

    def losses(
        self,
        levels: Levels,
        sampled: Sampled,
        targets: Targets,
        sizes: Int[Array, "B 2"],
        keys: PRNGKeyArray | None,
        trunk: TrunkMap | None = None,
    ) -> tuple[Float[Array, " B"], Float[Array, " B"]]:
        """Each image's class and box loss, summed over the stages. `keys` [stages, B] turn dropout on."""
        configs = self._stage_configs()
        total = jnp.zeros((2, len(sizes)))
        for number, (stage, (config, weight)) in enumerate(zip(self.stages, configs, strict=True)):
            pooled, means = self.pool(levels, sampled.boxes), self._trunk_means(trunk, sampled.boxes)
            logits, offsets = stage(pooled, means, None if keys is None else keys[number])
            score = partial(stage_losses, config, optax.softmax_cross_entropy_with_integer_labels)
            total += weight * jnp.stack(jax.vmap(score)(logits, _of_class(offsets, sampled.labels - 1), sampled))
            if number + 1 < len(configs):
                boxes, valid = jax.vmap(partial(_refine, config))(logits, offsets, sampled.boxes, sampled.valid, sizes)
                matches = jax.vmap(partial(match_targets, configs[number + 1][0]))(boxes, valid, targets)
                sampled = jax.vmap(label)(sampled.indices, boxes, matches, matches != ops.IGNORED, targets)
        return total[0], total[1]

    def detect(
        self, levels: Levels, proposals: Proposals, sizes: Int[Array, "B 2"], trunk: TrunkMap | None = None
    ) -> PaddedDetections:
        """A cascade gives its last stage's boxes, with the mean of all its stages' scores."""
        boxes, valid, scores = proposals.boxes, proposals.valid, []
        for stage, (config, _) in zip(self.stages, self._stage_configs(), strict=True):
            logits, offsets = stage(self.pool(levels, boxes), self._trunk_means(trunk, boxes), None)
            scores.append(jax.nn.softmax(logits)[..., 1:])
            if len(scores) < len(self.stages):
                boxes, valid = jax.vmap(partial(_refine, config))(logits, offsets, boxes, valid, sizes)
        with jax.named_scope("final_nms"):
            return jax.vmap(partial(_select, config))(jnp.stack(scores).mean(axis=0), offsets, boxes, valid, sizes)


def _with_jittered(
    copies: int, key: PRNGKeyArray, boxes: Float[Array, "G 4"], valid: Bool[Array, " G"]
) -> tuple[Float[Array, "N 4"], Bool[Array, " N"]]:
    noise = jax.random.normal(jax.random.fold_in(key, 1), (len(boxes) * copies, 4))
    moved = ops.decode_boxes(noise, jnp.repeat(boxes, copies, axis=0), _JITTER)
    return jnp.concatenate([boxes, moved]), jnp.concatenate([valid, jnp.repeat(valid, copies)])


def _pool(config: HeadConfig, strides: Sequence[int], maps: list[Array], boxes: Float[Array, "R 4"]) -> Array:
    finest, coarsest = (stride.bit_length() - 1 for stride in (strides[0], strides[-1]))
    levels = ops.assign_levels(boxes, min_level=finest, max_level=coarsest)
    size, scales = config.output_size, [1 / stride for stride in strides]
    if callable(config.pooler):
        pooled = [config.pooler(x, boxes, output_size=size, spatial_scale=s) for x, s in zip(maps, scales, strict=True)]
        return jnp.select([(levels == number)[:, None, None, None] for number in range(len(maps))], pooled)
    if config.pooler == "max_pool":
        return ops.roi_pool(maps, boxes, output_size=size, spatial_scale=scales, levels=levels)
    return ops.roi_align(
        maps,
        boxes,
        output_size=size,
        spatial_scale=scales,
        levels=levels,
        sampling_ratio=config.sampling_ratio,
        aligned=config.aligned,
        reduce="max" if config.pooler == "align_max" else "mean",
    )


def _of_class(offsets: Float[Array, "*N #K 4"], labels: Int[Array, "*N"]) -> Float[Array, "*N 4"]:
    own = jnp.clip(labels, 0, offsets.shape[-2] - 1)
    return jnp.take_along_axis(offsets, own[..., None, None], axis=-2)[..., 0, :]


def _moved(config: HeadConfig, offsets: Array, boxes: Array, size: Array) -> tuple[Array, Array]:
    """Boxes after their offsets, inside the image, and whether anything is left of each."""
    boxes = ops.clip_boxes(ops.decode_boxes(offsets, boxes, config.offset_scale), size)
    return boxes, (box_sides(boxes) >= MIN_SIDE).all(axis=-1)


def _refine(
    config: HeadConfig, logits: Array, offsets: Array, boxes: Float[Array, "R 4"], valid: Bool[Array, " R"], size: Array
) -> tuple[Float[Array, "R 4"], Bool[Array, " R"]]:
    """The next stage's regions: each box as its likeliest class moves it."""
    boxes, whole = _moved(config, lax.stop_gradient(_of_class(offsets, logits[:, 1:].argmax(axis=-1))), boxes, size)
    return fill_padding(boxes, valid & whole), valid & whole


def _select(
    config: HeadConfig,
    scores: Float[Array, "R K"],
    offsets: Float[Array, "R #K 4"],
    regions: Float[Array, "R 4"],
    valid: Bool[Array, " R"],
    size: Int[Array, "2"],
) -> PaddedDetections:
    """One image's detections: every (class, region) pair above the threshold, thinned by NMS within each class."""
    scores, count = scores.T, len(regions)
    boxes, whole = _moved(config, offsets.swapaxes(0, 1), regions, size)
    boxes = jnp.broadcast_to(boxes, (*scores.shape, 4))
    live = valid & whole & (scores > config.score_threshold)
    quota = min(config.max_detections, scores.size)
    if config.nms == "hard":
        kept, found = ops.nms(
            boxes.reshape(-1, 4),
            scores.ravel(),
            iou_threshold=config.nms_iou,
            max_output=quota,
            valid=live.ravel(),
            groups=jnp.arange(scores.size) // count,
        )
        kept_scores = jnp.where(found, scores.ravel()[kept], 0)
    else:
        kept, kept_scores, found = ops.soft_nms(
            boxes,
            scores,
            max_output=quota,
            method=config.nms,
            iou_threshold=config.nms_iou,
            sigma=config.nms_sigma,
            score_threshold=config.score_threshold,
            valid=live,
        )
    return PaddedDetections(boxes.reshape(-1, 4)[kept], kept_scores, kept // count, found)
