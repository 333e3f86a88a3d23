"""Times each feature at two sizes, the larger with ten times the pixels, to find what grows faster than its work.

    python -m benchmarks.features [--features C4 ...]

Training is timed through train.py, by its own log; prediction through `detector.load(run).predict`.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

import detector
from benchmarks import launch, workloads
from benchmarks.commands import seconds_of
from detector.training.checkpoints import CheckpointWriter
from detector.training.step import Trainer
from detector.weights import run_files

SIZES = ((176, 232), (552, 736))
STEPS = 6
CASCADE = [{"positive_iou": iou, "offset_scale": [0.05, 0.05, 0.1, 0.1]} for iou in (0.6, 0.7)]
BASE = {
    "model.backbone": "resnet18",
    "model.weights": "random",
    "model.head.samples": workloads.REGIONS,
    "model.head.score_threshold": 0,  # an untrained head's every box then enters the final NMS
    "data.scales": 1,
    "train.batch_size": 1,
    "train.steps": STEPS,
    "train.eval_every": 0,
    "train.learning_rate": 1e-5,
}
# The recipe, its changes, the classes, and the boxes of an image at the larger size.
FEATURES = {
    "ResNet-18 FPN": ("voc_r50_fpn", {}, 20, 10),
    "C4": ("voc_r50_c4", {}, 20, 10),
    "MobileNet": ("voc_r50_fpn", {"model.backbone": "mobilenet_v2"}, 20, 10),
    "Cascade": ("voc_r50_fpn", {"model.head.cascade": CASCADE}, 20, 10),
    "Soft-NMS": ("voc_r50_fpn", {"model.head.nms": "gaussian"}, 20, 10),
    "80 classes": ("voc_r50_fpn", {}, 80, 10),
    "1,200 classes": ("voc_r50_fpn", {}, 1200, 10),
    "300 and 3,000 boxes": ("voc_r50_fpn", {}, 20, 3000),
}


def write_data(folder: Path, size: tuple[int, int], classes: int, boxes: int) -> Path:
    rng, (height, width) = np.random.default_rng(0), size
    Image.fromarray(workloads.photos(1, size)[0][0]).save(folder / "photo.jpg")
    places = np.hstack([rng.uniform(0, (width - 40, height - 40), (boxes, 2)), rng.uniform(8, 40, (boxes, 2))])
    labels = {
        "images": [{"id": 1, "file_name": "photo.jpg", "width": width, "height": height}],
        "categories": [{"id": number, "name": str(number)} for number in range(classes)],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": number % classes, "bbox": box}
            for number, box in enumerate(places.tolist())
        ],
    }
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder / "labels.json"


def time_feature(name: str, size: tuple[int, int], folder: Path) -> tuple[float, float]:
    """The seconds of a training step, and of a prediction."""
    recipe, changes, classes, boxes = FEATURES[name]
    labels = str(write_data(folder, size, classes, boxes if size == SIZES[-1] else boxes // 10))
    keys = BASE | changes | {"data.train": labels, "data.eval": labels, "train.checkpoint_every": STEPS}
    keys |= {"data.min_size": size[0], "data.max_size": size[1]}
    launch.ours("train.py", f"--config={recipe}", f"--workdir={folder / 'run'}", *launch.as_flags(keys))
    speed = [row["images_per_second"] for row in run_files.read_log(folder / "run") if "loss" in row][-1]
    model = detector.load(folder / "run")
    return 1 / speed, median([seconds_of(model.predict, folder / "photo.jpg") for _ in range(4)][1:])


def time_checkpoint(recipe: str, changes: dict[str, str], folder: Path) -> str:
    trainer = Trainer(detector.load_config(recipe, changes), workloads.CLASSES)
    rng = np.random.default_rng(0)
    weights = {name: rng.random(spec.shape, np.float32) for name, spec in trainer.network.shapes.items()}
    state, writer = trainer.initial_state(weights), CheckpointWriter(folder, 0)
    for step in (1, 2):  # the first also imports Orbax
        start = time.perf_counter()
        blocked = seconds_of(writer.save, step, state)
        writer.finish()
    whole = time.perf_counter() - start
    size = sum(path.stat().st_size for path in (folder / run_files.CHECKPOINTS / "2").rglob("*")) / 1e9
    return f"A checkpoint of {size:.2f} GB stops training for {blocked:.2f} s, and takes {whole:.2f} s."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--features", nargs="*", choices=FEATURES, default=FEATURES)
    sizes = " | ".join(f"{work}, {height}×{width}" for work in ("Step", "Predict") for height, width in SIZES)
    print(f"| Feature, in ms | {sizes} |\n|---|---|---|---|---|")
    for name in parser.parse_args().features:
        times = []
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                times.append(time_feature(name, size, Path(folder)))
        print(f"| {name} | {' | '.join(f'{1e3 * seconds:.0f}' for seconds in np.transpose(times).flat)} |", flush=True)
    for recipe, changes in (("voc_r50_fpn", {"model.backbone": "mobilenet_v2"}), ("voc", {})):
        with tempfile.TemporaryDirectory() as folder:
            print(time_checkpoint(recipe, changes, Path(folder)))


if __name__ == "__main__":
    main()
