"""Three ways to sum up a precision-recall curve.

A curve is given at its right detections alone, best first: `found` objects so far among `made` detections so far.
Wrong detections between them only lower precision at the same recall, so the envelope never touches them.
Counts may be weighted, and leading axes hold separate curves: the bootstrap scores all its resamples in one call.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Num

Rule = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

# Tenths by division: a recall of 3/10 reaches 3/10, but not 3 × 0.1.
_VOC07_RECALLS = np.arange(11) / 10
# COCO's own points, rounding included, so that figures agree with its API.
_COCO_RECALLS = np.linspace(0, 1, 101)


def voc12_ap(
    found: Num[np.ndarray, "*S n"], made: Num[np.ndarray, "*S n"], total: Num[np.ndarray, "*S"]
) -> Float[np.ndarray, "*S"]:
    """The area under the envelope."""
    return (np.diff(found, prepend=0) * envelope(found, made)).sum(axis=-1) / total


def voc07_ap(
    found: Num[np.ndarray, "*S n"], made: Num[np.ndarray, "*S n"], total: Num[np.ndarray, "*S"]
) -> Float[np.ndarray, "*S"]:
    """The envelope's mean at 11 recalls."""
    return _mean_at(_VOC07_RECALLS, found, made, total)


def coco_ap(
    found: Num[np.ndarray, "*S n"], made: Num[np.ndarray, "*S n"], total: Num[np.ndarray, "*S"]
) -> Float[np.ndarray, "*S"]:
    """The envelope's mean at 101 recalls."""
    return _mean_at(_COCO_RECALLS, found, made, total)


def envelope(found: Num[np.ndarray, "*S n"], made: Num[np.ndarray, "*S n"]) -> Float[np.ndarray, "*S n"]:
    """The best precision at this recall or a higher one."""
    precision = found / np.maximum(made, 1)
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def running_counts(right: Bool[np.ndarray, " d"]) -> tuple[Num[np.ndarray, " n"], Num[np.ndarray, " n"]]:
    """`found` and `made` for one class's detections, best first, without the ignored ones."""
    made = np.flatnonzero(right) + 1
    return np.arange(1, len(made) + 1), made


def class_ap(rule: Rule, right: Bool[np.ndarray, " d"], total: int) -> float | None:
    """One class's AP, or None if it has nothing to find."""
    return float(rule(*running_counts(right), np.asarray(total))) if total else None


def mean_of_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _mean_at(
    recalls: Float[np.ndarray, " points"],
    found: Num[np.ndarray, "*S n"],
    made: Num[np.ndarray, "*S n"],
    total: Num[np.ndarray, "*S"],
) -> Float[np.ndarray, "*S"]:
    # A detection supplies the precision for every recall point that it is the first to reach.
    points_reached = np.searchsorted(recalls, found / total[..., None], side="right")
    return (np.diff(points_reached, prepend=0) * envelope(found, made)).sum(axis=-1) / len(recalls)
