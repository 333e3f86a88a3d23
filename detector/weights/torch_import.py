"""Turns PyTorch's tensors into our weights."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from detector.errors import WeightsError
from detector.models.network import Network
from detector.weights import torch_names
from detector.weights.fit import refuse_misfits

Arrays = dict[str, np.ndarray]
_CLASS_SCORES, _CLASS_BOXES = "roi_heads.box_predictor.cls_score", "roi_heads.box_predictor.bbox_pred"
COCO_SLOTS = 91


def import_trunk(tensors: Mapping[str, np.ndarray], network: Network, origin: str) -> Arrays:
    """The layers that an ImageNet classifier has."""
    config, backbone = network.config, str(network.config.backbone)
    trunk_head = config.head.body == "trunk"
    unused = torch_names.unused_in_trunk(backbone, whole_trunk=config.pyramid.enabled, trunk_head=trunk_head)
    tensors = {name: tensor for name, tensor in _renamed(tensors).items() if not name.startswith(unused)}

    def locate(layer: str) -> torch_names.TorchLayer | None:
        return torch_names.in_trunk(layer, backbone) if trunk_head or layer.startswith("trunk.") else None

    return _convert(tensors, network, locate, 1e-5, origin)


def class_slots(tensors: Mapping[str, np.ndarray], origin: str) -> int:
    """In a torchvision detector, with the background."""
    if (weight := _renamed(tensors).get(f"{_CLASS_SCORES}.weight")) is None:
        raise WeightsError(f"{origin} lacks {_CLASS_SCORES}.weight.")
    return len(weight)


def import_detector(tensors: Mapping[str, np.ndarray], network: Network, origin: str) -> Arrays:
    """A torchvision Faster R-CNN. Its published COCO file is known by its older names, and was trained with ε = 0."""
    published = "rpn.head.conv.weight" in tensors and class_slots(tensors, origin) == COCO_SLOTS
    tensors = _renamed(tensors)
    for name in tensors.keys() & {f"{_CLASS_BOXES}.weight", f"{_CLASS_BOXES}.bias"}:
        tensors[name] = tensors[name][4:]  # the background's box, which nothing ever reads
    locate = partial(torch_names.in_detector, backbone=str(network.config.backbone))
    return _convert(tensors, network, locate, 0 if published else 1e-5, origin)


def _renamed(tensors: Mapping[str, np.ndarray]) -> Arrays:
    return {torch_names.current_name(k): v for k, v in tensors.items() if not k.endswith("num_batches_tracked")}


def _convert(
    tensors: Arrays,
    network: Network,
    locate: Callable[[str], torch_names.TorchLayer | None],
    epsilon: float,
    origin: str,
) -> Arrays:
    epsilon = epsilon if network.config.norm_epsilon is None else network.config.norm_epsilon
    kernels = {
        name.removesuffix(".kernel"): spec.shape for name, spec in network.shapes.items() if name.endswith(".kernel")
    }
    layers = {layer: found for layer in kernels if (found := locate(layer))}

    wanted: dict[str, tuple[int, ...]] = {}
    for layer, (name, norm) in layers.items():
        *taps, inputs, outputs = kernels[layer]
        wanted[f"{name}.weight"] = (outputs, inputs, *taps)
        vectors = [f"{norm}.{part}" for part in _NORM_PARTS] if norm else [f"{name}.bias"]
        wanted |= dict.fromkeys(vectors, (outputs,))
    # timm's fc6 and fc7 and torchvision's RPN keep dense layers as convolutions.
    dense = {name for name, tensor in tensors.items() if len(wanted.get(name, ())) == 2 and tensor.ndim == 4}
    tensors = tensors | {name: tensors[name].reshape(len(tensors[name]), -1) for name in dense}
    refuse_misfits({name: tensor.shape for name, tensor in tensors.items()}, wanted, origin)

    weights = {}
    for layer, (name, norm) in layers.items():
        kernel = tensors[f"{name}.weight"]
        if layer.endswith("body.layers.0"):  # PyTorch flattens a region channel by channel; we, cell by cell
            kernel = kernel.reshape(len(kernel), -1, network.config.head.output_size, network.config.head.output_size)
        kernel = kernel.transpose(2, 3, 1, 0) if kernel.ndim == 4 else kernel.T
        weights[f"{layer}.kernel"] = _contiguous(kernel).reshape(kernels[layer])
        if norm:
            gain, shift, mean, variance = (tensors[f"{norm}.{part}"].astype(np.float32) for part in _NORM_PARTS)
            if not (variance + np.float32(epsilon) > 0).all():
                raise WeightsError(
                    f"In {origin}, {norm}.running_var + ε is not above 0, with ε = {epsilon}: set model.norm_epsilon."
                )
            weights[f"{layer}.scale"] = scale = gain / np.sqrt(variance + np.float32(epsilon))
            weights[f"{layer}.bias"] = shift - mean * scale
        else:
            weights[f"{layer}.bias"] = tensors[f"{name}.bias"].astype(np.float32)
    return weights


_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


def _contiguous(transposed: np.ndarray) -> np.ndarray:
    """Copied a few columns at a time, which keeps the reads in the cache: fc6 takes seconds otherwise."""
    copy = np.empty(transposed.shape, np.float32)
    for start in range(0, transposed.shape[-1], 64):
        copy[..., start : start + 64] = transposed[..., start : start + 64]
    return copy
