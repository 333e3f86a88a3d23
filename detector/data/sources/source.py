"""What a reader hands to the checks: labels as the files give them, in one form."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from detector.data.images import ImageFile
from detector.data.limits import MAX_BOXES
from detector.errors import DataError

Box = tuple[float, float, float, float]


@dataclass(slots=True)
class Entry:
    """One image's labels."""

    origin: Path | str  # what a message about these labels names
    file_name: str
    image: ImageFile | None = None
    image_id: int | str | None = None
    declared_size: tuple[float, float] | None = None  # (height, width); None if the format has none
    in_fractions: bool = False  # of the image's sides, rather than pixels
    names: list[str] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    ignore: list[bool] = field(default_factory=list)
    areas: list[float] = field(default_factory=list)  # NaN where the file gives none

    def add(self, name: str, box: Box, *, ignore: bool = False, area: float = float("nan")) -> None:
        if len(self.boxes) == MAX_BOXES:
            raise DataError(f"{self.origin}: over the limit of {MAX_BOXES:,} boxes an image. Cut the image into tiles.")
        self.names.append(name)
        self.boxes.append(box)
        self.ignore.append(ignore)
        self.areas.append(area)


@dataclass
class Source:
    entries: list[Entry] = field(default_factory=list)
    classes: dict[str, int | str] | None = None  # each name's id, in the format's own order, if it lists them
    notes: Counter[str] = field(default_factory=Counter)  # what was unusual but had one meaning


def class_name(text: str) -> str:
    """Neither the padding around a name nor the way its accents are encoded means anything."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff"))
