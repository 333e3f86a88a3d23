"""mAP on resampled evaluation sets.

Whether a detection is right depends on its own image alone. So matching happens once, and a resample is only a
weight for each image: the number of times it was drawn. S counts the resamples, and N the images.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from detector.errors import ConfigError
from detector.evaluation.average_precision import Rule, coco_ap, voc07_ap, voc12_ap
from detector.evaluation.matching import match_coco, match_voc
from detector.evaluation.pooled import Pooled

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

MetricName = Literal["voc07", "voc12", "coco", "coco50"]


class Metric(NamedTuple):
    title: str
    rule: Rule
    coco_ious: tuple[float, ...] = ()  # empty for VOC's matching


METRICS: dict[MetricName, Metric] = {
    "voc07": Metric("VOC07 mAP", voc07_ap),
    "voc12": Metric("VOC12 mAP", voc12_ap),
    "coco": Metric("COCO AP", coco_ap, tuple(np.linspace(0.5, 0.95, 10))),
    "coco50": Metric("COCO AP50", coco_ap, (0.5,)),
}


class Verdicts(NamedTuple):
    """One class at one IoU threshold: its detections, best first and without the ignored ones, and its objects."""

    right: Bool[np.ndarray, " d"]
    detection_images: Int[np.ndarray, " d"]
    object_images: Int[np.ndarray, " g"]


def find_metric(name: MetricName) -> Metric:
    if name not in METRICS:
        raise ConfigError(f"There is no metric {name!r}. Choose one of {', '.join(METRICS)}.")
    return METRICS[name]


def judge(pooled: Pooled, metric: Metric) -> Iterator[Verdicts]:
    """The verdicts whose APs `metric` averages."""
    truth, found = pooled.objects, pooled.detections
    for matches in [match_coco(pooled, iou) for iou in metric.coco_ious] or [match_voc(pooled)]:
        right = matches.right
        for detections, objects in zip(pooled.detections_by_class, pooled.objects_by_class, strict=True):
            judged, wanted = detections[~matches.ignored[detections]], objects[~truth.ignore[objects]]
            if len(wanted):
                yield Verdicts(right[judged], found.images[judged], truth.images[wanted])


def draw_weights(num_images: int, resamples: int, rng: np.random.Generator) -> Float[np.ndarray, "N S"]:
    """The first column is the evaluation set itself, and `resamples` more follow."""
    weights = np.ones((num_images, 1 + resamples), np.float32)  # whole numbers, so float32 adds them exactly
    for column in weights.T[1:]:
        column[:] = np.bincount(rng.integers(num_images, size=num_images), minlength=num_images)
    return weights


def weighted_map(
    verdicts: Iterable[Verdicts], rule: Rule, weights: Float[np.ndarray, "N S"]
) -> Float[np.ndarray, " S"]:
    """The mean AP for each column of weights, over the classes that it has objects of. NaN where it has none."""
    ap_sum, classes = np.zeros((2, weights.shape[1]))
    for right, detection_images, object_images in verdicts:
        total = weights[object_images].sum(axis=0, dtype=float)
        found = np.cumsum(weights[detection_images[right]], axis=0, dtype=float)
        # Only the weight of each stretch that ends in a right detection matters, and one sparse product gives them all.
        ends = np.append(0, np.flatnonzero(right) + 1)
        stretches = csr_array(
            (np.ones(ends[-1], weights.dtype), detection_images[: ends[-1]], ends), shape=(len(found), len(weights))
        )
        made = np.cumsum(stretches @ weights, axis=0, dtype=float)
        ap_sum += rule(found.T, made.T, np.maximum(total, 1))
        classes += total > 0
    return ap_sum / np.where(classes > 0, classes, np.nan)
