"""The config values that a recipe leaves to its training set: anchors, and the length of the run."""

from math import ceil
from typing import Any

import numpy as np
from jaxtyping import Float

from detector.config import Config, load_config
from detector.config.keys import to_json
from detector.data.anchor_fit import object_sizes, resized_boxes
from detector.data.dataset import Dataset

_SIZE_QUANTILES, _RATIO_QUANTILES = (0.05, 0.98), (0.1, 0.9)
_SMALLEST_ON_STRIDE_8 = 16  # pixels; smaller objects fall between that level's anchors
_LEAST_SPREAD = 1.5  # between the ends of a series, so that no two anchors are the same
_LEAST_IMAGES_SEEN = 4000


def with_derived(config: Config, dataset: Dataset) -> Config:
    """`config`, with a value for each key in its `from_data`. A second call changes nothing."""
    changes = _anchors(config, dataset) if derived_anchor_keys(config) else {}
    if "train.epochs" in config.from_data:
        changes["train.epochs"] = max(config.train.epochs, ceil(_LEAST_IMAGES_SEEN / len(dataset)))
    return load_config(config, changes | {"from_data": config.from_data, "train.steps": config.train.steps})


def derived_anchor_keys(config: Config) -> list[str]:
    """Sizes that the user chose belong to certain levels, so those then stay too."""
    keys: list[str] = [key for key in config.from_data if key.startswith("model.anchors.")]
    if config.model.pyramid.enabled and {"model.anchors.sizes", "model.pyramid.min_level"} <= set(config.from_data):
        keys.append("model.pyramid.min_level")
    return keys


def describe_derived(config: Config) -> str:
    values = to_json(config)
    return "".join(f"{key} is {values[key]}. " for key in derived_anchor_keys(config))


def _anchors(config: Config, dataset: Dataset) -> dict[str, Any]:
    """Sizes are one geometric series through all the levels. A level of stride 4 is for the objects that need it."""
    model, keys, boxes = config.model, derived_anchor_keys(config), resized_boxes(config, dataset)
    if not len(boxes):
        return {}
    labels = np.concatenate([example.labels[~example.ignore] for example in dataset])
    # Each class counts alike in mAP, but a few odd boxes of a rare one should not set the range.
    weights = np.bincount(labels)[labels] ** -0.5
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    ratios = _series(*_quantiles(heights / widths, _RATIO_QUANTILES, weights), len(model.anchors.ratios))
    low, high = _quantiles(object_sizes(boxes), _SIZE_QUANTILES, weights)
    finest, levels, each = model.pyramid.min_level, 1, len(model.anchor_sizes()[0])
    if model.pyramid.enabled:
        if "model.pyramid.min_level" in keys:
            finest = 2 if low < _SMALLEST_ON_STRIDE_8 else 3
        levels = model.pyramid.max_level - finest + 1
        # Anchors much smaller than their stride match nothing, and much larger ones outgrow what their cell sees.
        low, high = np.clip(low, 2**finest, 8 * 2**finest), max(high, 4 * 2**model.pyramid.max_level)
    sizes = np.reshape(_series(low, high, levels * each), (levels, each)).tolist()
    found = {"model.anchors.sizes": sizes, "model.anchors.ratios": ratios, "model.pyramid.min_level": finest}
    return {key: found[key] for key in keys}


def _quantiles(
    values: Float[np.ndarray, " G"], shares: tuple[float, float], weights: Float[np.ndarray, " G"]
) -> tuple[float, float]:
    low, high = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    return low, high


def _series(low: float, high: float, count: int) -> list[float]:
    """Geometric, to three digits. A series of one lies in the middle."""
    middle, spread = np.sqrt(low * high), np.sqrt(max(high / low, _LEAST_SPREAD))
    values = np.geomspace(middle / spread, middle * spread, count) if count > 1 else [middle]
    return [float(f"{value:.3g}") for value in values]
