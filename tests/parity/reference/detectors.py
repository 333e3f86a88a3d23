"""torchvision's detectors, with an ImageNet trunk and random heads that give varied scores and boxes."""

from unittest.mock import patch

import torch
from PIL import Image
from safetensors.torch import load_file
from torchvision.models.detection import FasterRCNN, fasterrcnn_resnet50_fpn
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.transform import resize_boxes
from torchvision.ops import FrozenBatchNorm2d
from torchvision.transforms.functional import pil_to_tensor

COCO_SLOTS = 91


def read_photo(path):
    """Decoded by Pillow, as on our side: two JPEG decoders may differ."""
    return pil_to_tensor(Image.open(path).convert("RGB")) / 255


def resnet50_fpn(trunk_file, **sizes):
    model = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=COCO_SLOTS, **sizes)
    # Without `weights` it would train every layer and its batch norms. This is the trunk that it builds with them.
    model.backbone = _pyramid("resnet50", trunk_file)
    return model.eval()


def resnet18_fpn(trunk_file, **sizes):
    return FasterRCNN(_pyramid("resnet18", trunk_file), num_classes=COCO_SLOTS, **sizes).eval()


def _pyramid(name, trunk_file):
    backbone = resnet_fpn_backbone(backbone_name=name, weights=None, norm_layer=FrozenBatchNorm2d, trainable_layers=3)
    backbone.body.load_state_dict({k: v for k, v in load_file(trunk_file).items() if not k.startswith("fc.")})
    return backbone


@torch.no_grad()
def spread_heads(model, photo):
    """Gives every new layer a bias, and scales the last layers to outputs of a trained model's size."""
    for name, parameter in model.named_parameters():
        if name.endswith(".bias"):
            parameter.normal_(0, 0.05)
    rpn, predictor = model.rpn.head, model.roi_heads.box_predictor
    spreads = {rpn.cls_logits: 2.0, rpn.bbox_pred: 0.2, predictor.cls_score: 2.0, predictor.bbox_pred: 0.5}

    def rescale(layer, inputs, output):
        per_channel = output.transpose(0, 1).flatten(1)
        gain = spreads[layer] / per_channel.std(dim=1).mean()
        layer.weight *= gain
        layer.bias.copy_((layer.bias - per_channel.mean(dim=1)) * gain)
        hooks.pop(layer).remove()
        return layer(*inputs)

    hooks = {layer: layer.register_forward_hook(rescale) for layer in spreads}
    model([photo])
    predictor.cls_score.bias[0] += 6  # most regions are background


@torch.no_grad()
def detect(model, photo):
    """Every stage's outputs, and the detections. Maps have their channels last."""
    rpn, seen = model.rpn, {}

    def filter_proposals(*arguments):
        boxes, scores = type(rpn).filter_proposals(rpn, *arguments)
        seen.update(proposals=boxes[0], proposal_scores=scores[0])
        return boxes, scores

    def keep(name, module):
        return module.register_forward_hook(lambda _, __, output: seen.update({name: output}))

    with (
        patch.object(rpn, "filter_proposals", filter_proposals),
        keep("framed", model.transform),
        keep("levels", model.backbone),
        keep("rpn", rpn.head),
        keep("anchors", rpn.anchor_generator),
    ):
        (found,) = model([photo])
    (size,) = seen["framed"][0].image_sizes
    # A small canvas has no proposal large enough for the coarse levels, so some are stretched past its edge.
    regions = seen["proposals"][::10]
    regions = torch.cat([regions, regions * torch.tensor([1, 1, 3, 3])])
    found |= {
        "size": torch.tensor(size),
        "canvas": torch.tensor(seen["framed"][0].tensors.shape[2:]),
        "anchors": seen["anchors"][0],
        "proposals": resize_boxes(seen["proposals"], size, photo.shape[1:]),
        "proposal_scores": seen["proposal_scores"],
        "regions": regions,
        "pooled": model.roi_heads.box_roi_pool(seen["levels"], [regions], [size]).permute(0, 2, 3, 1),
    }
    for name, maps in zip(("level", "logits", "offsets"), (seen["levels"].values(), *seen["rpn"]), strict=True):
        found |= {f"{name}{number}": level[0].permute(1, 2, 0) for number, level in enumerate(maps)}
    return found
