"""How many objects the proposals reach, which bounds what the second stage can find."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from detector.errors import DataError
from detector.evaluation.overlaps import find_overlaps
from detector.evaluation.pooled import Pooled, group_indices

if TYPE_CHECKING:
    from jaxtyping import Float, Int

_COUNTS = (1, 2, 5, 10, 20, 50, 100, 200, 300, 500, 1000, 2000, 5000)
_IOUS = np.arange(50, 100, 5) / 100


class ProposalRecall(NamedTuple):
    """`recall[i, j]` is the share of objects that one of their image's first `counts[i]` proposals overlaps by
    `ious[j]` or more. The last count takes in every proposal."""

    counts: Int[np.ndarray, " counts"]
    ious: Float[np.ndarray, " ious"]
    recall: Float[np.ndarray, "counts ious"]


def proposal_recall(pooled: Pooled, proposals: Sequence[Float[np.ndarray, "_ 4"]]) -> ProposalRecall | None:
    """`proposals` holds each image's boxes, best first. Gives None if there is no object to find."""
    if len(proposals) != pooled.num_images:
        raise DataError(f"The data set has {pooled.num_images} images, but proposals were given for {len(proposals)}.")
    truth = pooled.objects
    if truth.ignore.all():
        return None
    most = max(1, *map(len, proposals))
    counts = np.array([*(count for count in _COUNTS if count < most), most])
    best_iou = np.zeros((len(counts), len(truth.labels)))
    # An image at a time: proposals crowd around objects, so a whole set's pairs would fill the memory.
    for boxes, objects in zip(proposals, group_indices(truth.images, pooled.num_images), strict=True):
        pairs = find_overlaps(np.asarray(boxes, float).reshape(-1, 4), truth.boxes, [(np.arange(len(boxes)), objects)])
        first_count = np.searchsorted(counts, pairs.detections, side="right")
        np.maximum.at(best_iou, (first_count, pairs.objects), pairs.iou)
    best_iou = np.maximum.accumulate(best_iou)[:, ~truth.ignore]
    return ProposalRecall(counts, _IOUS, (best_iou[..., None] >= _IOUS).mean(axis=1))
