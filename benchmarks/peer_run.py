"""A plain torchvision run on real photos: train, resume, detect. It runs in torch's own environment."""

import json
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch.utils.data import DataLoader, Dataset
from torchvision import io

from benchmarks import peer_model
from benchmarks.peer_model import DEVICE
from benchmarks.workloads import BATCH, RUN_PROPOSALS, WARMUP_STEPS

STEPS_BETWEEN_SAVES = 500


class Photos(Dataset):
    """Takes (index, flip), and gives an image with its objects."""

    def __init__(self, records):
        self.records = records

    def __getitem__(self, key):
        record, flip = self.records[key[0]], key[1]
        image = io.decode_image(record["path"], mode="RGB")
        boxes = torch.tensor(record["boxes"]).reshape(-1, 4)
        if flip:
            image, boxes[:, [0, 2]] = image.flip(-1), image.shape[-1] - boxes[:, [2, 0]]
        return image, {"boxes": boxes, "labels": torch.tensor(record["labels"], dtype=torch.int64) + 1}


def unzip(samples):
    return tuple(zip(*samples, strict=True))


def load(records, batches):
    workers = 8 if DEVICE == "cuda" else 0  # on a CPU they would compete with the step
    return DataLoader(Photos(records), batch_sampler=batches, collate_fn=unzip, num_workers=workers)


def by_orientation(records, keys, size):
    """Wide and tall photos go in separate batches, as in torchvision's own training script, to save padding."""
    groups = [[key for key in keys if records[key[0]]["wide"] == wide] for wide in (True, False)]
    return [group[start : start + size] for group in groups for start in range(0, len(group), size)]


def plan(records, epochs, seed):
    rng, steps = np.random.default_rng(seed), []
    for _ in range(epochs):
        batches = by_orientation(records, [(i, rng.random() < 0.5) for i in rng.permutation(len(records))], BATCH)
        steps += [batches[i] for i in rng.permutation(len(batches))]
    return steps


def rate_at(step, steps):
    warmup = min(WARMUP_STEPS, steps // 5)
    return (step + 1) / warmup if step < warmup else (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2


def train(model, job, path):
    """Returns the seconds spent on steps, over every sitting."""
    optimizer, batches = (
        peer_model.make_optimizer(model, job["settings"]),
        plan(job["train"], job["epochs"], job["seed"]),
    )
    state = torch.load(path) if path.exists() else {"step": 0, "seconds": 0.0}
    if state["step"]:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    start = time.perf_counter()
    for step, (images, targets) in enumerate(load(job["train"], batches[state["step"] :]), state["step"] + 1):
        optimizer.param_groups[0]["lr"] = job["rate"] * rate_at(step - 1, len(batches))
        loss = peer_model.train_step(model, optimizer, images, targets)
        if step % STEPS_BETWEEN_SAVES == 0 or step == len(batches):
            print(f"torchvision step {step}/{len(batches)}  loss {loss.item():.3f}", file=sys.stderr)
            state = {"step": step, "seconds": state["seconds"] + time.perf_counter() - start}
            torch.save(state | {"model": model.state_dict(), "optimizer": optimizer.state_dict()}, f"{path}.draft")
            Path(f"{path}.draft").replace(path)
            start = time.perf_counter()
    return state["seconds"]


@torch.inference_mode()
def detect(model, records):
    found = [None] * len(records)
    batches = by_orientation(records, [(i, False) for i in range(len(records))], 8 if DEVICE == "cuda" else 1)
    for keys, (images, _) in zip(batches, load(records, batches), strict=True):
        for (index, _), result in zip(keys, model([image.to(DEVICE) / 255 for image in images]), strict=True):
            found[index] = [result["boxes"].tolist(), result["scores"].tolist(), (result["labels"] - 1).tolist()]
    return found


def main(folder):
    job = json.loads((folder / "job.json").read_text())
    trunk = load_file(job["weights"]) if job["weights"] else None
    model = peer_model.build(job, job["classes"], trunk, rpn_post_nms_top_n_train=RUN_PROPOSALS)
    seconds = train(model, job, folder / "checkpoint.pt")
    detections = detect(peer_model.for_inference(model, job["settings"]), job["eval"])
    result = {"train_seconds": seconds, "detections": detections}
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
