"""What both stages do with their candidates in training: label them, sample them, and score the predictions."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from detector import ops
from detector.config.model import StageConfig
from detector.ops.boxes import fill_padding
from detector.structures import Targets


class Sampled(NamedTuple):
    """The candidates that enter a stage's loss."""

    indices: Int[Array, "*B S"]
    boxes: Float[Array, "*B S 4"]
    target_boxes: Float[Array, "*B S 4"]
    labels: Int[Array, "*B S"]  # 0 for the background, and 1 + its class for a positive
    valid: Bool[Array, "*B S"]


def match_targets(
    config: StageConfig, candidates: Float[Array, "N 4"], valid: Bool[Array, " N"], targets: Targets
) -> Int[Array, " N"]:
    return ops.match_boxes(
        candidates,
        targets.boxes,
        low=config.negative_iou or config.positive_iou,
        high=config.positive_iou,
        keep_best=config.keep_best,
        candidate_valid=valid,
        valid=targets.valid,
        ignore=targets.ignore,
    )


def label(indices: Array, boxes: Array, matches: Array, valid: Array, targets: Targets) -> Sampled:
    positive, own = valid & (matches >= 0), jnp.maximum(matches, 0)
    labels = jnp.where(positive, targets.labels[own] + 1, 0)
    return Sampled(indices, fill_padding(boxes, valid), fill_padding(targets.boxes[own], positive), labels, valid)


def draw_sample(
    config: StageConfig, key: PRNGKeyArray, candidates: Float[Array, "N 4"], valid: Bool[Array, " N"], targets: Targets
) -> Sampled:
    matches = match_targets(config, candidates, valid, targets)
    repeat = {} if config.sampler else {"repeat_negatives": config.repeat_negatives}
    indices, _, drawn = (config.sampler or ops.sample)(
        key,
        matches >= 0,
        matches == ops.BACKGROUND,
        size=config.samples,
        positive_fraction=config.positive_fraction,
        **repeat,
    )
    return label(indices, candidates[indices], matches[indices], drawn, targets)


def stage_losses(
    config: StageConfig,
    cross_entropy: Callable[[Array, Array], Array],
    logits: Float[Array, "S *K"],
    offsets: Float[Array, "S 4"],
    sampled: Sampled,
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """One image's class loss and box loss."""
    positive = sampled.labels > 0
    class_losses = (config.class_loss or cross_entropy)(logits, sampled.labels)
    box_losses = _box_losses(
        config, jnp.where(positive[:, None], offsets, 0), fill_padding(sampled.boxes, positive), sampled.target_boxes
    )
    box_count = positive.sum() if config.box_loss_over == "positives" else sampled.valid.sum()
    return (
        class_losses.sum(where=sampled.valid) / jnp.maximum(sampled.valid.sum(), 1),
        config.box_loss_weight * box_losses.sum(where=positive) / jnp.maximum(box_count, 1),
    )


def _box_losses(
    config: StageConfig, offsets: Float[Array, "S 4"], references: Float[Array, "S 4"], targets: Float[Array, "S 4"]
) -> Float[Array, " S"]:
    wanted = ops.encode_boxes(targets, references, config.offset_scale)
    boxes = ops.decode_boxes(offsets, references, config.offset_scale)
    if callable(config.box_loss):
        return config.box_loss(offsets, wanted, boxes, targets)
    if config.box_loss == "giou":
        return ops.giou_loss(boxes, targets)
    error = offsets - wanted
    return (jnp.abs(error) if config.box_loss == "l1" else ops.smooth_l1_loss(error, config.sigma)).sum(axis=-1)
