"""COCO's results format: a JSON list of {"image_id", "category_id", "bbox": [x, y, width, height], "score"}.

A whole COCO file whose annotations have scores, as `detector predict` writes, is read too.
"""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from detector.errors import DataError
from detector.evaluation.result_rows import Keys, Row, read_text, split_by_image, write_text

if TYPE_CHECKING:
    from detector.data import Dataset
    from detector.structures import Detections

_FIELDS = ("image_id", "category_id", "bbox", "score")


def read_coco(path: Path, dataset: Dataset) -> list[Detections]:
    try:
        entries = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path}: not valid JSON ({error}). Give a COCO results file, or the folder that holds the devkit's files."
        ) from error
    images = Keys("image id", (example.image_id for example in dataset))
    categories = Keys("category id", dataset.category_ids)
    if isinstance(entries, dict) and entries.keys() >= {"images", "categories", "annotations"}:
        entries = _by_names(entries, path)
        images, categories = Keys("image", (example.name for example in dataset)), Keys("class", dataset.class_names)
    if not isinstance(entries, list):
        raise DataError(f"{path}: not a COCO results file, which is a list of objects with {', '.join(_FIELDS)}.")
    rows = []
    for number, entry in enumerate(entries, start=1):
        try:
            rows.append(_parse(entry, images, categories))
        except ValueError as error:
            raise DataError(f"{path}, detection {number}: {error}.") from error
    return split_by_image(rows, len(dataset))


def write_coco(path: str | Path, dataset: Dataset, detections: Sequence[Detections]) -> None:
    """Writes a results file under the source's own image and category ids."""
    path = Path(path)
    image_ids, category_ids = [example.image_id for example in dataset], dataset.category_ids
    Keys("category id", category_ids).require_distinct(path)
    entries = [
        {"image_id": image_id, "category_id": category_ids[label], "bbox": [x0, y0, x1 - x0, y1 - y0], "score": score}
        for image_id, found in zip(image_ids, detections, strict=True)
        for (x0, y0, x1, y1), score, label in zip(*(column.tolist() for column in found), strict=True)
    ]
    write_text(path, json.dumps(entries) + "\n")


def _by_names(document: dict[str, Any], path: Path) -> list[Any]:
    """Its annotations with names in place of its ids, which need not be the data set's."""
    try:
        images = {image["id"]: PurePosixPath(image["file_name"]).stem for image in document["images"]}
        classes = {category["id"]: category["name"] for category in document["categories"]}
        return [
            entry | {"image_id": images[entry["image_id"]], "category_id": classes[entry["category_id"]]}
            for entry in document["annotations"]
        ]
    except (KeyError, TypeError) as error:
        raise DataError(f"{path}: its images, categories and annotations do not fit together ({error!r}).") from error


def _parse(entry: Any, images: Keys, categories: Keys) -> Row:
    missing = [field for field in _FIELDS if not isinstance(entry, dict) or field not in entry]
    if missing:
        raise ValueError(f"it has no {', '.join(missing)}")
    try:
        score = float(entry["score"])
        x, y, width, height = map(float, entry["bbox"] if isinstance(entry["bbox"], list) else ())
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError("score must be a number, and bbox four: [x, y, width, height]") from error
    image, label = images.index(_whole(entry["image_id"])), categories.index(_whole(entry["category_id"]))
    return Row(image, label, score, x, y, x + width, y + height).checked()


def _whole(key: object) -> object:
    """Ids that went through a float array come back as 42.0."""
    return int(key) if isinstance(key, float) and key.is_integer() else key
