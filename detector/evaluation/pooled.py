"""A whole data set's ground truth and detections as flat arrays, which is how every metric reads them.

Here G and D count the boxes of all N images, and P the pairs of them that overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.errors import DataError
from detector.evaluation.overlaps import Overlaps, find_overlaps

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

    from detector.data import Dataset
    from detector.structures import Detections


class Objects(NamedTuple):
    """The ground truth, in the data set's order."""

    boxes: Float[np.ndarray, "G 4"]
    labels: Int[np.ndarray, " G"]
    images: Int[np.ndarray, " G"]
    ignore: Bool[np.ndarray, " G"]
    areas: Float[np.ndarray, " G"]


class RankedDetections(NamedTuple):
    """The detections, best first, so that an index is also a rank."""

    boxes: Float[np.ndarray, "D 4"]
    labels: Int[np.ndarray, " D"]
    images: Int[np.ndarray, " D"]
    scores: Float[np.ndarray, " D"]


@dataclass(frozen=True)
class Pooled:
    class_names: tuple[str, ...]
    image_order: Int[np.ndarray, " N"]  # each image's place when scores are equal
    objects: Objects
    detections: RankedDetections

    @property
    def num_images(self) -> int:
        return len(self.image_order)

    @cached_property
    def object_counts(self) -> Int[np.ndarray, " K"]:
        """How many objects of each class a detector has to find."""
        return np.bincount(self.objects.labels[~self.objects.ignore], minlength=len(self.class_names))

    @cached_property
    def detections_by_class(self) -> list[Int[np.ndarray, " _"]]:
        return group_indices(self.detections.labels, len(self.class_names))

    @cached_property
    def objects_by_class(self) -> list[Int[np.ndarray, " _"]]:
        return group_indices(self.objects.labels, len(self.class_names))

    @cached_property
    def overlaps(self) -> Overlaps:
        by_image = zip(
            group_indices(self.detections.images, self.num_images),
            group_indices(self.objects.images, self.num_images),
            strict=True,
        )
        return find_overlaps(self.detections.boxes, self.objects.boxes, by_image)


def pool(dataset: Dataset, detections: Sequence[Detections]) -> Pooled:
    """Joins the images' boxes, given one `Detections` for each image of `dataset`."""
    if len(detections) != len(dataset):
        raise DataError(f"The data set has {len(dataset)} images, but detections were given for {len(detections)}.")
    examples = list(dataset.as_written())  # training clips and drops boxes, but other tools score the files' own
    objects = Objects(
        boxes=_join([e.boxes for e in examples], float).reshape(-1, 4),
        labels=_join([e.labels for e in examples], int),
        images=np.repeat(np.arange(len(examples)), [len(e.labels) for e in examples]),
        ignore=_join([e.ignore for e in examples], bool),
        areas=_join([e.areas for e in examples], float),
    )
    found = RankedDetections(
        boxes=_join([d.boxes for d in detections], float).reshape(-1, 4),
        labels=_join([d.labels for d in detections], int),
        images=np.repeat(np.arange(len(examples)), [len(d.labels) for d in detections]),
        scores=_join([d.scores for d in detections], float),
    )
    for faulty, fault in (
        (~np.isfinite(found.boxes).all(axis=1) | ~np.isfinite(found.scores), "a box or score that is not finite"),
        ((found.labels < 0) | (found.labels >= len(dataset.class_names)), "a label outside the data set's classes"),
    ):
        if faulty.any():
            raise DataError(f"A detection in image {examples[found.images[faulty][0]].name!r} has {fault}.")

    # The COCO API visits images by rising id, and the VOC devkit in the order of their list.
    ids = [e.image_id for e in examples]
    image_order = np.arange(len(ids))
    if all(isinstance(image_id, int) for image_id in ids):
        image_order = np.argsort(np.argsort(np.array(ids), kind="stable"))
    ranking = np.lexsort((image_order[found.images], -found.scores))
    ranked = RankedDetections(*(column[ranking] for column in found))
    return Pooled(tuple(dataset.class_names), image_order, objects, ranked)


def group_indices(groups: Int[np.ndarray, " n"], count: int) -> list[Int[np.ndarray, " _"]]:
    """For each of `count` groups, the rising indices of its members."""
    ends = np.cumsum(np.bincount(groups, minlength=count))
    return np.split(np.argsort(groups, kind="stable"), ends)[:count]


def place_in_group(groups: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """How many earlier elements belong to the same group."""
    order = np.argsort(groups, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return places


def _join(arrays: Sequence[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.empty(0), *map(np.ravel, arrays)]).astype(dtype)
