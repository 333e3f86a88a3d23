"""Times the metrics, the analysis and the comparison of two runs.

    python -m benchmarks.metrics [--annotations=SPLIT --detections=PATH]

Without arguments it uses generated boxes. With them it times that file of detections instead.
"""

import argparse
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from detector.data import Dataset, Example, load_dataset
from detector.evaluation.analysis import analyze
from detector.evaluation.coco import coco_metrics
from detector.evaluation.files import read_detections
from detector.evaluation.overlaps import area
from detector.evaluation.pooled import pool
from detector.evaluation.voc import voc_metrics
from detector.experiments.comparison import Trial, compare
from detector.structures import Detections


@contextmanager
def timed(task: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"  {task:28}{time.perf_counter() - wall:6.2f} s wall {time.process_time() - cpu:6.2f} s CPU", flush=True)


def generate_dataset(images: int, classes: int, objects: int, rng: np.random.Generator) -> Dataset:
    side = int(200 * np.sqrt(objects))  # so that objects overlap as often in a crowded image as in a plain one
    examples = []
    for index in range(images):
        corners = rng.uniform(0, side - 160, (objects, 2))
        boxes = np.hstack([corners, corners + rng.uniform(16, 160, (objects, 2))]).astype(np.float32)
        examples.append(
            Example(
                name=str(index),
                image_id=index,
                file_name=f"{index}.jpg",
                height=side,
                width=side,
                boxes=boxes,
                labels=rng.integers(classes, size=objects),
                ignore=rng.random(objects) < 0.02,
                areas=area(boxes),
                open_image=lambda: Image.new("RGB", (side, side)),
                signature=index,
            )
        )
    return Dataset(examples, [f"class {label}" for label in range(classes)])


def generate_detections(dataset: Dataset, count: int, rng: np.random.Generator) -> list[Detections]:
    """Shifted copies of the objects, a third with a random class. The smaller the shift, the higher the score."""
    detections = []
    for example in dataset:
        sources = rng.integers(len(example.boxes), size=count)
        boxes, scores = example.boxes[sources], rng.random(count)
        shifts = rng.normal(0, 0.5, (count, 2)) * (1.1 - scores[:, None]) * (boxes[:, 2:] - boxes[:, :2])
        guesses = rng.integers(len(dataset.class_names), size=count)
        labels = np.where(rng.random(count) < 1 / 3, guesses, example.labels[sources])
        detections.append(Detections((boxes + np.tile(shifts, 2)).astype(np.float32), scores, labels))
    return detections


def time_metrics(dataset: Dataset, detections: list[Detections]) -> None:
    print(f"{dataset}, {sum(len(found.scores) for found in detections):,} detections")
    with timed("VOC07 and VOC12"):
        voc_metrics(pool(dataset, detections))
    with timed("COCO"):
        coco_metrics(pool(dataset, detections))
    with timed("analysis"):
        analyze(dataset, detections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--annotations")
    parser.add_argument("--detections")
    arguments = parser.parse_args()
    if bool(arguments.annotations) != bool(arguments.detections):
        parser.error("--annotations and --detections go together")
    logging.disable(logging.WARNING)
    if arguments.annotations:
        with timed("reading the annotations"):
            dataset = load_dataset(arguments.annotations, need_images=False)
        with timed("reading the detections"):
            detections = read_detections(arguments.detections, dataset)
        time_metrics(dataset, detections)
        return

    rng = np.random.default_rng(0)
    for images, classes, objects, count in ((100, 1, 3000, 3000), (5000, 1200, 7, 100), (5000, 80, 7, 100)):
        dataset = generate_dataset(images, classes, objects, rng)
        time_metrics(dataset, generate_detections(dataset, count, rng))
    runs = {name: [Trial(0, generate_detections(dataset, count, rng))] for name in ("base", "variant")}
    for metric in ("voc12", "coco"):
        with timed(f"comparing two runs, {metric}"):
            compare(dataset, runs, base="base", metric=metric)


if __name__ == "__main__":
    main()
