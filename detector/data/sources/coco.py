"""COCO's JSON."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from detector.data.faults import Faults
from detector.data.files import exists, read_text, subfolders
from detector.data.images import find_images
from detector.data.limits import MAX_JSON_BYTES
from detector.data.sources.layout import IMAGE_FOLDERS, folded, portable
from detector.data.sources.source import Entry, Source, class_name
from detector.errors import DataError

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def read_coco(path: Path, faults: Faults, *, need_images: bool) -> Source:
    document = _parse(path)
    categories = _categories(document["categories"], path)
    entries = _entries(document["images"], path, faults)
    faults.refuse_if_any()  # or every annotation of a faulty image would be listed too
    uses: Counter[str] = Counter()
    for number, annotation in enumerate(document["annotations"], start=1):
        try:
            image, category = _key(annotation["image_id"]), _key(annotation["category_id"])
            x, y, width, height = map(float, annotation["bbox"] if isinstance(annotation["bbox"], list) else ())
            ignore = annotation.get("iscrowd") in (1, "1", "true", "True")
            area = math.nan if annotation.get("area") is None else float(annotation["area"])
        except _MALFORMED:
            faults.add(
                f"{path}: annotation {number} needs an image_id, a category_id and a bbox of four numbers "
                f"[x, y, width, height], but is {str(annotation)[:160]}. Correct or remove it."
            )
            continue
        if image not in entries:
            faults.add(f"{path}: annotations use image_id {image}, which no image has. Add it, or remove them.")
        elif category not in categories:
            faults.add(f"{path}: annotations use category_id {category}, which no category has. Add it, or fix them.")
        else:
            uses[category] += 1
            entries[image].add(categories[category]["name"], (x, y, x + width, y + height), ignore=ignore, area=area)
    if need_images and entries:
        _attach_images(list(entries.values()), path)
    return Source(list(entries.values()), _classes(categories, uses))


def _parse(path: Path) -> dict[str, list[Any]]:
    try:
        document = json.loads(read_text(path, MAX_JSON_BYTES), object_hook=_without_mask)
    except RecursionError:
        raise DataError(
            f"{path}: the JSON is nested too deeply to be COCO's. Check that it is the right file."
        ) from None
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON ({error}). Export it again.") from None
    for key in ("images", "annotations", "categories"):
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise DataError(
                f"{path}: not COCO ground truth, as it has no list {key!r}. "
                "Export the labels as COCO, PASCAL VOC or YOLO."
            )
    return document


def _without_mask(item: dict[str, Any]) -> dict[str, Any]:
    """Masks are most of a file, so each is let go as soon as it is parsed. Polygons stand in for a missing box."""
    polygons = item.pop("segmentation", None)
    if polygons and isinstance(polygons, list) and not item.get("bbox"):
        try:
            xs, ys = ([float(value) for polygon in polygons for value in polygon[axis::2]] for axis in (0, 1))
            item["bbox"] = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
        except _MALFORMED:
            return item  # and is refused for its missing box
    return item


def _id(value: Any) -> int | str:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise TypeError(value)
    return value


def _key(value: Any) -> str:
    """Tools write one id as 7, 7.0 and "7"."""
    return str(_id(value))


def _categories(listed: list[Any], path: Path) -> dict[str, dict[str, Any]]:
    categories: dict[str, dict[str, Any]] = {}
    for number, item in enumerate(listed, start=1):
        try:
            category = {**item, "id": _id(item["id"]), "name": class_name(_key(item["name"]))}
        except _MALFORMED:
            category = {}
        if not category.get("name"):
            raise DataError(f"{path}: category {number} needs an id and a name. Correct it.")
        first = categories.setdefault(str(category["id"]), category)
        if first["name"] != category["name"]:
            raise DataError(
                f"{path}: the categories {first['name']!r} and {category['name']!r} share the id {first['id']}. "
                "Give each its own."
            )
    return categories


def _classes(categories: dict[str, dict[str, Any]], uses: Counter[str]) -> dict[str, int | str]:
    """In the order of their ids. Categories of one name are one class, with the id that is used most."""
    parents = {str(category.get("supercategory")) for category in categories.values()}
    keys_by_name = defaultdict(list)
    for key in sorted(categories, key=lambda key: (0, int(key)) if re.fullmatch(r"-?\d{1,18}", key) else (1, key)):
        category = categories[key]
        # Roboflow adds the project's name as a category above all the others.
        if uses[key] or category.get("supercategory") != "none" or category["name"] not in parents:
            keys_by_name[category["name"]].append(key)
    return {name: categories[max(keys, key=uses.__getitem__)]["id"] for name, keys in keys_by_name.items()}


def _entries(images: list[Any], path: Path, faults: Faults) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for number, image in enumerate(images, start=1):
        try:
            image_id = _id(image["id"])
            file_name = portable(image.get("file_name") or image.get("coco_url", "").rpartition("/")[2])
            size = float(image.get("height") or 0), float(image.get("width") or 0)
        except _MALFORMED:
            faults.add(
                f"{path}: image {number} needs an id, a file_name, and numbers as its width and height, "
                f"but is {str(image)[:160]}. Correct it."
            )
            continue
        file_name = file_name if PurePosixPath(file_name).name else f"{image_id}.jpg"
        entry = Entry(f"{path}, image {image_id}", file_name, image_id=image_id, declared_size=size)
        first = entries.setdefault(str(image_id), entry)
        if first.file_name != file_name:
            faults.add(f"{path}: {first.file_name} and {file_name} share the image id {image_id}. Give each its own.")
    return entries


def _attach_images(entries: Sequence[Entry], path: Path) -> None:
    sample = [entry.file_name for entry in entries[:: max(1, len(entries) // 20)]]
    folder = max(_likely_folders(path), key=lambda folder: sum(_is_in(folder, name) for name in sample))
    lost = []
    for entry in entries:
        if exists(image := folder / entry.file_name):
            entry.image = image
        else:
            lost.append(entry)
    if not lost:
        return
    # The folders in file_name are often another machine's. The bare name serves where it has one meaning.
    files = defaultdict(list)
    for file in find_images(folder):
        files[folded(file.name)].append(file)
    claims = Counter(_bare(entry.file_name) for entry in entries)
    for entry in lost:
        name = _bare(entry.file_name)
        entry.image = files[name][0] if len(files[name]) == claims[name] == 1 else None
    if not any(entry.image for entry in entries):
        raise DataError(
            f"{path}: none of its {len(entries):,} images, such as {entries[0].file_name}, was found. Put them "
            "beside the file or in images/, or lay them out as COCO does: annotations/instances_NAME.json and NAME/."
        )


def _likely_folders(path: Path) -> list[Path]:
    """Best first. A folder named for the split wins, as the splits' images may share their file names."""
    homes = [path.parent, path.parent.parent]
    stores = [
        folder for home in homes for folder in subfolders(home) if folder.name.lower() in {*IMAGE_FOLDERS, "data"}
    ]
    named = [
        folder
        for parent in (homes[0], *stores, homes[1])
        for folder in subfolders(parent)
        if f"_{_words(folder.name)}_" in f"_{_words(path.stem)}_"
    ]
    named += [store for folder in named for store in subfolders(folder) if store.name.lower() in IMAGE_FOLDERS]
    return [*named, homes[0], *stores, homes[1]]


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower())


def _is_in(folder: Path, file_name: str) -> bool:
    return exists(folder / file_name) or exists(folder / PurePosixPath(file_name).name)


def _bare(file_name: str) -> str:
    return folded(file_name.rpartition("/")[2])
