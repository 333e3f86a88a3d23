"""A ResNet-18 FPN detector, in each form that `torch.save` and safetensors give it."""

import argparse
import re

import torch
from detectors import detect, read_photo, resnet18_fpn, spread_heads
from safetensors.torch import save_file
from torchvision.models.detection._utils import overwrite_eps


def write(folder, trunk, photo, min_size, max_size):
    model, photo = resnet18_fpn(trunk, min_size=min_size, max_size=max_size), read_photo(photo)
    for norm in model.backbone.body.modules():
        if hasattr(norm, "running_var"):  # a dead channel's variance is too small for ε = 0, or for half precision
            norm.running_var.clamp_(min=1e-4)
    overwrite_eps(model, 0.0)
    spread_heads(model, photo)
    state = model.state_dict()

    older = {re.sub(r"(_blocks\.\d)\.0|(head\.conv)\.0\.0", r"\1\2", name): value for name, value in state.items()}
    torch.save(older, folder / "published.pth", _use_new_zipfile_serialization=False)
    save_file(state, folder / "plain.safetensors")
    torch.save(state, folder / "plain.pth")
    torch.save(torch.nn.DataParallel(model).state_dict(keep_vars=True), folder / "parallel.pth")
    torch.save(_training_checkpoint(model), folder / "training.pth")
    torch.save(model, folder / "module.pth")
    for name, dtype in (("float16", torch.float16), ("bfloat16", torch.bfloat16)):
        halved = {key: value.to(dtype) for key, value in state.items()}
        torch.save(halved, folder / f"{name}.pth")
        save_file(halved, folder / f"{name}.safetensors")
        save_file({key: value.float() for key, value in halved.items()}, folder / f"{name}_widened.safetensors")
    torch.save(model.to(memory_format=torch.channels_last).state_dict(), folder / "channels_last.pth")
    return detect(model, photo)


def _training_checkpoint(model):
    """What torchvision's reference training script saves after an epoch."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, milestones=[16, 22])
    parts = {"model": model, "optimizer": optimizer, "lr_scheduler": schedule}
    return {name: part.state_dict() for name, part in parts.items()} | {"args": argparse.Namespace(lr=0.02), "epoch": 0}
