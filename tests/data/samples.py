"""Writes tiny labelled data sets: a dark 96×64 image with a bright cat and dog."""

import json

import numpy as np
import pytest
from PIL import Image

from detector import DataError
from detector.data import load_dataset

CAT, DOG = ("cat", [8, 8, 40, 32]), ("dog", [56, 24, 88, 56])
YOLO_LINES = "0 0.25 0.3125 0.333333 0.375\n1 0.75 0.625 0.333333 0.5\n"


def pixels(shade=30):
    image = np.full((64, 96, 3), shade, np.uint8)
    for _, (x0, y0, x1, y1) in (CAT, DOG):
        image[y0:y1, x0:x1] = 220
    return image


def write(path, content, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def write_image(path, image=None, orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = image if isinstance(image, Image.Image) else Image.fromarray(pixels() if image is None else image)
    exif = Image.Exif()
    exif[0x0112] = orientation
    image.save(path, **({"exif": exif} if orientation else {}))
    return path


def xml(objects=(CAT, DOG), size=(96, 64), filename="", extra=""):
    """`extra` goes into every object."""
    items = "".join(
        f"<object>{extra}<name>{name}</name><bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, (x0, y0, x1, y1) in objects
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>{sides}\n{items}</annotation>\n"


def write_pair(stem, objects=(CAT, DOG), shade=30, **options):
    write_image(stem.with_name(f"{stem.name}.png"), pixels(shade))
    write(stem.with_name(f"{stem.name}.xml"), xml(objects, **options))
    return stem.parent


def coco(file_name="a.jpg", image_id=1, cat=1, dog=2):
    return {
        "images": [{"id": image_id, "file_name": file_name, "width": 96, "height": 64}],
        "categories": [{"id": cat, "name": "cat"}, {"id": dog, "name": "dog"}],
        "annotations": [
            {"id": 0, "image_id": image_id, "category_id": cat, "bbox": [8, 8, 32, 24]},
            {"id": 0, "image_id": image_id, "category_id": dog, "bbox": [56, 24, 32, 32]},
        ],
    }


def write_json(path, document, encoding="utf-8"):
    return write(path, json.dumps(document), encoding)


def objects_of(dataset, index=0):
    example = dataset[index]
    return [(dataset.class_names[k], box.tolist()) for k, box in zip(example.labels, example.boxes, strict=True)]


def refusal(split, **options):
    with pytest.raises(DataError) as caught:
        load_dataset(split, **options)
    return str(caught.value)
