"""Boxes and their labels, drawn on an image."""

import colorsys
import math
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, Shaped
from PIL import Image, ImageColor, ImageDraw, ImageFont

from detector.data.dataset import Example
from detector.data.images import read_image

Color = tuple[int, int, int]
_IGNORED_COLOR = (160, 160, 160)
_GOLDEN_TURN = 0.618034  # keeps the hues of any few neighbouring labels far apart


def class_color(label: int) -> Color:
    red, green, blue = colorsys.hsv_to_rgb((0.33 + label * _GOLDEN_TURN) % 1, 0.85 - 0.25 * (label // 8 % 2), 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_boxes(
    image: Image.Image | Shaped[np.ndarray, "H W ..."],
    boxes: Float[np.ndarray, "D 4"],
    labels: Int[np.ndarray, " D"],
    class_names: Sequence[str],
    scores: Float[np.ndarray, " D"] | None = None,
    *,
    threshold: float = 0.0,
    color: Color | str | None = None,
) -> Image.Image:
    """A copy of the image with the boxes that score at least `threshold`, in `color` or else their class's."""
    canvas = read_image(image)
    pen = ImageDraw.Draw(canvas)
    line_width = max(1, round(max(canvas.size) / 250))
    font = _font(max(10, round(max(canvas.size) / 36)))
    fixed = ImageColor.getrgb(color)[:3] if isinstance(color, str) else color
    # The best come last, and so lie on top.
    order = range(len(boxes)) if scores is None else [i for i in np.argsort(scores) if scores[i] >= threshold]
    for i in order:
        pen.rectangle(_corners(boxes[i]), outline=fixed or class_color(int(labels[i])), width=line_width)
    for i in order:
        text = class_names[labels[i]] + ("" if scores is None else f" {scores[i]:.2f}")
        _draw_tag(pen, text, _corners(boxes[i])[:2], fixed or class_color(int(labels[i])), font, canvas.width)
    return canvas


def thumbnail(photo: Image.Image | None, example: Example, long_side: int) -> tuple[Image.Image, float]:
    """The photo, or a blank, at a page's size; and its scale. Boxes drawn after resizing keep their text legible."""
    scale = long_side / max(example.width, example.height)
    size = math.ceil(scale * example.width), math.ceil(scale * example.height)
    return photo.resize(size) if photo else Image.new("RGB", size, "whitesmoke"), scale


def draw_truth(image: Image.Image, scale: float, example: Example, class_names: Sequence[str]) -> Image.Image:
    """Difficult and crowd objects are grey."""
    for chosen, color in ((example.ignore, _IGNORED_COLOR), (~example.ignore, None)):
        image = draw_boxes(image, scale * example.boxes[chosen], example.labels[chosen], class_names, color=color)
    return image


def _corners(box: Float[np.ndarray, "4"]) -> tuple[int, int, int, int]:
    """Pillow's corners are inclusive."""
    x0, y0, x1, y1 = (round(float(value)) for value in box)
    return x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)


def _draw_tag(
    pen: ImageDraw.ImageDraw,
    text: str,
    corner: tuple[int, int],
    color: Color,
    font: ImageFont.FreeTypeFont,
    image_width: int,
) -> None:
    """Above the box's corner, or inside it where the image ends."""
    text = " ".join(text.split())
    width, height = font.getlength(text) + 4, sum(font.getmetrics())
    x = max(0, min(corner[0], image_width - width))
    y = corner[1] - height if corner[1] >= height else max(0, corner[1])
    pen.rectangle((x, y, x + width, y + height), fill=color)
    is_light = np.dot(color, (0.299, 0.587, 0.114)) > 130
    pen.text((x + 2, y), text, fill="black" if is_light else "white", font=font)


@lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """matplotlib's DejaVu Sans, as Pillow's own font lacks accents, Greek and Cyrillic. Found without importing it."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
