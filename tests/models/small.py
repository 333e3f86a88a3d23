"""A detector small enough to compile in moments, and inputs for its components."""

import numpy as np

from detector.config import Config, load_config
from detector.structures import Targets

CLASSES = 3
SIZES = np.array([[64, 96]])
_KEYS = {
    "model.backbone": "tiny",
    "model.weights": "random",
    "model.frozen_stages": 0,
    "model.anchors.sizes": (16, 32),
    "model.head.body": "mlp",
    "model.head.widths": (16,),
    "model.head.pooler": "align",
    "model.head.output_size": 2,
    "model.head.sampling_ratio": 1,
    "runtime.precision": "float32",
}


def small_config(overrides=None):
    return load_config(Config(), _KEYS | (overrides or {}))


def small_model(section, **values):
    """The model's config, with values changed in one of its sections."""
    return small_config({f"model.{section}.{name}": value for name, value in values.items()}).model


def feature_map(height=8, width=12, channels=4, batch=1):
    return np.random.default_rng(0).normal(size=(batch, height, width, channels)).astype(np.float32)


def targets_of(boxes, ignore=(), slots=4):
    """One image's padded ground truth. Box i has class i modulo the number of classes."""
    padded, places = np.zeros((slots, 4), np.float32), np.arange(slots, dtype=np.int32)
    padded[: len(boxes)] = np.reshape(boxes, (-1, 4))
    return Targets(padded, places % CLASSES, np.isin(places, ignore), places < len(boxes))


def stacked(*images):
    return type(images[0])(*map(np.stack, zip(*images, strict=True)))


def relative_error(found, expected):
    return np.linalg.norm(np.float32(found) - expected) / np.linalg.norm(expected)
