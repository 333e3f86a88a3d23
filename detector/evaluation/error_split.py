"""Six kinds of error, each with the AP50 it costs, after TIDE (Bolya, Foley, Hays and Hoffman, 2020)."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.evaluation.average_precision import class_ap, coco_ap, mean_of_known
from detector.evaluation.matching import MATCH_IOU, NO_OBJECT, Matches, match_coco
from detector.evaluation.pooled import Pooled, group_indices

if TYPE_CHECKING:
    from jaxtyping import Bool, Int

_BACKGROUND_IOU = 0.1

MEANINGS = {
    "class": "a good box on an object of another class",
    "place": "the right class, with an IoU of 0.1 to 0.5",
    "both": "a poor box on an object of another class",
    "duplicate": "a good box on an object that a higher score took",
    "background": "an IoU of at most 0.1 with every object",
    "missed": "an object that is not found, and has no class or place error",
}


class ErrorCost(NamedTuple):
    number: int
    cost: float  # how much COCO's AP50 rises when errors of this kind alone are mended


def split_errors(pooled: Pooled) -> dict[str, ErrorCost]:
    """An entry for each key of `MEANINGS`."""
    truth, found = pooled.objects, pooled.detections
    matches = match_coco(pooled)
    kinds, targets = _diagnose(pooled, matches)
    unfound = np.setdiff1d(np.flatnonzero(~truth.ignore), matches.objects)
    missed = np.setdiff1d(unfound, targets)
    # An unfound object can be credited once: to the best detection that nearly found it.
    near_misses = np.flatnonzero(np.isin(targets, unfound))
    credited = near_misses[np.unique(targets[near_misses], return_index=True)[1]]

    counted, totals = ~matches.ignored, pooled.object_counts
    before = _ap50(found.labels, matches.right, counted, totals)
    costs = {}
    for kind, is_kind in kinds.items():
        mended = credited[is_kind[credited]]
        labels, right = found.labels.copy(), matches.right
        labels[mended], right[mended] = truth.labels[targets[mended]], True
        after = _ap50(labels, right, counted & (right | ~is_kind), totals)
        costs[kind] = ErrorCost(int(is_kind.sum()), after - before)
    findable = totals - np.bincount(truth.labels[missed], minlength=len(totals))
    costs["missed"] = ErrorCost(len(missed), _ap50(found.labels, matches.right, counted, findable) - before)
    return {kind: costs[kind] for kind in MEANINGS}


def _diagnose(pooled: Pooled, matches: Matches) -> tuple[dict[str, Bool[np.ndarray, " D"]], Int[np.ndarray, " D"]]:
    """Which wrong detections are of each kind, and the object that each class or place error was aimed at."""
    truth, found = pooled.objects, pooled.detections
    pairs = pooled.overlaps.where(matches.wrong[pooled.overlaps.detections] & ~truth.ignore[pooled.overlaps.objects])
    same = found.labels[pairs.detections] == truth.labels[pairs.objects]
    iou, nearest = np.zeros((2, len(found.labels))), np.full((2, len(found.labels)), NO_OBJECT)
    for row, best in enumerate([pairs.where(same).best(), pairs.where(~same).best()]):
        iou[row, best.detections], nearest[row, best.detections] = best.iou, best.objects
    own_iou, other_iou = iou

    tests = {  # the first that holds decides
        "place": (own_iou >= _BACKGROUND_IOU) & (own_iou < MATCH_IOU),
        "class": other_iou >= MATCH_IOU,
        "duplicate": own_iou >= MATCH_IOU,
        "background": other_iou <= _BACKGROUND_IOU,
        "both": matches.wrong,
    }
    first = np.argmax(list(tests.values()), axis=0)
    kinds = {kind: matches.wrong & (first == index) for index, kind in enumerate(tests)}
    return kinds, np.select([kinds["place"], kinds["class"]], list(nearest), NO_OBJECT)


def _ap50(
    labels: Int[np.ndarray, " D"],
    right: Bool[np.ndarray, " D"],
    counted: Bool[np.ndarray, " D"],
    totals: Int[np.ndarray, " K"],
) -> float:
    verdicts, by_class = right[counted], group_indices(labels[counted], len(totals))
    mean = mean_of_known(class_ap(coco_ap, verdicts[own], total) for own, total in zip(by_class, totals, strict=True))
    return 1.0 if mean is None else mean  # with nothing left to find, nothing is lost
