"""Small data sets and detections, written out or drawn at random."""

import numpy as np
from PIL import Image

from detector.data import Dataset, Example
from detector.structures import Detections

SIDE = 200
BOX, FAR_BOX = (0, 0, 40, 40), (100, 100, 140, 140)


def example(name, objects=(), *, image_id=None):
    """`objects` holds (box, label) or (box, label, ignore)."""
    boxes = np.array([entry[0] for entry in objects], np.float32).reshape(-1, 4)
    return Example(
        name=name,
        image_id=name if image_id is None else image_id,
        file_name=f"{name}.jpg",
        height=SIDE,
        width=SIDE,
        boxes=boxes,
        labels=np.array([entry[1] for entry in objects], np.int32),
        ignore=np.array([len(entry) > 2 and entry[2] for entry in objects], bool),
        areas=np.prod(boxes[:, 2:] - boxes[:, :2], axis=1),
        open_image=lambda: Image.new("RGB", (SIDE, SIDE), "navy"),
        signature=0,
    )


def detections(*rows):
    """Each row is (box, label, score)."""
    return Detections(
        boxes=np.array([row[0] for row in rows], np.float32).reshape(-1, 4),
        scores=np.array([row[2] for row in rows], np.float32),
        labels=np.array([row[1] for row in rows], np.int32),
    )


def one_image(objects, rows, class_names=("cat", "dog")):
    return Dataset([example("only", objects)], class_names), [detections(*rows)]


def random_dataset(rng, images=12, class_names=("cat", "dog", "bird")):
    """Boxes lie on a coarse grid, so that equal overlaps and overlaps right on a threshold are common."""
    examples = []
    for image_id in rng.permutation(images).tolist():
        objects = [(_box(rng), rng.integers(len(class_names)), rng.random() < 0.15) for _ in range(rng.integers(7))]
        examples.append(example(f"image {image_id}", objects, image_id=image_id))
    return Dataset(examples, class_names)


def random_detections(dataset, rng, *, ties=True):
    found = []
    for image in dataset:
        near = [
            (box + 8 * rng.integers(-1, 2, 4) * (rng.random(4) < 0.5), label)
            for box, label in zip(image.boxes, image.labels, strict=True)
            for _ in range(rng.integers(3))
        ]
        rows = near + [(_box(rng), rng.integers(len(dataset.class_names))) for _ in range(rng.integers(5))]
        found.append(detections(*((*row, rng.integers(1, 9) / 8 if ties else rng.random()) for row in rows)))
    return found


def random_scene(seed):
    rng = np.random.default_rng(seed)
    dataset = random_dataset(rng)
    return dataset, random_detections(dataset, rng)


def iou(a, b):
    a, b = [float(value) for value in a], [float(value) for value in b]
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def _box(rng):
    corner = 8 * rng.integers(1, 6, 2)
    return np.concatenate([corner, corner + rng.choice([24, 32, 48, 64, 96, 128]) + 8 * rng.integers(2, size=2)])
