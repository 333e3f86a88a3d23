"""The weights that training starts from."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from detector.config import Config, load_config
from detector.config.keys import flatten
from detector.data.derived import derived_anchor_keys
from detector.errors import WeightsError
from detector.models.network import Network
from detector.runtime import Compute
from detector.weights import saved_model, sources, torch_import
from detector.weights.fit import refuse_misfits, shapes_of

logger = logging.getLogger(__name__)


def starting_weights(config: Config, class_names: Sequence[str]) -> tuple[Config, dict[str, Any]]:
    """Every weight of the model, from `model.weights` or new, and the config with those weights' habits."""
    source = config.model.weights
    known: dict[str, Any] = {}
    if source == "random":
        network = Network(config.model, len(class_names), Compute())
    else:
        source = sources.IMAGENET_REPOSITORIES[str(config.model.backbone)] if source == "imagenet" else source
        logger.info("Starting from %s.", source)
        config, network, known = _read(source, config, class_names)
    return config, network.initialize(config.seed, network.shapes.keys() - known.keys()) | known


def with_habits(config: Config, owner: Config) -> Config:
    """`config`, framing images and placing anchors as the weights trained under `owner` expect."""
    keys = derived_anchor_keys(config) if _anchor_layout(config) == _anchor_layout(owner) else []
    if config.model.habits == "detector" and owner.model.habits != "detector":
        keys += ["model.habits", "model.head.aligned"]
    values = flatten(owner)
    return load_config(config, {key: values[key] for key in keys} | {"from_data": config.from_data})


def _anchor_layout(config: Config) -> tuple[int, ...]:
    """What the data never decides."""
    model = config.model
    return model.anchor_strides()[-1], len(model.anchor_sizes()[0]), len(model.anchors.ratios)


def _read(source: str, config: Config, class_names: Sequence[str]) -> tuple[Config, Network, dict[str, Any]]:
    folder = Path(source).expanduser()
    if saved_model.is_run(folder):
        saved = saved_model.read_run(folder)
    else:
        path = sources.locate(source)
        file = sources.read_tensors(path)
        if not (found := saved_model.detector_in(file, path, config)):
            if config.model.backbone not in sources.IMAGENET_REPOSITORIES:
                raise WeightsError(f"{source} holds a trunk alone, which can be imported only into a built-in trunk.")
            network = Network(config.model, len(class_names), Compute())
            trunk = torch_import.import_trunk(file.tensors, network, source)
            return config, network, trunk | sources.pixel_normalization(path)
        saved = found
    config = with_habits(config, saved.config)
    network = Network(config.model, len(class_names), Compute())
    weights, renewed = _for_classes(saved, class_names, config.model.head.class_agnostic)
    wanted = {name: spec for name, spec in network.shapes.items() if not (renewed and renewed.fullmatch(name))}
    refuse_misfits(shapes_of(weights), shapes_of(wanted), source)
    return config, network, weights


def _for_classes(
    saved: saved_model.SavedModel, class_names: Sequence[str], agnostic: bool
) -> tuple[dict[str, Any], re.Pattern[str] | None]:
    """The saved weights that serve these classes, and a pattern for the names of those to renew."""
    by_class = re.compile(rf"head\.stages\.\d+\.(?:trunk_)?({'logits' if agnostic else 'logits|offsets'})\.\w+")
    weights = {name: value for name, value in saved.weights.items() if not by_class.fullmatch(name)}
    if not set(class_names) <= set(saved.class_names):
        layers = "class scores" if agnostic else "class scores and boxes"
        logger.info("These weights know other classes: the head's %s are renewed, and all else is kept.", layers)
        return weights, by_class
    if len(class_names) < len(saved.class_names):
        logger.info(
            "These weights know %d classes, and the data's %d are kept.", len(saved.class_names), len(class_names)
        )
    labels = np.array([saved.class_names.index(name) for name in class_names])
    columns = {"logits": np.append(0, labels + 1), "offsets": (4 * labels[:, None] + np.arange(4)).ravel()}
    for name, value in saved.weights.items():
        if match := by_class.fullmatch(name):
            fits = match[1] == "logits" or value.shape[-1] == 4 * len(saved.class_names)
            weights[name] = value[..., columns[match[1]]] if fits else value
    return weights, None
