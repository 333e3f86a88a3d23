"""Opens a trained detector."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from detector.config import Config, load_config
from detector.config.keys import flatten
from detector.config.parts import MissingPart, describe_part
from detector.errors import ConfigError, WeightsError
from detector.inference.predictor import Predictor
from detector.messages import show_messages
from detector.weights import saved_model, sources
from detector.weights.saved_model import SavedModel, Which

_INFERENCE_PARTS = ("model.backbone", "model.head.pooler")


def load(
    source: str | PathLike[str],
    overrides: Mapping[str, Any] | None = None,
    *,
    checkpoint: Which = "newest",
    config: Config | None = None,
) -> Predictor:
    """Opens a run folder, an exported model or a torchvision checkpoint. No stored code is executed.

    `overrides` change config keys, and hand back the parts of your own that the model needs; so does a `config`.
    """
    return Predictor(*open_model(source, overrides or {}, checkpoint, config), origin=source)


def open_model(
    source: str | PathLike[str], overrides: Mapping[str, Any], checkpoint: Which, config: Config | None
) -> SavedModel:
    show_messages()
    folder = Path(source).expanduser()
    if saved_model.is_run(folder):
        saved = saved_model.read_run(folder, checkpoint)
    else:
        path = sources.locate(fspath(folder.absolute()))
        structure = load_config(config or "coco_r50_fpn", _of_structure(overrides))
        if not (found := saved_model.detector_in(sources.read_tensors(path), path, structure)):
            raise WeightsError(f"{source} holds no whole detector. To train from a trunk, set model.weights to it.")
        saved = found

    stored, offered = flatten(saved.config), flatten(config) if config else {}
    missing = {key: part for key, part in stored.items() if isinstance(part, MissingPart)}
    changes = {key: offered[key] for key in missing if callable(offered.get(key))} | dict(overrides)
    for key in missing.keys() & _INFERENCE_PARTS:
        if key not in changes:
            missing[key]()
        if callable(changes[key]) and describe_part(changes[key]) != missing[key].record:
            now, then = describe_part(changes[key]), dict(missing[key].record)
            raise ConfigError(f"{key} is not the part that {source} was trained with.\n  then: {then}\n  now:  {now}")
    config = load_config(saved.config, changes)
    return SavedModel(config, _names(saved.class_names, config, "data.classes" in changes), saved.weights)


def _of_structure(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """torchvision's files store no config, so these say which of its detectors a file holds."""
    return {key: overrides[key] for key in ("model.norm_epsilon",) if key in overrides} | (
        {"model.backbone": name} if str(name := overrides.get("model.backbone")).startswith("resnet") else {}
    )


def _names(stored: tuple[str, ...], config: Config, given: bool) -> tuple[str, ...]:
    """`data.classes` names the slots of a checkpoint that stores no names."""
    if not (given and config.data.classes and stored == saved_model.numbered_classes(len(stored))):
        return stored
    if len(config.data.classes) != len(stored):
        raise ConfigError(f"data.classes has {len(config.data.classes)} names for {len(stored)} classes.")
    return config.data.classes
