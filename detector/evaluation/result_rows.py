"""What the readers and writers of detections share: files, the keys that name images and classes, and rows."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from detector.errors import DataError
from detector.evaluation.pooled import group_indices
from detector.structures import Detections

_LARGEST_COORDINATE = float(np.finfo(np.float32).max)


class Row(NamedTuple):
    image: int
    label: int
    score: float
    x0: float
    y0: float
    x1: float
    y1: float

    def checked(self) -> Row:
        """Raises ValueError with the cause, to which the reader adds the place."""
        if not (math.isfinite(self.score) and all(abs(value) <= _LARGEST_COORDINATE for value in self[3:])):
            raise ValueError("the score and the box must be finite numbers")
        return self


class Keys:
    """Finds images or classes by the text that stands for them in a file."""

    def __init__(self, kind: str, keys: Iterable[object]) -> None:
        texts = [str(key) for key in keys]
        self._kind = kind
        self._indices = {text: index for index, text in enumerate(texts)}
        self._repeated = {text for text, count in Counter(texts).items() if count > 1}

    def index(self, key: object) -> int:
        text = str(key)
        if text in self._repeated:
            raise ValueError(f"the data set has more than one {self._kind} {text!r}; evaluate its parts one at a time")
        if text not in self._indices:
            examples = ", ".join(list(self._indices)[:3])
            raise ValueError(f"the data set has no {self._kind} {text!r}; its first are {examples}")
        return self._indices[text]

    def require_distinct(self, path: Path) -> None:
        if self._repeated:
            raise DataError(
                f"{path}: not written, because the data set has more than one {self._kind} {min(self._repeated)!r}. "
                "Evaluate its parts one at a time."
            )


def split_by_image(rows: Sequence[Row], num_images: int) -> list[Detections]:
    table = np.array(rows, float).reshape(-1, len(Row._fields))
    images, labels = table[:, :2].T.astype(np.int32)
    boxes = table[:, 3:].astype(np.float32)
    scores = table[:, 2]  # left in float64: rounding would make ties that the file does not have
    return [Detections(boxes[own], scores[own], labels[own]) for own in group_indices(images, num_images)]


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise DataError(f"{path}: cannot be read: {error.strerror}.") from error


def write_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise DataError(f"{path}: cannot be written: {error.strerror}.") from error
