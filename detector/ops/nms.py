"""Non-maximum suppression: exact greedy, and soft."""

from functools import partial
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from detector.ops.boxes import box_iou
from detector.ops.platform import by_platform


class _Progress(NamedTuple):
    waiting: Float[Array, " N"]  # the scores of boxes not yet looked at; -inf for the rest
    kept: Int[Array, " M"]
    found: Int[Array, ""]
    more: Bool[Array, ""]


def _live_scores(scores: Float[Array, " N"], valid: Bool[Array, " N"] | None) -> Float[Array, " N"]:
    """Scores as finite float32, and -inf for padding and NaN."""
    live = ~jnp.isnan(scores) if valid is None else valid & ~jnp.isnan(scores)
    scores = jnp.nan_to_num(scores.astype(jnp.float32))
    return jnp.where(live, jnp.where(scores == 0, 0, scores), -jnp.inf)  # top_k would rank -0 below 0


def _survivors(alive: Bool[Array, " T"], suppresses: Bool[Array, "T T"]) -> Bool[Array, " T"]:
    """Greedy NMS within a tile, as a fixed point: a box stays unless an earlier box that stays suppresses it."""

    def refine(state: tuple[Array, Array]) -> tuple[Array, Array]:
        stays, _ = state
        refined = alive & ~(suppresses & stays[:, None]).any(axis=0)
        return refined, (refined != stays).any()

    return lax.while_loop(lambda state: state[1], refine, (alive, jnp.array(True)))[0]


@partial(jax.jit, static_argnames="max_output")
def nms(
    boxes: Float[Array, "N 4"],
    scores: Float[Array, " N"],
    *,
    iou_threshold: float,
    max_output: int,
    valid: Bool[Array, " N"] | None = None,
    groups: Int[Array, " N"] | None = None,
) -> tuple[Int[Array, " max_output"], Bool[Array, " max_output"]]:
    """Returns (indices, valid), best first; equal scores keep their order.

    A box is dropped at IoU > `iou_threshold` with a better box that was kept, in the same group (class or level)
    if there are groups. The best boxes still waiting are taken a tile at a time, until `max_output` are kept.
    """
    if len(boxes) == 0 or max_output == 0:
        return jnp.zeros(max_output, jnp.int32), jnp.zeros(max_output, bool)
    slots = jnp.arange(max_output)

    def overlaps(rows: Int[Array, " M"], columns: Int[Array, " T"]) -> Bool[Array, "M T"]:
        # With each coordinate gathered beforehand into a run of its own, the pairwise loop vectorises.
        down, across = lax.optimization_barrier((boxes[rows].T.ravel(), boxes[columns].T.ravel()))
        close = box_iou(down.reshape(4, -1).T, across.reshape(4, -1).T) > iou_threshold
        return close if groups is None else close & (groups[rows][:, None] == groups[columns])

    def take_tile(size: int, state: _Progress) -> _Progress:
        best, tile = lax.top_k(state.waiting, size)
        real, block = best > -jnp.inf, min(size, max_output)

        def meet_kept(turn: Array, alive: Bool[Array, " T"]) -> Bool[Array, " T"]:
            # Slots past the count repeat the last box kept, which changes nothing.
            some = state.kept[jnp.minimum(turn * block + jnp.arange(block), state.found - 1)]
            return alive & ~overlaps(some, tile).any(axis=0)

        alive = lax.fori_loop(0, -(-state.found // block), meet_kept, real)
        stays = _survivors(alive, jnp.triu(overlaps(tile, tile), 1))
        places = jnp.where(stays, state.found + jnp.cumsum(stays) - 1, max_output)
        kept = state.kept.at[places].set(tile, mode="drop")
        count = state.found + stays.sum()
        return _Progress(state.waiting.at[tile].set(-jnp.inf), kept, count, real[-1] & (count < max_output))

    def run(tile: int) -> _Progress:
        start = _Progress(_live_scores(scores, valid), jnp.zeros_like(slots), jnp.array(0), jnp.array(True))
        return lax.while_loop(lambda state: state.more, partial(take_tile, min(tile, len(boxes))), start)

    done = by_platform(run, cpu=256, accelerator=2048)
    return done.kept, slots < done.found


@partial(jax.jit, static_argnames=("max_output", "method"))
def soft_nms(
    boxes: Float[Array, "*K N 4"],
    scores: Float[Array, "*K N"],
    *,
    max_output: int,
    method: Literal["linear", "gaussian"] = "linear",
    iou_threshold: float = 0.3,
    sigma: float = 0.5,
    score_threshold: float = 0.0,
    valid: Bool[Array, "*K N"] | None = None,
) -> tuple[Int[Array, " max_output"], Float[Array, " max_output"], Bool[Array, " max_output"]]:
    """Soft-NMS (Bodla et al., 2017). Returns (flat indices, lowered scores, valid), best first.

    Each box taken lowers the others' scores by 1 − IoU where IoU > `iou_threshold`, or by exp(−IoU² / `sigma`).
    A leading axis holds classes, which do not affect each other.
    """
    if scores.size == 0:
        return jnp.zeros(max_output, jnp.int32), jnp.zeros(max_output), jnp.zeros(max_output, bool)
    width = scores.shape[-1]
    boxes, waiting = boxes.reshape(-1, width, 4), _live_scores(scores, valid).reshape(-1, width)

    def take(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        waiting, class_best = state
        label = class_best.argmax()
        row = waiting[label]
        place = row.argmax()
        iou = box_iou(boxes[label, place][None], boxes[label])[0]
        decay = jnp.exp(-(iou**2) / sigma) if method == "gaussian" else jnp.where(iou > iou_threshold, 1 - iou, 1)
        row = jnp.where((row > -jnp.inf) & (jnp.arange(width) != place), row * decay, -jnp.inf)
        state = waiting.at[label].set(row), class_best.at[label].set(row.max())
        return state, (label * width + place, class_best[label])

    indices, lowered = lax.scan(take, (waiting, waiting.max(axis=1)), length=max_output)[1]
    found = lowered > score_threshold
    return jnp.where(found, indices, 0), jnp.where(found, lowered, 0), found
