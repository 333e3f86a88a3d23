"""Opens a trained detector."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from detector.config import Config, load_config
from detector.config.keys import flatten
from detector.config.parts import MissingPart, describe_part, same_record
from detector.errors import ConfigError, WeightsError
from detector.inference.predictor import Predictor
from detector.messages import show_messages
from detector.weights import saved_model, sources, torch_names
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
        file = sources.read_tensors(path)
        if not (found := saved_model.detector_in(file, path, _structure(file, config, overrides))):
            raise WeightsError(f"{source} holds no whole detector. To train from a trunk, set model.weights to it.")
        saved = found

    stored, offered = flatten(saved.config), flatten(config) if config else {}
    missing = {key: part for key, part in stored.items() if isinstance(part, MissingPart)}
    changes = {key: offered[key] for key in missing if callable(offered.get(key))} | dict(overrides)
    for key in missing.keys() & _INFERENCE_PARTS:
        if key not in changes:
            missing[key]()
        if callable(changes[key]) and not same_record(missing[key].record, describe_part(changes[key])):
            now, then = describe_part(changes[key]), dict(missing[key].record)
            raise ConfigError(f"{key} is not the part that {source} was trained with.\n  then: {then}\n  now:  {now}")
    config = load_config(saved.config, changes)
    return SavedModel(config, _names(saved.class_names, config), saved.weights)


def _structure(file: sources.TensorFile, config: Config | None, overrides: Mapping[str, Any]) -> Config:
    """torchvision's files store no config: it is that of `fasterrcnn_resnet50_fpn`, on the file's own ResNet."""
    if not torch_names.is_detector(file.tensors):
        return Config()
    # Nothing says that the file was trained on COCO, so evaluation must not download that unasked.
    read_off = {"model.backbone": torch_names.resnet_in_detector(file.tensors), "data.train": None, "data.eval": None}
    return load_config(config or load_config("coco_r50_fpn", read_off), overrides)


def _names(stored: tuple[str, ...], config: Config) -> tuple[str, ...]:
    """`data.classes` names the slots of a checkpoint that stores no names."""
    if not (config.data.classes and stored == saved_model.numbered_classes(len(stored))):
        return stored
    if len(config.data.classes) != len(stored):
        raise ConfigError(f"data.classes has {len(config.data.classes)} names for {len(stored)} classes.")
    return config.data.classes
