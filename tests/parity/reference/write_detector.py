"""`fasterrcnn_resnet50_fpn`: inference on each photo, and one training step on the first."""

from unittest.mock import patch

import torch
from detectors import detect, read_photo, resnet50_fpn, spread_heads
from kinks import clearing_kinks


def write(folder, trunk, photos, min_size, max_size, boxes, labels):
    model, photos = resnet50_fpn(trunk, min_size=min_size, max_size=max_size), [read_photo(path) for path in photos]
    spread_heads(model, photos[0])
    torch.save(model.state_dict(), folder / "model.pth")
    found = {f"{i}/{name}": value for i, photo in enumerate(photos) for name, value in detect(model, photo).items()}

    target = {"boxes": torch.tensor(boxes), "labels": torch.tensor(labels)}
    with torch.random.fork_rng(devices=[]), clearing_kinks(model.train()):  # the step then draws the same samples
        model([photos[0]], [target])
    torch.save(model.state_dict(), folder / "step.pth")
    found |= _step(model, photos[0], target)
    gradients = {name: parameter.grad for name, parameter in model.named_parameters() if parameter.requires_grad}
    torch.save(gradients, folder / "gradients.pth")
    return found


def _step(model, photo, target):
    """The four losses, and the samples that they were taken on."""
    heads, seen = model.roi_heads, {}
    sample_anchors, sample_regions = model.rpn.fg_bg_sampler, heads.select_training_samples

    def record_anchors(labels):
        (positive,), (negative,) = drawn = sample_anchors(labels)
        seen.update(anchor_labels=labels[0], anchors=(positive | negative).nonzero()[:, 0])
        return drawn

    def record_regions(proposals, targets):
        (regions,), _, (labels,), _ = drawn = sample_regions(proposals, targets)
        seen.update(regions=regions, region_labels=labels)
        return drawn

    with (
        patch.object(model.rpn, "fg_bg_sampler", record_anchors),
        patch.object(heads, "select_training_samples", record_regions),
    ):
        losses = model([photo], [target])
    sum(losses.values()).backward()
    return {f"step/{name}": value for name, value in (seen | losses).items()}
