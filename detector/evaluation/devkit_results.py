"""The VOC devkit's results: a file comp4_det_test_<class>.txt a class, with lines "image score xmin ymin xmax ymax".

The devkit counts pixels from 1 and includes both ends, so its xmin and ymin are ours plus 1.
"""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from detector.errors import DataError
from detector.evaluation.result_rows import Keys, Row, read_text, split_by_image, write_text

if TYPE_CHECKING:
    from detector.data import Dataset
    from detector.structures import Detections

logger = logging.getLogger(__name__)

_FILE_NAME = re.compile(r"comp.*?_det_.*?_(.+)\.txt", re.IGNORECASE)
_UNSAFE_IN_FILE_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*%]')


def read_devkit(folder: Path, dataset: Dataset) -> list[Detections]:
    images = Keys("image", (example.name for example in dataset))
    rows = []
    for label, path in _class_files(folder, dataset.class_names).items():
        for number, line in enumerate(read_text(path).split("\n"), start=1):
            try:
                if line.strip():
                    rows.append(_parse(line, label, images))
            except ValueError as error:
                raise DataError(f"{path}, line {number}: {error}.") from error
    return split_by_image(rows, len(dataset))


def write_devkit(folder: str | Path, dataset: Dataset, detections: Sequence[Detections]) -> None:
    """Writes a file for every class. Characters that a file name cannot hold are percent-encoded."""
    folder = Path(folder)
    names = [example.name for example in dataset]
    Keys("image", names).require_distinct(folder)
    lines: list[list[str]] = [[] for _ in dataset.class_names]
    for name, found in zip(names, detections, strict=True):
        for (x0, y0, x1, y1), score, label in zip(*(column.tolist() for column in found), strict=True):
            lines[label].append(f"{name} {score} {x0 + 1} {y0 + 1} {x1} {y1}\n")
    for class_name, class_lines in zip(dataset.class_names, lines, strict=True):
        safe_name = _UNSAFE_IN_FILE_NAME.sub(lambda unsafe: quote(unsafe[0], safe=""), class_name)
        write_text(folder / f"comp4_det_test_{safe_name}.txt", "".join(class_lines))


def _class_files(folder: Path, class_names: Sequence[str]) -> dict[int, Path]:
    labels = {name: label for label, name in enumerate(class_names)}
    files: dict[int, Path] = {}
    for path in sorted(folder.glob("*")):
        if not (match := _FILE_NAME.fullmatch(path.name)):
            continue
        # The names of both the image set and the class may hold underscores: take the longest class that fits.
        words = unquote(match[1]).split("_")
        endings = ("_".join(words[start:]) for start in range(len(words)))
        name = next((ending for ending in endings if ending in labels), None)
        if name is None:
            raise DataError(
                f"{path}: the data set has no class {match[1]!r}; its first are {', '.join(class_names[:3])}."
            )
        if labels[name] in files:
            raise DataError(f"{path} and {files[labels[name]].name} both hold class {name!r}. Keep one.")
        files[labels[name]] = path
    if not files:
        raise DataError(f"{folder}: holds no devkit files, which are named like comp4_det_test_<class>.txt.")
    if absent := [name for name, label in labels.items() if label not in files]:
        logger.warning(f"{folder} has no file for {len(absent)} of the classes, such as {absent[0]!r}: they score 0.")
    return files


def _parse(line: str, label: int, images: Keys) -> Row:
    name, *numbers = line.strip().rsplit(maxsplit=5)  # from the right, since a name may hold spaces
    try:
        score, xmin, ymin, xmax, ymax = map(float, numbers)
    except ValueError as error:
        raise ValueError(f"expected 'image score xmin ymin xmax ymax', found {line.strip()[:80]!r}") from error
    return Row(images.index(name), label, score, xmin - 1, ymin - 1, xmax, ymax).checked()
