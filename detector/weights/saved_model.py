"""A whole trained detector, from a run folder, an exported model or a torchvision checkpoint."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from safetensors.numpy import save_file

from detector.config import Config, load_config
from detector.errors import RunError
from detector.models.network import Network
from detector.runtime import Compute
from detector.weights import run_files, torch_import, torch_names
from detector.weights.coco_names import COCO_SLOT_NAMES
from detector.weights.sources import TensorFile, pixel_normalization

Which = Literal["newest", "best"]
TORCHVISION_HABITS = {"model.habits": "torchvision", "model.head.aligned": False}
_RECORD_KEY = "detector"


class SavedModel(NamedTuple):
    config: Config
    class_names: tuple[str, ...]
    weights: dict[str, Any]


def is_run(path: Path) -> bool:
    return (path / run_files.RECORD).is_file()


def read_run(folder: Path, which: Which = "newest") -> SavedModel:
    config, class_names, _ = run_files.read_record(folder)
    steps = run_files.checkpoint_steps(folder)
    if which == "best":
        if (best := run_files.best_step(folder)) is None:
            raise RunError(f"{folder} has no checkpoint that was evaluated, so none is the best.")
        steps = [best]
    _, parts = run_files.read_checkpoint(folder, steps, skip="optimizer")
    return SavedModel(config, class_names, parts["weights"] | parts.get("average", {}))


def write_safetensors(path: Path, config: Config, class_names: Sequence[str], weights: Mapping[str, Any]) -> None:
    """One file, with the config and the class names in its header."""
    record = json.dumps(run_files.describe_model(config, class_names))
    save_file({name: np.asarray(value) for name, value in weights.items()}, path, {_RECORD_KEY: record})


def detector_in(file: TensorFile, path: Path, config: Config) -> SavedModel | None:
    """The whole detector that a file holds, or None for a trunk. torchvision's need `config` for their structure."""
    if _RECORD_KEY in file.metadata:
        stored, class_names, _ = run_files.parse_record(file.metadata[_RECORD_KEY], path)
        return SavedModel(stored, class_names, file.tensors)
    if not torch_names.is_detector(file.tensors):
        return None
    if config.model.habits != "torchvision":
        config = load_config(config, TORCHVISION_HABITS)
    slots = torch_import.class_slots(file.tensors, str(path))
    network = Network(config.model, slots - 1, Compute())
    weights = torch_import.import_detector(file.tensors, network, str(path)) | pixel_normalization(path)
    return SavedModel(
        config, COCO_SLOT_NAMES if slots == torch_import.COCO_SLOTS else numbered_classes(slots - 1), weights
    )


def numbered_classes(count: int) -> tuple[str, ...]:
    return tuple(f"class {slot}" for slot in range(1, count + 1))
