"""Precision against recall, and the score threshold that balances them best."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.evaluation.average_precision import envelope, running_counts

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

RECALLS = np.arange(101) / 100


class OperatingPoint(NamedTuple):
    """What keeping the scores at or above `threshold` gives."""

    threshold: float
    f1: float
    precision: float
    recall: float


def precision_curve(right: Bool[np.ndarray, " d"], total: int) -> Float[np.ndarray, " 101"]:
    """The precision envelope at `RECALLS`, from verdicts that are best first. It is 0 past the last recall."""
    found, made = running_counts(right)
    return np.append(envelope(found, made), 0.0)[np.searchsorted(found / total, RECALLS)]


def best_f1(right: Bool[np.ndarray, " d"], scores: Float[np.ndarray, " d"], total: int) -> OperatingPoint | None:
    """The highest threshold with the best F1, or None if no detection is right."""
    if not right.any():
        return None
    cuts = np.flatnonzero(np.diff(scores, append=-np.inf))  # a threshold cannot part equal scores
    found, made = np.cumsum(right)[cuts], cuts + 1
    f1 = 2 * found / (made + total)
    best = f1.argmax()
    return OperatingPoint(
        float(scores[cuts[best]]), float(f1[best]), float(found[best] / made[best]), float(found[best] / total)
    )
