"""The widths and heights of one cell's anchors. Free of JAX, since configs and data checks need them too."""

from collections.abc import Sequence
from math import sqrt


def anchor_shapes(sizes: Sequence[float], ratios: Sequence[float | Sequence[float]]) -> tuple[tuple[float, float], ...]:
    """(width, height) for each ratio and, within it, each size.

    A ratio is height / width at the area size², or a pair of (width, height) factors on the size.
    """
    factors = [ratio if isinstance(ratio, Sequence) else (1 / sqrt(ratio), sqrt(ratio)) for ratio in ratios]
    return tuple((size * across, size * down) for across, down in factors for size in sizes)
