"""One ResNet-18 FPN recipe as a whole run on real photos, on either side."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import launch, workloads
from detector import Detections
from detector.data import Dataset, load_splits
from detector.evaluation.metrics import Metrics, score

BASE = "voc_r50_fpn"


class Task(NamedTuple):
    """`train` and `eval` are lists of a VOC tree, in its ImageSets/Main."""

    train: Path
    eval: Path
    min_size: int
    epochs: int
    rate: float

    def data_keys(self) -> dict[str, object]:
        sizes = {"data.min_size": self.min_size, "data.max_size": self.min_size * 5 // 3}
        return sizes | {"data.train": str(self.train), "data.eval": str(self.eval), "train.epochs": self.epochs}


class PeerResult(NamedTuple):
    metrics: Metrics
    train_seconds: float


def same_recipe_keys(task: Task) -> dict[str, object]:
    """What turns BASE into the recipe that torchvision runs."""
    recipe = {
        "data.scales": 1,
        "model.backbone": "resnet18",
        "model.rpn.train_proposals": workloads.RUN_PROPOSALS,
        "model.rpn.test_proposals": workloads.TEST_PROPOSALS,
        "model.head.samples": workloads.REGIONS,
        "train.batch_size": workloads.BATCH,
        "train.learning_rate": task.rate,
        "train.warmup_steps": workloads.WARMUP_STEPS,
        "train.schedule": "cosine",
        "train.clip_norm": 10,
        "train.eval_every": 0,
    }
    return recipe | task.data_keys()


def run_peer(task: Task, folder: Path, settings: launch.Settings, weights: Path | None, seed: int = 0) -> PeerResult:
    """Resumes or reuses what `folder` holds. The detections are scored by the code that scores ours."""
    train, evaluation = load_splits(str(task.train), str(task.eval))
    if not (folder / "result.json").exists():
        job = {"model": "resnet18", "classes": len(train.class_names), "weights": weights and str(weights)}
        job |= task._asdict() | {"train": _records(train, task.train), "eval": _records(evaluation, task.eval)}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "job.json").write_text(json.dumps(job | {"settings": settings, "seed": seed}))
        launch.peer(settings, "-m", "benchmarks.peer_run", folder.absolute())
    result = json.loads((folder / "result.json").read_text())
    detections = [
        Detections(np.float32(boxes).reshape(-1, 4), np.float32(scores), np.int32(labels))
        for boxes, scores, labels in result["detections"]
    ]
    return PeerResult(score(evaluation, detections), result["train_seconds"])


def _records(dataset: Dataset, listing: Path) -> list[dict[str, object]]:
    """torchvision has no regions to ignore, so difficult boxes are left out."""
    return [
        {
            "path": str(listing.absolute().parents[2] / "JPEGImages" / Path(example.file_name).name),
            "wide": example.width >= example.height,
            "boxes": example.boxes[~example.ignore].tolist(),
            "labels": example.labels[~example.ignore].tolist(),
        }
        for example in dataset
    ]
