"""`torchvision.ops` on random inputs of real sizes. Maps have their channels last."""

from functools import partial

import torch
from torchvision import ops


def write(folder):
    features = torch.randn(1, 8, 37, 50).relu().requires_grad_()  # the zeros tie in a max
    regions = torch.cat([_boxes(280, 400) - 60, torch.arange(80.0).reshape(20, 4) * 8])  # the last lie on half cells
    upstream = torch.randn(len(regions), 8, 7, 7)
    found = {"features": features[0].movedim(0, -1), "regions": regions, "upstream": upstream.movedim(1, -1)}
    poolers = {
        "max_pool": ops.roi_pool,
        "aligned": partial(ops.roi_align, sampling_ratio=2, aligned=True),
        "unaligned": partial(ops.roi_align, sampling_ratio=2, aligned=False),
        "three_samples": partial(ops.roi_align, sampling_ratio=3, aligned=True),
    }
    for name, pool in poolers.items():
        pooled = pool(features, [regions], 7, 1 / 16)
        (gradient,) = torch.autograd.grad(pooled, features, upstream)
        found |= {f"{name}/pooled": pooled.movedim(1, -1), f"{name}/gradient": gradient[0].movedim(0, -1)}

    boxes, scores, groups = _boxes(12_000, 300).round(), torch.randperm(12_000) / 12_000, torch.randint(20, (12_000,))
    found |= {"boxes": boxes, "scores": scores, "groups": groups}
    for threshold in (0.3, 0.5, 0.7):
        # On a CPU it holds the threshold in float64, and so would count an IoU of exactly 3 / 10 as above 0.3.
        rounded = torch.tensor(threshold).item()
        found[f"nms/{threshold}"] = ops.nms(boxes, scores, rounded)
        found[f"grouped_nms/{threshold}"] = ops.batched_nms(boxes, scores, groups, rounded)
    return found


def _boxes(count, longest):
    corners = torch.rand(count, 2) * torch.tensor([800, 600])
    return torch.cat([corners, corners + 1 + torch.rand(count, 2) ** 2 * longest], dim=1)
