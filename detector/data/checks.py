"""The one check for all formats. What has one meaning is mended and counted; the rest is a fault."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import NoReturn

import numpy as np
from jaxtyping import Bool, Float

from detector.data.dataset import Dataset, Example
from detector.data.faults import Faults
from detector.data.images import Header, decode, read_header
from detector.data.sources.source import Entry, Source
from detector.errors import DataError

_ROUNDING = 0.05  # pixels of overhang that come from a file's decimals, and are not worth a mention
_MODES = {"1": "grey", "L": "grey", "LA": "grey", "P": "palette", "RGBA": "RGBA", "CMYK": "CMYK"}


def check(source: Source, faults: Faults, *, need_images: bool) -> Dataset:
    """Counts what it mends in `source.notes`, and raises DataError if it or the reader found faults."""
    headed: list[tuple[Entry, Header | None]] = []
    for entry in source.entries:
        with faults.gathered():
            headed.append((entry, _header(entry) if need_images or entry.in_fractions else None))
    # One tool labelled the set, so the images whose size shows that it ignored EXIF speak for those that cannot.
    tool_ignores_exif = {_labelled_as_stored(entry, header) for entry, header in headed} - {None} == {True}

    names = list(source.classes or sorted({name for entry in source.entries for name in entry.names}))
    labels = {name: label for label, name in enumerate(names)}
    examples = []
    for entry, header in headed:
        with faults.gathered():
            if header:
                header = _as_labelled(entry, header, tool_ignores_exif, source.notes)
            example = _example(entry, header, labels)
            examples.append(_fitted(example, entry, source.notes) if need_images else example)
    faults.refuse_if_any()
    _refuse_fractions(source.entries)
    source.notes["images without objects"] += sum(not len(example.boxes) for example in examples)
    return Dataset(examples, names, list((source.classes or {}).values()))


def _header(entry: Entry) -> Header:
    if entry.image is None:
        raise DataError(f"{entry.origin}: its image {entry.file_name} is missing. Put it beside its labels.")
    return read_header(entry.image)


def _labelled_as_stored(entry: Entry, header: Header | None) -> bool | None:
    """Whether the labelling tool ignored the EXIF orientation. None if the declared size cannot tell."""
    if header is None or header.size == header.upright_size:
        return None
    return {header.size: True, header.upright_size: False}.get(entry.declared_size)  # type: ignore[arg-type]


def _as_labelled(entry: Entry, header: Header, tool_ignores_exif: bool, notes: Counter[str]) -> Header:
    """The header, with the orientation in which the image was labelled."""
    if header.orientation != 1:
        if tool_ignores_exif or _labelled_as_stored(entry, header):
            header = header._replace(orientation=1)
            notes["images labelled as stored, against their EXIF orientation"] += 1
        else:
            notes["images turned upright by their EXIF orientation"] += 1
    if header.mode != "RGB":
        notes[f"{_MODES.get(header.mode, '16-bit or other')} images, read as 8-bit RGB"] += 1
    if entry.declared_size and not all(entry.declared_size):
        notes["labels that declare a size of 0 or none, given their image's"] += 1
    elif entry.declared_size and entry.declared_size != header.upright_size:
        (labelled_height, labelled_width), (height, width) = entry.declared_size, header.upright_size
        raise DataError(
            f"{entry.origin}: the labels are for an image of {labelled_width:g}×{labelled_height:g}, but "
            f"{entry.file_name} is {width}×{height}, and whether it was scaled, cropped or turned is unknown. "
            "Use the image that was labelled, or correct the size and the boxes."
        )
    return header


def _example(entry: Entry, header: Header | None, labels: dict[str, int]) -> Example:
    """The entry in arrays, with its boxes as written."""
    boxes = np.array(entry.boxes, np.float64).reshape(-1, 4)
    _refuse_boxes(entry, ~(np.abs(boxes) < 1e9), "has a coordinate that is not a usable number. Correct or remove it")
    _refuse_boxes(
        entry,
        boxes[:, 2:] < boxes[:, :2],
        "ends before it starts: its corners are swapped, or a size stands in place of a corner. Correct it",
    )
    height, width = header.upright_size if header else _size_without_image(entry, boxes)
    if entry.in_fractions:
        boxes = np.round(boxes * (width, height, width, height), 2)  # whole pixels come back whole
    areas = np.array(entry.areas)
    name = PurePosixPath(entry.file_name).stem
    return Example(
        name=name,
        image_id=name if entry.image_id is None else entry.image_id,
        file_name=entry.file_name,
        height=height,
        width=width,
        boxes=boxes.astype(np.float32),
        labels=np.array([labels[name] for name in entry.names], np.int32),
        ignore=np.array(entry.ignore, bool),
        areas=np.where(np.isnan(areas), _areas(boxes), areas).astype(np.float32),
        open_image=partial(decode, entry.image, header.orientation) if header and entry.image else _no_image,
        signature=header.signature if header else 0,
    )


def _fitted(example: Example, entry: Entry, notes: Counter[str]) -> Example:
    """With boxes clipped to the image, and without those that have no area."""
    boxes = example.boxes
    corner = np.array([example.width, example.height] * 2, np.float32)
    clipped = np.minimum(np.maximum(boxes, 0), corner)
    kept = _areas(clipped) > 0
    if kept.all() and (clipped == boxes).all():
        return example
    _refuse_boxes(
        entry,
        (boxes[:, :2] > corner[:2]) | (boxes[:, 2:] < 0),
        f"lies wholly outside the {example.width}×{example.height} image. "
        "Check that the labels belong to this image, or remove the box",
    )
    overhangs = (np.abs(clipped - boxes) > _ROUNDING).any(axis=1)
    notes["boxes over the image's edge, clipped"] += int((overhangs & kept).sum())
    notes["boxes without area, dropped"] += int((~kept).sum())
    return replace(
        example,
        boxes=clipped[kept],
        labels=example.labels[kept],
        ignore=example.ignore[kept],
        areas=np.where(np.isnan(entry.areas), _areas(clipped), example.areas)[kept],
        written=example,
    )


def _areas(boxes: Float[np.ndarray, "G 4"]) -> Float[np.ndarray, " G"]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _refuse_boxes(entry: Entry, wrong: Bool[np.ndarray, "G coordinates"], complaint: str) -> None:
    if wrong.any():
        index = int(wrong.any(axis=1).argmax())
        raise DataError(f"{entry.origin}: box {index + 1} ({entry.names[index]!r}) {complaint}.")


def _refuse_fractions(entries: Sequence[Entry]) -> None:
    labelled = [entry for entry in entries if entry.boxes and not entry.in_fractions]
    if labelled and all(max(box) <= 1.01 for entry in labelled for box in entry.boxes):
        raise DataError(
            f"{labelled[0].origin}: every box of the set lies within the first pixel, so the coordinates seem to be "
            "fractions. This format takes pixels: multiply them by each image's width and height."
        )


def _size_without_image(entry: Entry, boxes: Float[np.ndarray, "G 4"]) -> tuple[int, int]:
    """The declared size, or failing that the smallest that holds the boxes."""
    if entry.declared_size and all(1 <= side < 1e9 for side in entry.declared_size):
        height, width = entry.declared_size
    else:
        width, height = np.ceil(boxes[:, 2:].max(axis=0, initial=1))
    return int(height), int(width)


def _no_image() -> NoReturn:
    raise DataError("This data set was loaded without its images. Load it with need_images=True.")
