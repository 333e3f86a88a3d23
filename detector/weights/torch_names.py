"""What each of our layers is called in timm's trunks and in torchvision's trunks and detector."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from detector.models.backbones import mobilenet, vgg

_OLDER_NAMES = (
    (r"^module\.", ""),  # saved from DataParallel
    (r"^rpn\.head\.conv\.(weight|bias)$", r"rpn.head.conv.0.0.\1"),
    (r"^(backbone\.fpn\.\w+_blocks\.\d+)\.(weight|bias)$", r"\1.0.\2"),
    (r"^pre_logits\.fc1\.", "classifier.0."),
    (r"^pre_logits\.fc2\.", "classifier.3."),
)
_DETECTOR_LAYERS = (
    (r"pyramid\.laterals\.(\d)\.conv", r"backbone.fpn.inner_blocks.\1.0"),
    (r"pyramid\.outputs\.(\d)\.conv", r"backbone.fpn.layer_blocks.\1.0"),
    (r"rpn\.conv", "rpn.head.conv.0.0"),
    (r"rpn\.logits", "rpn.head.cls_logits"),
    (r"rpn\.offsets", "rpn.head.bbox_pred"),
    (r"head\.stages\.0\.body\.layers\.0", "roi_heads.box_head.fc6"),
    (r"head\.stages\.0\.body\.layers\.1", "roi_heads.box_head.fc7"),
    (r"head\.stages\.0\.logits", "roi_heads.box_predictor.cls_score"),
    (r"head\.stages\.0\.offsets", "roi_heads.box_predictor.bbox_pred"),
)


class TorchLayer(NamedTuple):
    name: str
    batch_norm: str | None = None


def current_name(name: str) -> str:
    for pattern, replacement in _OLDER_NAMES:
        name = re.sub(pattern, replacement, name)
    return name


def is_detector(names: Iterable[str]) -> bool:
    return any(current_name(name).startswith("roi_heads.") for name in names)


def resnet_in_detector(names: Iterable[str]) -> str:
    """Which ResNet it is, by the blocks of its third stage. Any other trunk is then a misfit of the commonest."""
    blocks = {match[1] for name in names if (match := re.match(r"backbone\.body\.layer3\.(\d+)", current_name(name)))}
    return {2: "resnet18", 23: "resnet101"}.get(len(blocks), "resnet50")


def in_detector(layer: str, backbone: str) -> TorchLayer | None:
    if layer.startswith("trunk.") and (found := in_trunk(layer, backbone)):
        return TorchLayer(*(name and f"backbone.body.{name}" for name in found))  # type: ignore[arg-type]
    for pattern, replacement in _DETECTOR_LAYERS:
        if match := re.fullmatch(pattern, layer):
            return TorchLayer(match.expand(replacement))
    return None


def in_trunk(layer: str, backbone: str) -> TorchLayer | None:
    """For a layer of the trunk, or of a head made of the trunk's last layers."""
    if match := re.fullmatch(r"head\.stages\.\d+\.body\.layers\.(\d)", layer):
        return TorchLayer(f"classifier.{3 * int(match[1])}")
    layer = re.sub(r"^head\.stages\.\d+\.body\.blocks", "trunk.stages.4", layer)
    if not (match := re.fullmatch(r"trunk\.stages\.(\d)\.(\d+)\.(?:convs\.)?(\w+)", layer)):
        return None
    stage, block, part = int(match[1]), int(match[2]), match[3]
    if backbone == "vgg16":  # numbered with a ReLU after each convolution, and a pool after each stage
        return TorchLayer(f"features.{2 * (sum(vgg.DEPTHS[:stage]) + int(part)) + stage}")
    if backbone == "mobilenet_v2":
        return _in_mobilenet(stage, block, part)
    if stage == 0:
        return TorchLayer("conv1", "bn1")
    names = ("downsample.0", "downsample.1") if part == "shortcut" else (f"conv{int(part) + 1}", f"bn{int(part) + 1}")
    return TorchLayer(*(f"layer{stage}.{block}.{name}" for name in names))


def _in_mobilenet(stage: int, block: int, part: str) -> TorchLayer:
    if part == "conv":
        return TorchLayer("conv_stem", "bn1")
    first_row = sum(len(rows) for rows in mobilenet.STAGES[:stage])
    places = [
        (first_row + row, i) for row, (_, _, count, _) in enumerate(mobilenet.STAGES[stage]) for i in range(count)
    ]
    prefix = "blocks.{}.{}".format(*places[block if stage else 0])
    convs = ("conv_pw", "conv_dw", "conv_pwl") if stage else ("conv_dw", "conv_pw")
    return TorchLayer(f"{prefix}.{convs[int(part)]}", f"{prefix}.bn{int(part) + 1}")


def unused_in_trunk(backbone: str, *, whole_trunk: bool, trunk_head: bool) -> tuple[str, ...]:
    """The prefixes of an ImageNet file's weights that this model has no use for."""
    if backbone == "vgg16":
        return ("head.fc.", "classifier.6." if trunk_head else "classifier.")
    if backbone == "mobilenet_v2":
        return ("classifier.", "conv_head.", "bn2.", *(() if whole_trunk else ("blocks.5.", "blocks.6.")))
    return ("fc.", *(() if whole_trunk or trunk_head else ("layer4.",)))
