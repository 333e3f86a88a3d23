"""Random changes to a training image and its boxes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image, ImageEnhance

from detector.config import DataConfig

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
        sample = config.augment(own, Sample(*(part.copy() for part in sample)))  # type: ignore[arg-type]
    if config.crop < 1 and cropping.random() < 0.5:
        sample = crop(cropping, sample, config.crop)
    if config.color_jitter:
        sample = jitter_colors(colors, sample, config.color_jitter)
    return flip(sample) if config.flip and flipping.random() < 0.5 else sample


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
    return Sample(sample.image.crop((*corner, *(corner + sides))), boxes[kept], sample.labels[kept], ignore[kept])


def jitter_colors(rng: np.random.Generator, sample: Sample, strength: float) -> Sample:
    image = sample.image
    for enhance in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhance(image).enhance(rng.uniform(1 - strength, 1 + strength))
    return sample._replace(image=image)
