"""Gives each candidate (an anchor or a proposal) a ground-truth box, the background, or neither."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from detector.ops.boxes import box_iou
from detector.ops.platform import by_platform

BACKGROUND = -1
IGNORED = -2


class _Best(NamedTuple):
    iou: Float[Array, " N"]
    box: Int[Array, " N"]
    wanted: Bool[Array, " N"]  # the candidate is the best of some box


def _best(iou: Float[Array, "G N"]) -> _Best:
    # Ties are found by equality, so both uses must see one computed value, not two fused copies of it.
    iou = lax.optimization_barrier(iou)
    best = iou.max(axis=0)
    rows = jnp.arange(len(iou))[:, None]
    # argmax, as a plain reduction: XLA vectorises this one.
    box = jnp.where(iou == best, rows, len(iou)).min(axis=0)
    wanted = ((iou == iou.max(axis=1, keepdims=True)) & (iou > 0)).any(axis=0)
    return _Best(best, box, wanted)


def _decide(best: _Best, low: float, high: float, keep_best: bool) -> Int[Array, " N"]:
    positive = (best.iou >= high) | (best.wanted & keep_best)
    return jnp.where(positive, best.box, jnp.where(best.iou < low, BACKGROUND, IGNORED))


@jax.jit
def match(iou: Float[Array, "N G"], *, low: float, high: float, keep_best: bool = False) -> Int[Array, " N"]:
    """Each candidate's best box at IoU ≥ `high`, BACKGROUND below `low`, and IGNORED between.

    With `keep_best`, a candidate that is some box's best (ties too, IoU > 0) keeps its own best box at any IoU.
    """
    if iou.size == 0:
        return jnp.full(len(iou), BACKGROUND)
    return _decide(_best(iou.T), low, high, keep_best)


@jax.jit
def match_boxes(
    candidates: Float[Array, "N 4"],
    boxes: Float[Array, "G 4"],
    *,
    low: float,
    high: float,
    keep_best: bool = False,
    candidate_valid: Bool[Array, " N"],
    valid: Bool[Array, " G"],
    ignore: Bool[Array, " G"],
) -> Int[Array, " N"]:
    """`match` for padded boxes. A candidate on an `ignore` region, at IoU ≥ `low`, is not background.

    It takes a few boxes at a time and stops after the last valid one: memory is bounded, and padding is free.
    """
    count = jnp.max(jnp.where(valid, jnp.arange(len(boxes)) + 1, 0), initial=0)

    def scan_boxes(chunk: int) -> tuple[_Best, Bool[Array, " N"]]:
        spare = chunk - len(boxes) % chunk
        chunks = [
            jnp.pad(array, [(0, spare)] + [(0, 0)] * (array.ndim - 1)).reshape(-1, chunk, *array.shape[1:])
            for array in (boxes, valid & ~ignore, valid & ignore)
        ]

        def merge(turn: Array, carry: tuple[_Best, Array]) -> tuple[_Best, Array]:
            old, shaded = carry
            some, real, ignored = (array[turn] for array in chunks)
            iou = box_iou(some, candidates)
            new = _best(jnp.where(real[:, None] & candidate_valid, iou, -1))
            box = jnp.where(new.iou > old.iou, new.box + turn * chunk, old.box)
            shaded |= (ignored[:, None] & (iou >= low) & (iou > 0)).any(axis=0)
            return _Best(jnp.maximum(old.iou, new.iou), box, old.wanted | new.wanted), shaded

        nobody = jnp.zeros(len(candidates), bool)
        start = _Best(jnp.full(len(candidates), -1, jnp.float32), jnp.zeros(len(candidates), jnp.int32), nobody)
        return lax.fori_loop(0, -(-count // chunk), merge, (start, nobody))

    best, shaded = by_platform(scan_boxes, cpu=8, accelerator=min(64, len(boxes) + 1))
    matches = _decide(best, low, high, keep_best)
    return jnp.where(~candidate_valid | (shaded & (matches == BACKGROUND)), IGNORED, matches)
