"""YOLO: a text file an image, with the classes in a data.yaml, a classes.txt or an obj.names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from detector.data.faults import Faults
from detector.data.files import list_files, read_lines, read_text
from detector.data.images import find_images
from detector.data.limits import MAX_LIST_BYTES, MAX_YAML_BYTES
from detector.data.sources.layout import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    FileIndex,
    locate,
    name_under,
    portable,
    twin_folders,
)
from detector.data.sources.source import Box, Entry, Source, class_name
from detector.errors import DataError

_CLASS_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "data.yaml", "data.yml", "dataset.yaml")
_LARGEST_FRACTION = 1.5  # boxes may overhang; beyond this the numbers are pixels


class _Legend(NamedTuple):
    """What a label file's numbers mean."""

    names: dict[int, str]
    origin: Path | str
    keypoint_values: int = 0  # that follow each box in a pose set


def read_yolo_yaml(path: Path, key: str, faults: Faults) -> Source:
    settings = _settings(path)
    listed = settings.get(key)
    if not listed or key == "names":
        choices = [f"{path.name}:{name}" for name in ("train", "val", "valid", "test") if settings.get(name)]
        problem = f"it has no split {key!r}" if key else "name the split to read"
        raise DataError(f"{path}: {problem}. Write {' or '.join(choices) or 'a train: line in it'}.")
    home = settings.get("path")
    bases = [path.parent]
    if isinstance(home, str) and (base := locate(home, bases)):
        bases.insert(0, base)
    images = []
    for written in listed if isinstance(listed, list) else [listed]:
        if not isinstance(written, str):
            raise DataError(f"{path}: {key} must be a path or a list of paths. Correct it.")
        if (place := locate(written, bases)) is None:
            raise DataError(f"{path}: {key} names {written!r}, which is not in {bases[0]}. Correct the path.")
        place = place.resolve() if ".." in place.parts else place
        images += find_images(place) if place.is_dir() else _listed_images(place, bases, faults)
    return read_yolo(_with_labels(images, path, faults), path.parent, faults, _yaml_legend(path, settings))


def read_yolo_list(path: Path, classes: Sequence[str], faults: Faults) -> Source:
    """Darknet's list of image paths, as CVAT exports it."""
    labels = _with_labels(_listed_images(path, [], faults), path, faults)
    return read_yolo(labels, path.parent, faults, classes=classes)


def read_yolo(
    labels: Mapping[Path, Path | None],
    root: Path,
    faults: Faults,
    legend: _Legend | None = None,
    classes: Sequence[str] = (),
) -> Source:
    """`labels` gives each image's label file. Without a `legend`, each takes the nearest class list."""
    folders = dict.fromkeys(label.parent for label in labels.values() if label)
    legends = {folder: legend or _nearest_legend(folder, root, classes) for folder in folders}
    ids: dict[str, int | str] = {}
    for found in legends.values():
        for index, name in sorted(found.names.items()):
            if name not in ids:  # two class lists may use one index for different names
                ids[name] = index if index not in ids.values() else max(map(int, ids.values())) + 1
    source = Source(classes=ids)
    for image, label in labels.items():
        entry = Entry(label or image, name_under(root, image), image, in_fractions=True)
        with faults.gathered():
            if label:
                _add_objects(entry, label, legends[label.parent])
            else:
                source.notes["images without a label file, read as background"] += 1
            source.entries.append(entry)
    return source


def _listed_images(path: Path, bases: Sequence[Path], faults: Faults) -> list[Path]:
    images = []
    for number, line in read_lines(path, MAX_LIST_BYTES):
        if image := locate(line, [path.parent, *bases]):
            images.append(image)
        else:
            faults.add(
                f"{path}, line {number}: there is no image {portable(line)[:200]!r} in {path.parent}. "
                "Add the image, or remove the line."
            )
    return images


