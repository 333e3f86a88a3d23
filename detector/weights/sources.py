"""Finds a file of tensors, on disk or on the Hugging Face hub, and reads it with its pixel normalisation."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from detector.errors import WeightsError
from detector.models.faster_rcnn import IMAGENET_MEAN, IMAGENET_STD
from detector.weights.torch_file import read_torch_file

IMAGENET_REPOSITORIES = {
    "vgg16": "timm/vgg16.tv_in1k",
    "resnet18": "timm/resnet18.tv_in1k",
    "resnet50": "timm/resnet50.tv_in1k",
    "resnet101": "timm/resnet101.tv_in1k",
    "mobilenet_v2": "timm/mobilenetv2_100.ra_in1k",
}
_WEIGHTS, _CARD = "model.safetensors", "config.json"


class TensorFile(NamedTuple):
    tensors: dict[str, np.ndarray]
    metadata: dict[str, str]


def locate(source: str) -> Path:
    """A file; a folder that holds model.safetensors; or a repository of the hub, fetched once."""
    path = Path(source).expanduser()
    path = path / _WEIGHTS if path.is_dir() else path
    if path.is_file():
        return path
    if (
        path.parent.exists()
        or path.suffix in (".pth", ".pt", ".safetensors")
        or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)
    ):
        raise WeightsError(f"There is no run, exported model or weights file at {path}.")
    return _fetch(source)


def _fetch(repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache  # slow to import, and often not needed

    def fetch(name: str) -> Path:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))

    try:
        fetch(_CARD)
        return fetch(_WEIGHTS)
    except Exception as error:  # The hub's client passes on the errors of several HTTP libraries.
        raise WeightsError(
            f"The weights {repository} could not be fetched ({type(error).__name__}). On a machine with a network, "
            f"download {_WEIGHTS} and {_CARD} from https://huggingface.co/{repository} into one folder, and pass "
            "--config.model.weights=FOLDER. To train without pretrained weights, pass --config.model.weights=random."
        ) from None


def read_tensors(path: Path) -> TensorFile:
    if path.suffix.lower() != ".safetensors":
        return TensorFile(read_torch_file(path), {})
    try:
        with safe_open(path, "numpy") as file:
            return TensorFile({name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {})  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise WeightsError(f"{path} is not a readable safetensors file: {error}.") from None


def pixel_normalization(path: Path) -> dict[str, np.ndarray]:
    """From the timm config.json beside the weights. Without one it is ImageNet's, as for all of torchvision's."""
    card = path.with_name(_CARD)
    try:
        stated = json.loads(card.read_bytes()).get("pretrained_cfg", {}) if card.is_file() else {}
        values = {"pixel_mean": stated.get("mean", IMAGENET_MEAN), "pixel_std": stated.get("std", IMAGENET_STD)}
        if min(values["pixel_std"]) <= 0:
            raise ValueError("std must be above 0")
        return {name: np.array(value, np.float32).reshape(3) for name, value in values.items()}
    except (ValueError, AttributeError, TypeError) as error:
        raise WeightsError(f"{card} does not give the pixels' mean and std: {error}.") from None
