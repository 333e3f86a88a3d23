"""What each object was taken for, at one score threshold."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.evaluation.matching import MATCH_IOU, NO_OBJECT, Matches, take_in_turn
from detector.evaluation.pooled import Pooled

if TYPE_CHECKING:
    from jaxtyping import Int


class Confusion(NamedTuple):
    threshold: float
    # Rows are true classes and columns detected ones. The last row is "no object", the last column "missed".
    counts: Int[np.ndarray, "K+1 K+1"]
    wrong_by_image: Int[np.ndarray, " N"]  # detections that are not right
    missed_by_image: Int[np.ndarray, " N"]  # objects without a right detection


def confuse(pooled: Pooled, matches: Matches, threshold: float) -> Confusion:
    """Right detections keep their objects. Wrong ones then take what is left of the other classes."""
    truth, found, pairs = pooled.objects, pooled.detections, pooled.overlaps
    kept = (found.scores >= threshold) & ~matches.ignored
    wrong = kept & matches.wrong
    missed = ~truth.ignore
    missed[matches.objects[kept & matches.right]] = False

    other_class = found.labels[pairs.detections] != truth.labels[pairs.objects]
    candidates = pairs.where(wrong[pairs.detections] & missed[pairs.objects] & other_class & (pairs.iou >= MATCH_IOU))
    objects = np.where(matches.right, matches.objects, take_in_turn(candidates, len(kept)))[kept]
    untouched = np.setdiff1d(np.flatnonzero(missed), objects)

    nothing = len(pooled.class_names)
    true_labels = np.full(len(objects), nothing)
    true_labels[objects != NO_OBJECT] = truth.labels[objects[objects != NO_OBJECT]]
    counts = np.zeros((nothing + 1, nothing + 1), int)
    np.add.at(counts, (true_labels, found.labels[kept]), 1)
    np.add.at(counts, (truth.labels[untouched], nothing), 1)
    return Confusion(
        threshold,
        counts,
        wrong_by_image=np.bincount(found.images[wrong], minlength=pooled.num_images),
        missed_by_image=np.bincount(truth.images[missed], minlength=pooled.num_images),
    )
