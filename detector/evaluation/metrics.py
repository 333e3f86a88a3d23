"""Every headline figure for a set of detections."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from detector.evaluation.coco import coco_metrics
from detector.evaluation.pooled import pool
from detector.evaluation.voc import voc_metrics

if TYPE_CHECKING:
    from detector.data import Dataset
    from detector.structures import Detections

Metrics = dict[str, dict[str, Any]]


def score(dataset: Dataset, detections: Sequence[Detections]) -> Metrics:
    """The `voc07`, `voc12` and `coco` figures, as fractions ready for JSON.

    `detections` holds one entry for each image, in the data set's order. A class or a size range without
    ground truth gets None, and stays out of the means.
    """
    pooled = pool(dataset, detections)
    return {**voc_metrics(pooled), "coco": coco_metrics(pooled)}
