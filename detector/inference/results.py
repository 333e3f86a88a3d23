"""Detections on unlabelled images, as a COCO file that names its images and classes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detector.structures import Detections


def write_coco_dataset(
    path: Path, class_names: Sequence[str], results: Sequence[tuple[str, tuple[int, int], Detections]]
) -> None:
    """`results` holds each image's file name, (width, height) and detections. Ids count from 1."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (name, (width, height), detections) in enumerate(results, 1):
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
        for (x0, y0, x1, y1), score, label in zip(*(part.tolist() for part in detections), strict=True):
            box = [round(value, 3) for value in (x0, y0, x1 - x0, y1 - y0)]
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image_id, "category_id": label + 1, "bbox": box}
                | {"area": round(box[2] * box[3], 3), "iscrowd": 0, "score": round(score, 6)}
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(class_names, 1)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"images": images, "categories": categories, "annotations": annotations}), "utf-8")
