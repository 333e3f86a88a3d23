"""COCO's twelve figures, through faster-coco-eval."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from detector.evaluation.average_precision import mean_of_known
from detector.evaluation.matching import COCO_MAX_DETECTIONS, beyond_coco_limit
from detector.evaluation.overlaps import area
from detector.evaluation.pooled import Pooled, place_in_group

if TYPE_CHECKING:
    from jaxtyping import Float, Int

logger = logging.getLogger(__name__)

# Where each figure lies in the library's arrays. Their axes, for one class, are IoU threshold (0.5 to 0.95),
# recall point (precision only), size (all, small, medium, large) and limit on detections (1, 10, 100).
_FIGURES = {
    "ap": ("precision", np.s_[..., 0, 2]),
    "ap50": ("precision", np.s_[0, ..., 0, 2]),
    "ap75": ("precision", np.s_[5, ..., 0, 2]),
    "ap_small": ("precision", np.s_[..., 1, 2]),
    "ap_medium": ("precision", np.s_[..., 2, 2]),
    "ap_large": ("precision", np.s_[..., 3, 2]),
    "ar1": ("recall", np.s_[..., 0, 0]),
    "ar10": ("recall", np.s_[..., 0, 1]),
    "ar100": ("recall", np.s_[..., 0, 2]),
    "ar_small": ("recall", np.s_[..., 1, 2]),
    "ar_medium": ("recall", np.s_[..., 2, 2]),
    "ar_large": ("recall", np.s_[..., 3, 2]),
}


def coco_metrics(pooled: Pooled) -> dict[str, Any]:
    beyond = beyond_coco_limit(pooled)
    _warn_if_limit_binds(pooled, pooled.detections.images[beyond])
    # The library visits every pair of image and class. Given one class at a time, with only the images that
    # concern it, its work follows the number of boxes instead.
    by_class = {
        name: _class_figures(pooled, objects, detections[~beyond[detections]])
        for name, objects, detections in zip(
            pooled.class_names, pooled.objects_by_class, pooled.detections_by_class, strict=True
        )
    }
    return {
        **{key: mean_of_known(figures[key] for figures in by_class.values()) for key in _FIGURES},
        "per_class": {name: figures["ap"] for name, figures in by_class.items()},
        "per_class_ap50": {name: figures["ap50"] for name, figures in by_class.items()},
    }


def _class_figures(
    pooled: Pooled, objects: Int[np.ndarray, " g"], detections: Int[np.ndarray, " d"]
) -> dict[str, float | None]:
    truth, found = pooled.objects, pooled.detections
    if truth.ignore[objects].all():
        return dict.fromkeys(_FIGURES)
    object_images = pooled.image_order[truth.images[objects]]
    detection_images = pooled.image_order[found.images[detections]]
    images = np.union1d(object_images, detection_images)
    boxes = found.boxes[detections]
    evaluator = COCOeval_faster(
        _index(images, truth.boxes[objects], image_id=object_images, area=truth.areas[objects],
               iscrowd=truth.ignore[objects].astype(int)),
        _index(images, boxes, image_id=detection_images, area=area(boxes), score=found.scores[detections]),
        iouType="bbox",
        print_function=logger.debug,
    )  # fmt: skip
    evaluator.evaluate()
    evaluator.accumulate()
    means = {key: float(evaluator.eval[array][place].mean()) for key, (array, place) in _FIGURES.items()}
    return {key: mean if mean >= 0 else None for key, mean in means.items()}  # -1 stands for "no ground truth"


def _index(images: Int[np.ndarray, " n"], boxes: Float[np.ndarray, "b 4"], **fields: np.ndarray) -> COCO:
    columns = {
        "id": np.arange(1, len(boxes) + 1),  # the library reads 0 as "unmatched"
        "category_id": np.ones(len(boxes), int),
        "bbox": np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]),
        **fields,
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return COCO(
        {
            "images": [{"id": image} for image in images.tolist()],
            "categories": [{"id": 1}],
            "annotations": [dict(zip(columns, row, strict=True)) for row in rows],
        }
    )


def _warn_if_limit_binds(pooled: Pooled, images_with_cut_detections: Int[np.ndarray, " _"]) -> None:
    truth = pooled.objects
    images, labels = truth.images[~truth.ignore], truth.labels[~truth.ignore]
    out_of_reach = place_in_group(images * len(pooled.class_names) + labels) >= COCO_MAX_DETECTIONS
    affected = np.union1d(images[out_of_reach], images_with_cut_detections)
    if len(affected):
        logger.warning(
            f"COCO's metric counts at most {COCO_MAX_DETECTIONS} detections of a class in an image. That binds in "
            f"{len(affected):,} of {pooled.num_images:,} images: {len(images_with_cut_detections):,} detections are "
            f"left out, and {out_of_reach.sum():,} objects are out of reach. The VOC metrics have no such limit."
        )
