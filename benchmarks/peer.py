"""torchvision's side of the speed comparison. It runs in torch's own environment."""

from functools import partial
from pathlib import Path

import torch
from torchvision import io, ops

from benchmarks import peer_model, workloads
from benchmarks.peer_model import DEVICE
from benchmarks.workloads import REGIONS


def training(job):
    model = peer_model.build(job)
    optimizer = peer_model.make_optimizer(model, job["settings"])
    made = workloads.photos(job["batch"], workloads.training_size(job))
    images = [torch.from_numpy(pixels).permute(2, 0, 1).contiguous() for pixels, _, _ in made]
    targets = [{"boxes": torch.from_numpy(b), "labels": torch.from_numpy(labels + 1)} for _, b, labels in made]

    def checked_step():
        assert peer_model.train_step(model, optimizer, images, targets).isfinite()

    return {"step": checked_step}


def inference(job):
    model = peer_model.for_inference(peer_model.build(job), job["settings"])
    files = workloads.photo_files(Path(job["folder"]))

    @torch.inference_mode()
    def predict(paths):
        images = [io.decode_image(str(path)).to(DEVICE) / 255 for path in paths]
        # On a CPU a batch is slower than its images one by one.
        groups = [images] if DEVICE == "cuda" else [[image] for image in images]
        return [found["boxes"].cpu() for group in groups for found in model(group)]

    return {"one": partial(predict, files[:1]), "batch": partial(predict, files)}


def operations(job):
    features, boxes, scores = (torch.from_numpy(array).to(DEVICE) for array in workloads.op_inputs(job))
    features = features.permute(2, 0, 1)[None].contiguous().requires_grad_()
    regions = [boxes[:: len(boxes) // REGIONS][:REGIONS]]
    finish = torch.cuda.synchronize if DEVICE == "cuda" else lambda: None

    def forward(pool):
        pooled = pool(features, regions, 7, 1 / 16)
        finish()
        return pooled

    def both_ways(pool):
        pooled = forward(pool)
        torch.autograd.grad(pooled, features, pooled)
        finish()

    work = {"nms": lambda: ops.nms(boxes, scores, 0.7)[:2000].cpu()}
    for name, pool in (
        ("roi_pool", ops.roi_pool),
        ("roi_align", partial(ops.roi_align, sampling_ratio=2, aligned=True)),
    ):
        work |= {f"{name} forward": partial(forward, pool), f"{name} both": partial(both_ways, pool)}
    return work


if __name__ == "__main__":
    kinds = {"train": training, "infer": inference, "ops": operations}
    workloads.serve(
        lambda job: kinds[job["kind"]](job), lambda: torch.cuda.max_memory_allocated() if DEVICE == "cuda" else 0
    )
