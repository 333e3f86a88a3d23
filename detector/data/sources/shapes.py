"""`shapes:*`: generated images of circles, squares and triangles, for the demo and the tests."""

import colorsys
import random
import re
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from detector.data.dataset import Dataset, Example
from detector.errors import DataError

_CLASS_NAMES = ("circle", "square", "triangle")
_SHARE_OF_BOX = (0.78, 1.0, 0.5)  # that each class's shape fills
_SETS = {"train": 2000, "val": 200, "test": 200}
_MOST_IMAGES = 100_000
_SIDE = 128
_SMALLEST, _LARGEST = 16, 64
_MOST_OBJECTS = 6
_MOST_HIDDEN = 0.45


class _Shape(NamedTuple):
    label: int
    box: tuple[int, int, int, int]


def generate_shapes(split: str) -> Dataset:
    """`shapes:train`, `shapes:val` or `shapes:test`; with `:N` after it, the first N images."""
    parsed = re.fullmatch(r"shapes:(train|val|test)(?::([1-9][0-9]{0,5}))?", split)
    if not parsed or int(parsed[2] or 0) > _MOST_IMAGES:
        raise DataError(
            f"{split}: the generated sets are shapes:train, shapes:val and shapes:test. "
            f"shapes:train:N gives the first N images, from 1 to {_MOST_IMAGES:,}."
        )
    name, count = parsed[1], int(parsed[2] or _SETS[parsed[1]])
    first_seed = list(_SETS).index(name) * _MOST_IMAGES
    return Dataset((_example(f"{name}_{index:05d}", first_seed + index) for index in range(count)), _CLASS_NAMES)


def _example(name: str, seed: int) -> Example:
    shapes = _arrange(random.Random(seed))
    boxes = np.array([shape.box for shape in shapes], np.float32)
    return Example(
        name=name,
        image_id=name,
        file_name=f"{name}.png",
        height=_SIDE,
        width=_SIDE,
        boxes=boxes,
        labels=np.array([shape.label for shape in shapes], np.int32),
        ignore=np.zeros(len(shapes), bool),
        areas=(boxes[:, 2:] - boxes[:, :2]).prod(axis=1),
        open_image=partial(_paint, shapes, seed),
        signature=seed,
    )


def _arrange(draw: random.Random) -> list[_Shape]:
    """Shapes from back to front. One that finds no place where it leaves the others mostly visible is given up."""
    shapes: list[_Shape] = []
    for _ in range(draw.randint(1, _MOST_OBJECTS)):
        label = draw.randrange(len(_CLASS_NAMES))
        side = round(_SMALLEST * (_LARGEST / _SMALLEST) ** draw.random())
        for _ in range(10):
            x, y = draw.randint(0, _SIDE - side), draw.randint(0, _SIDE - side)
            trial = [*shapes, _Shape(label, (x, y, x + side, y + side))]
            if all(_hidden_share(shape, trial[i + 1 :]) <= _MOST_HIDDEN for i, shape in enumerate(shapes)):
                shapes = trial
                break
    return shapes


def _hidden_share(shape: _Shape, in_front: list[_Shape]) -> float:
    """An upper bound, from the boxes."""
    x0, y0, x1, y1 = shape.box
    covered = sum(
        max(0, min(x1, right) - max(x0, left)) * max(0, min(y1, bottom) - max(y0, top))
        for _, (left, top, right, bottom) in in_front
    )
    return covered / (_SHARE_OF_BOX[shape.label] * (x1 - x0) * (y1 - y0))


def _paint(shapes: list[_Shape], seed: int) -> Image.Image:
    generator = np.random.default_rng(seed)
    corners = generator.integers(20, 100, (2, 2, 3), np.uint8)
    image = Image.fromarray(corners).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(image)
    first_hue = generator.random()
    # Evenly spread hues, so that two shapes that overlap never share a colour.
    for (label, (x0, y0, x1, y1)), step in zip(shapes, generator.permutation(_MOST_OBJECTS), strict=False):
        rgb = colorsys.hsv_to_rgb((first_hue + step / _MOST_OBJECTS) % 1, *generator.uniform((0.4, 0.7), (1, 0.95)))
        colour = tuple(round(255 * channel) for channel in rgb)
        x1, y1 = x1 - 1, y1 - 1  # Pillow's corners are inclusive
        if _CLASS_NAMES[label] == "circle":
            pen.ellipse((x0, y0, x1, y1), colour)
        elif _CLASS_NAMES[label] == "square":
            pen.rectangle((x0, y0, x1, y1), colour)
        else:
            pen.polygon([(x0, y1), (x1, y1), ((x0 + x1) // 2, y0)], colour)
    noise = generator.integers(0, 13, (_SIDE, _SIDE, 3), np.uint8)  # the brightest colour leaves room for it
    return Image.fromarray(np.asarray(image) + noise)
