"""Random changes to a training image and its boxes."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image, ImageEnhance

from detector.config import DataConfig
from detector.data.images import read_image
from detector.errors import DataError

_LEAST_VISIBLE = 0.3  # of an object's area; less than this after a crop is neither an object nor background


class Sample(NamedTuple):
    """An image with its objects, in its own pixels."""

    image: Image.Image
    boxes: Float[np.ndarray, "G 4"]
    labels: Int[np.ndarray, " G"]
    ignore: Bool[np.ndarray, " G"]


def augment(config: DataConfig, rng: np.random.Generator, sample: Sample) -> Sample:
    # Each change has its own stream, so that switching one on leaves the others' draws as they were.
    own, cropping, colors, flipping = rng.spawn(4)
    if config.augment:
        sample = _checked(config.augment(own, Sample._make(part.copy() for part in sample)))
    if config.crop < 1 and cropping.random() < 0.5:
        sample = crop(cropping, sample, config.crop)
    if config.color_jitter:
        sample = jitter_colors(colors, sample, config.color_jitter)
    return flip(sample) if config.flip and flipping.random() < 0.5 else sample


def _checked(returned: Any) -> Sample:
    """What the user's own augmentation returned. A wrong box would otherwise show much later, as a NaN."""
    try:
        image, boxes, labels, ignore = returned
        boxes = np.asarray(boxes, np.float32).reshape(-1, 4)
        labels, ignore = np.asarray(labels, np.int32).ravel(), np.asarray(ignore, bool).ravel()
    except (TypeError, ValueError) as error:
        raise DataError(f"data.augment must return a Sample of (image, boxes, labels, ignore): {error}.") from None
    if not len(boxes) == len(labels) == len(ignore):
        raise DataError(f"data.augment gave {len(boxes)} boxes, {len(labels)} labels and {len(ignore)} ignore flags.")
    if not (np.isfinite(boxes).all() and (boxes[:, 2:] >= boxes[:, :2]).all()):
        raise DataError("data.augment gave a box that is inverted or not finite. Boxes are (x0, y0, x1, y1).")
    kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)  # clipping can leave a box no area
    return Sample(read_image(image), boxes[kept], labels[kept], ignore[kept])


def flip(sample: Sample) -> Sample:
    boxes = sample.boxes.copy()
    boxes[:, [0, 2]] = sample.image.width - sample.boxes[:, [2, 0]]
    return sample._replace(image=sample.image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), boxes=boxes)


def crop(rng: np.random.Generator, sample: Sample, smallest: float) -> Sample:
    """A window of the image's own proportions, so that it still fills the image's canvas."""
    whole = np.array(sample.image.size)
    sides = np.maximum(np.rint(whole * rng.uniform(smallest, 1)), 1).astype(int)
    corner = rng.integers(whole - sides + 1)
    boxes = np.clip(sample.boxes - np.tile(corner, 2), 0, np.tile(sides, 2)).astype(np.float32)
    after, before = ((b[:, 2:] - b[:, :2]).prod(axis=1) for b in (boxes, sample.boxes))
    kept, ignore = after > 0, sample.ignore | (after < _LEAST_VISIBLE * before)
    window = np.append(corner, corner + sides).tolist()
    return Sample(sample.image.crop(window), boxes[kept], sample.labels[kept], ignore[kept])


def jitter_colors(rng: np.random.Generator, sample: Sample, strength: float) -> Sample:
    image = sample.image
    for enhance in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhance(image).enhance(rng.uniform(1 - strength, 1 + strength))
    return sample._replace(image=image)
