"""A 95% interval for a difference in mAP that covers both the seeds and the choice of evaluation images."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

if TYPE_CHECKING:
    from jaxtyping import Float

_UPPER_QUANTILE = 0.975


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def paired_interval(observed: Float[np.ndarray, " seeds"], resampled: Float[np.ndarray, "seeds S"]) -> Interval:
    """From each seed's difference on the evaluation set, and on resamples of it that all seeds share.

    With one seed, the interval covers the choice of images alone.
    """
    seeds = len(observed)
    covariance = np.atleast_2d(np.cov(resampled))
    if seeds == 1:
        seed_margin, image_variance = 0.0, covariance[0, 0]
    else:
        seed_margin = stdtrit(seeds - 1, _UPPER_QUANTILE) * observed.std(ddof=1) / np.sqrt(seeds)
        # Image noise that is a single run's own is already in the spread of the seeds. What remains is the part
        # that moves all seeds together: the covariance between different seeds.
        image_variance = max(covariance[~np.eye(seeds, dtype=bool)].mean(), 0.0)
    # Each part keeps its own quantile. Pooled degrees of freedom would trust a few seeds that happen to agree.
    margin = float(np.hypot(seed_margin, ndtri(_UPPER_QUANTILE) * np.sqrt(image_variance)))
    estimate = float(observed.mean())
    return Interval(estimate, estimate - margin, estimate + margin)