def _with_labels(images: Sequence[Path], origin: Path, faults: Faults) -> dict[Path, Path | None]:
    """A label file lies beside its image, or in the folder that has labels/ in place of images/."""
    folders = {image.parent for image in images}
    folders |= {twin for folder in folders for twin in twin_folders(folder, IMAGE_FOLDERS, LABEL_FOLDERS)}
    tops = [folder for folder in folders if folders.isdisjoint(folder.parents)]
    index = FileIndex(file for folder in tops for file in list_files(folder) if file.suffix.lower() == ".txt")
    labels = {image: index.find(image.parent, image.stem, anywhere=False) for image in images}
    if images and not any(labels.values()):
        faults.add(
            f"{origin}: none of its images, such as {images[0]}, has a label file. "
            "Put the .txt files beside the images, or in a folder that has labels/ in place of images/."
        )
    return labels


def _add_objects(entry: Entry, path: Path, legend: _Legend) -> None:
    for number, line in read_lines(path):
        if line.startswith("#"):
            continue
        try:
            index, *values = map(float, line.split())
        except ValueError:
            raise DataError(
                f"{path}, line {number}: {line[:60]!r} is not 'class x y width height'. "
                "Write five numbers with spaces between them, and points as decimal marks."
            ) from None
        if index not in legend.names:
            raise DataError(
                f"{path}, line {number}: class {index:g} is not among the {len(legend.names)} classes of "
                f"{legend.origin}, which count from 0. Correct the line or the list."
            )
        if len(values) == 4 + legend.keypoint_values:
            values = values[:4]
        entry.add(legend.names[int(index)], _box(values, f"{path}, line {number}"))


def _box(values: list[float], place: str) -> Box:
    """From a centre and a size, or from the points of a polygon or a rotated box."""
    if len(values) < 4 or len(values) % 2:
        raise DataError(
            f"{place}: {len(values)} numbers follow the class. Write 4 (x, y, width, height) or a polygon's x y "
            "pairs, without a score or a track; keypoints need kpt_shape in a data.yaml."
        )
    if wrong := [value for value in values if not abs(value) <= _LARGEST_FRACTION]:
        raise DataError(
            f"{place}: {wrong[0]:g} is not a fraction from 0 to 1. "
            "If these are pixels, divide them by the image's width and height."
        )
    if len(values) == 4:
        x, y, width, height = values
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])


def _nearest_legend(folder: Path, root: Path, classes: Sequence[str]) -> _Legend:
    """Looks from the labels' folder up to the data set's root, and two folders beyond, as from labels/train."""
    reach = max(0, len(folder.parts) - len(root.parts)) + 2
    for parent in (folder, *folder.parents[:reach]):
        files = {path.name.lower(): path for path in parent.glob("*.*")}
        if path := next((files[name] for name in _CLASS_FILES if name in files), None):
            if path.suffix.lower() in (".yaml", ".yml"):
                return _yaml_legend(path, _settings(path))
            return _Legend(dict(enumerate(class_name(line) for _, line in read_lines(path))), path)
    if not classes:
        raise DataError(
            f"{folder}: YOLO labels give classes as numbers, and no classes.txt, obj.names or data.yaml names them. "
            "Add a classes.txt with one name a line, or set data.classes."
        )
    return _Legend(dict(enumerate(classes)), "data.classes")


def _settings(path: Path) -> dict[str, Any]:
    try:
        # BaseLoader builds only strings, lists and dicts, so classes named "no" or "007" stay as written.
        settings = yaml.load(read_text(path, MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise DataError(f"{path}: not valid YAML ({' '.join(str(error).split())}). Correct it.") from None
    if not isinstance(settings, dict):
        raise DataError(f"{path}: not a YOLO data.yaml. It needs the keys train and names.")
    return settings


def _yaml_legend(path: Path, settings: dict[str, Any]) -> _Legend:
    listed = settings.get("names")
    try:
        pairs = enumerate(listed) if isinstance(listed, list) else listed.items()  # type: ignore[union-attr]
        names = {int(index): class_name(name) for index, name in pairs}
        points, coordinates = map(int, settings.get("kpt_shape", (0, 0)))
    except AttributeError, TypeError, ValueError:
        raise DataError(
            f"{path}: names must list the classes, as in 'names: [cat, dog]', "
            "and kpt_shape, if present, two numbers. Correct it."
        ) from None
    if str(settings.get("nc") or len(names)) != str(len(names)):
        raise DataError(f"{path}: nc differs from the number of names, {len(names)}. Correct one of them.")
    if not all(names.values()):
        raise DataError(f"{path}: a class in names is empty. Give it a name.")
    return _Legend(names, path, points * coordinates)
