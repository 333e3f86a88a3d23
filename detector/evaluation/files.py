"""Detections on disk: a COCO results file, or a folder in the VOC devkit's format."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from detector.errors import DataError
from detector.evaluation.coco_results import read_coco, write_coco
from detector.evaluation.devkit_results import read_devkit, write_devkit

if TYPE_CHECKING:
    from detector.data import Dataset
    from detector.structures import Detections

__all__ = ["read_detections", "write_coco", "write_devkit"]

logger = logging.getLogger(__name__)


def read_detections(path: str | Path, dataset: Dataset) -> list[Detections]:
    """One `Detections` for each image of `dataset`, in its order."""
    path = Path(path)
    if not path.exists():
        raise DataError(f"{path}: no such file or folder of detections.")
    detections = read_devkit(path, dataset) if path.is_dir() else read_coco(path, dataset)
    # Real detectors write a few, when they clip a box that lies outside the image. Many mean a wrong box format.
    if inverted := sum(int((found.boxes[:, 2:] < found.boxes[:, :2]).any(axis=1).sum()) for found in detections):
        logger.warning(f"{path}: {inverted:,} of the boxes have a negative width or height, and count as wrong.")
    return detections
