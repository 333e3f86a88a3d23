"""Trunks: networks that turn images into feature maps."""

from flax import nnx

from detector.config import ModelConfig
from detector.models.backbones.mobilenet import mobilenet_v2
from detector.models.backbones.resnet import resnet
from detector.models.backbones.tiny import tiny
from detector.models.backbones.trunk import Trunk
from detector.models.backbones.vgg import vgg16
from detector.runtime import Compute


def build_trunk(config: ModelConfig, compute: Compute, rngs: nnx.Rngs) -> Trunk:
    """Up to stride 32 for a pyramid, and up to stride 16 without."""
    name, stages = config.backbone, 5 if config.pyramid.enabled else 4
    if callable(name):
        return name(compute, rngs)
    if name == "vgg16":
        return vgg16(compute, rngs)
    if name == "tiny":
        return tiny(compute, rngs)
    if name == "mobilenet_v2":
        return mobilenet_v2(stages, compute, rngs)
    return resnet(name, stages, compute, rngs)
