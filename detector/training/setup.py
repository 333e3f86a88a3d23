"""Reads a run's data, and settles what the config leaves to it."""

import logging
from collections.abc import Callable
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from detector.config import Config, load_config
from detector.config.keys import CAPS, flatten
from detector.data import Dataset, load_splits
from detector.data.derived import with_derived
from detector.data.sources.dispatch import YAML_SPLIT
from detector.errors import ConfigError

logger = logging.getLogger(__name__)


class Setup(NamedTuple):
    config: Config
    train: Dataset
    eval: Dataset


def set_up(config: Config, read: Callable[..., tuple[Dataset, Dataset]] = load_splits) -> Setup:
    data = config.data
    if not data.train:
        raise ConfigError("No training set is named: pass --config.data.train=SPLIT.")
    train, evaluation = read(data.train, data.eval, classes=data.classes, folder=data.folder, holdout=data.holdout)
    config = with_derived(config, train)
    changes = {"data.train": _absolute(data.train), "data.eval": _absolute(data.eval)}
    changes["data.folder"] = _absolute(data.folder)
    changes |= raised_caps(config, int(max(train.box_counts.max(), evaluation.box_counts.max())))
    return Setup(load_config(config, changes | {"model.fixed_caps": config.model.fixed_caps}), train, evaluation)


def raised_caps(config: Config, objects: int) -> dict[str, Any]:
    """The caps that an image of so many objects would not fit under, with half as much again to spare."""
    values = flatten(config)
    low = [key for key, each in CAPS.items() if values[key] < each * objects and key not in config.model.fixed_caps]
    raised = {key: ceil(1.5 * CAPS[key] * objects) for key in low}
    if raised:
        listed = ", ".join(f"{key} to {value}" for key, value in raised.items())
        logger.info("An image holds %d objects, so these caps are raised: %s.", objects, listed)
    return raised


def _absolute(splits: Any) -> Any:
    """So that the run can be evaluated from any working folder."""
    if isinstance(splits, tuple):
        return tuple(map(_absolute, splits))
    yolo = splits and YAML_SPLIT.fullmatch(splits)
    is_path = splits and Path(yolo[1] if yolo else splits).exists()
    return str(Path(splits).absolute()) if is_path else splits
