"""torchvision's ImageNet classifiers, on one photo. Maps have their channels last."""

import torch
from detectors import read_photo
from safetensors.torch import load_file
from torchvision import models
from torchvision.ops import roi_align, roi_pool
from torchvision.transforms.functional import normalize


@torch.no_grad()
def write(folder, trunks, photo, regions):
    pixels = normalize(read_photo(photo), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))[None]
    regions = [torch.tensor(regions)]
    found = {
        "vgg16": _vgg16(load_file(trunks["vgg16"]), pixels, regions),
        "resnet50": _resnet50_c4(load_file(trunks["resnet50"]), pixels, regions),
        "resnet18": _resnet18(load_file(trunks["resnet18"]), pixels),
        "mobilenet_v2": _mobilenet_v2(load_file(trunks["mobilenet_v2"]), pixels),
    }
    return {
        f"{trunk}/{number}": output.movedim(1, -1)
        for trunk, outputs in found.items()
        for number, output in enumerate(outputs)
    }


def _filled(build, tensors):
    """timm's files hold torchvision's layers, some under other names. `tensors` must have torchvision's."""
    with torch.device("meta"):
        model = build()
    model.load_state_dict(tensors, assign=True)
    return model.eval()


def _renamed(tensors, prefixes):
    def rename(name):
        layer, _, part = name.rpartition(".")
        return f"{prefixes.get(layer, layer)}.{part}"

    return {rename(name): tensor for name, tensor in tensors.items()}


def _vgg16(tensors, pixels, regions):
    dense = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3", "head.fc": "classifier.6"}
    tensors = {k: v.flatten(1) if k.startswith("pre_logits") and v.ndim == 4 else v for k, v in tensors.items()}
    model = _filled(models.vgg16, _renamed(tensors, dense))
    features = model.features[:-1](pixels)
    return features, model.classifier[:5](roi_pool(features, regions, 7, 1 / 16).flatten(1))


def _resnet_maps(model, pixels):
    maps = [model.maxpool(model.relu(model.bn1(model.conv1(pixels))))]
    for layer in (model.layer1, model.layer2, model.layer3, model.layer4):
        maps.append(layer(maps[-1]))
    return maps[1:]


def _resnet18(tensors, pixels):
    return _resnet_maps(_filled(models.resnet18, tensors), pixels)


def _resnet50_c4(tensors, pixels, regions):
    model = _filled(models.resnet50, tensors)
    features = _resnet_maps(model, pixels)[2]
    pooled = roi_align(features, regions, 14, 1 / 16, sampling_ratio=2, aligned=True)
    return features, model.layer4(pooled).mean(dim=(2, 3))


def _mobilenet_v2(tensors, pixels):
    names = {"conv_stem": "features.0.0", "bn1": "features.0.1", "conv_head": "features.18.0", "bn2": "features.18.1"}
    names["classifier"] = "classifier.1"
    first = {"conv_dw": "0.0", "bn1": "0.1", "conv_pw": "1", "bn2": "2"}
    later = {"conv_pw": "0.0", "bn1": "0.1", "conv_dw": "1.0", "bn2": "1.1", "conv_pwl": "2", "bn3": "3"}
    blocks = sorted({name[: len("blocks.0.0")] for name in tensors if name.startswith("blocks.")})
    for number, block in enumerate(blocks, 1):
        parts = first if number == 1 else later
        names |= {f"{block}.{old}": f"features.{number}.conv.{new}" for old, new in parts.items()}
    features = _filled(models.mobilenet_v2, _renamed(tensors, names)).features
    return [features[: last + 1](pixels) for last in (3, 6, 13, 17)]
