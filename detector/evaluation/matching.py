"""The two rules that decide whether a detection is right: the VOC devkit's and COCO's."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.evaluation.overlaps import Overlaps
from detector.evaluation.pooled import Pooled, place_in_group

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

MATCH_IOU = 0.5
COCO_MAX_DETECTIONS = 100  # of one class in one image
NO_OBJECT = -1


class Matches(NamedTuple):
    """A verdict for each detection: right, wrong, or ignored."""

    objects: Int[np.ndarray, " D"]  # the object that a right detection took, else NO_OBJECT
    ignored: Bool[np.ndarray, " D"]

    @property
    def right(self) -> Bool[np.ndarray, " D"]:
        return self.objects != NO_OBJECT

    @property
    def wrong(self) -> Bool[np.ndarray, " D"]:
        return ~self.right & ~self.ignored


def match_voc(pooled: Pooled) -> Matches:
    """A detection has one chance: the object of its class that it overlaps most, even a taken or difficult one."""
    pairs = same_class(pooled)
    best = pairs.where(pairs.iou >= MATCH_IOU).best()
    difficult = pooled.objects.ignore[best.objects]
    ignored = np.zeros(len(pooled.detections.scores), bool)
    ignored[best.detections[difficult]] = True
    return Matches(take_in_turn(best.where(~difficult), len(ignored)), ignored)


def match_coco(pooled: Pooled, iou_threshold: float = MATCH_IOU) -> Matches:
    """A detection takes the best object of its class that is still free. Failing that, a crowd may excuse it."""
    ignored = beyond_coco_limit(pooled)
    pairs = same_class(pooled)
    crowd = pooled.objects.ignore[pairs.objects]
    candidates = pairs.where(~crowd & (pairs.iou >= iou_threshold) & ~ignored[pairs.detections])
    # Reversed, because among equal overlaps COCO takes the last object.
    objects = take_in_turn(candidates.where(np.arange(len(candidates.iou))[::-1]), len(ignored))
    ignored[pairs.detections[crowd & (pairs.inside >= iou_threshold)]] = True
    return Matches(objects, ignored & (objects == NO_OBJECT))


def take_in_turn(candidates: Overlaps, num_detections: int) -> Int[np.ndarray, " D"]:
    """Best detection first, each takes its free candidate of highest IoU. Gives the object taken, or NO_OBJECT."""
    ordered = candidates.best_first()
    taker_of: dict[int, int] = {}
    last_taker = -1
    for detection, candidate in zip(ordered.detections.tolist(), ordered.objects.tolist(), strict=True):
        if detection != last_taker and candidate not in taker_of:
            taker_of[candidate] = last_taker = detection
    objects = np.full(num_detections, NO_OBJECT)
    objects[list(taker_of.values())] = list(taker_of)
    return objects


def same_class(pooled: Pooled) -> Overlaps:
    pairs = pooled.overlaps
    return pairs.where(pooled.detections.labels[pairs.detections] == pooled.objects.labels[pairs.objects])


def beyond_coco_limit(pooled: Pooled) -> Bool[np.ndarray, " D"]:
    found = pooled.detections
    return place_in_group(found.images * len(pooled.class_names) + found.labels) >= COCO_MAX_DETECTIONS
