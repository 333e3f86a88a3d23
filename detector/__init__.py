"""Faster R-CNN in JAX and Flax."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from detector.errors import ConfigError, DataError, DetectorError, RunError, WeightsError
from detector.structures import Detections

if TYPE_CHECKING:
    from detector.config import Config, load_config
    from detector.data import load_dataset
    from detector.evaluation.runner import evaluate
    from detector.experiments.ablation import ablate
    from detector.inference.loading import load
    from detector.inference.predictor import Predictor
    from detector.training.loop import train

__all__ = [
    "Config",
    "ConfigError",
    "DataError",
    "Detections",
    "DetectorError",
    "Predictor",
    "RunError",
    "WeightsError",
    "ablate",
    "evaluate",
    "load",
    "load_config",
    "load_dataset",
    "train",
]

# Imported on first use, so that `--help` and reading data do not wait for JAX.
_HOMES = {
    "Config": "config",
    "load_config": "config",
    "load_dataset": "data",
    "evaluate": "evaluation.runner",
    "ablate": "experiments.ablation",
    "Predictor": "inference.predictor",
    "load": "inference.loading",
    "train": "training.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'detector' has no attribute {name!r}")
    return getattr(import_module(f"detector.{_HOMES[name]}"), name)
