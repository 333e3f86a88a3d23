"""The images with the most mistakes, drawn with their ground truth and with their detections."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from detector.errors import DataError
from detector.report.drawing import draw_boxes, draw_truth, thumbnail

if TYPE_CHECKING:
    from detector.data import Dataset, Example
    from detector.evaluation.confusion import Confusion
    from detector.structures import Detections

_COUNT = 12
_LONG_SIDE = 512


class WorstImage(NamedTuple):
    name: str
    wrong: int
    missed: int
    has_photo: bool
    truth: Image.Image
    detected: Image.Image


def worst_images(dataset: Dataset, detections: Sequence[Detections], confusion: Confusion) -> list[WorstImage]:
    mistakes = confusion.wrong_by_image + confusion.missed_by_image
    worst = np.argsort(-mistakes, kind="stable")[: min(_COUNT, np.count_nonzero(mistakes))]
    images = []
    for index in worst.tolist():
        example, found = dataset[index], detections[index]
        photo = _photo(example)
        canvas, scale = thumbnail(photo, example, _LONG_SIDE)
        truth = draw_truth(canvas, scale, example, dataset.class_names)
        detected = draw_boxes(
            canvas, scale * found.boxes, found.labels, dataset.class_names, found.scores, threshold=confusion.threshold
        )
        wrong, missed = int(confusion.wrong_by_image[index]), int(confusion.missed_by_image[index])
        images.append(WorstImage(example.name, wrong, missed, photo is not None, truth, detected))
    return images


def _photo(example: Example) -> Image.Image | None:
    try:
        return example.open_image()
    except DataError:  # a file of detections can be scored without the images
        return None
