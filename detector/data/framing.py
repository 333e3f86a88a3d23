"""How large an image becomes, and which canvas it lies on."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Num
from PIL import Image

from detector.config import Config

Size = tuple[int, int]


@dataclass(frozen=True)
class Framing:
    min_size: int
    max_size: int
    like_torchvision: bool = False

    @classmethod
    def of(cls, config: Config, scale: float = 1.0) -> "Framing":
        short, long = (round(side * scale) for side in (config.data.min_size, config.data.max_size))
        return cls(short, long, like_torchvision=config.model.habits == "torchvision")

    def resized(self, sizes: Int[Any, "*N 2"]) -> Int[Any, "*N 2"]:
        """Scaled by min(min_size / short side, max_size / long side). Takes NumPy or JAX arrays."""
        short, long = sizes.min(axis=-1, keepdims=True), sizes.max(axis=-1, keepdims=True)
        if self.like_torchvision:
            return (sizes * np.minimum(self.min_size / short, self.max_size / long)).astype(int).clip(1)
        # Rounded in whole numbers, so that an exported program finds the same size.
        by_short = (2 * sizes * self.min_size + short) // (2 * short)
        by_long = (2 * sizes * self.max_size + long) // (2 * long)
        return by_short.clip(1, by_long.clip(1))

    def round_up(self, sizes: Int[np.ndarray, "*N"]) -> Int[np.ndarray, "*N"]:
        step = 32 if self.like_torchvision else 8
        return np.maximum(-(-sizes // step) * step, 32)

    def canvases(self) -> list[Size]:
        """The canvases of inference, smallest first: close fits for square, 4:3 and 3:2 photos, and the limits."""
        low, high = self.min_size, self.max_size
        shapes = [(low, min(ceil(low * aspect), high)) for aspect in (1, 4 / 3, 1.505)]
        shapes += [(min(ceil(high / aspect), low), high) for aspect in (1, 4 / 3, 1.49)]
        both_ways = self.round_up(np.array(shapes + [shape[::-1] for shape in shapes]))
        return sorted({(int(h), int(w)) for h, w in both_ways}, key=lambda shape: (shape[0] * shape[1], shape))

    def canvas(self, size: Size) -> Size:
        """The canvas of one resized image in inference. It depends on no other image."""
        if self.like_torchvision:
            height, width = self.round_up(np.array(size)).tolist()
            return height, width
        return next(shape for shape in self.canvases() if shape[0] >= size[0] and shape[1] >= size[1])

    @property
    def pixel_type(self) -> type:
        """torchvision resizes in floating point, and rounding that to bytes would move its scores."""
        return np.float32 if self.like_torchvision else np.uint8

    def resize(self, image: Image.Image, size: Size) -> Num[np.ndarray, "H W 3"]:
        if self.like_torchvision:
            return resize_without_antialiasing(np.asarray(image, np.float32), size)
        # Width first, as an exported program does. Pillow's own order, and so its rounding, varies with its version.
        narrowed = image.resize((size[1], image.height), Image.Resampling.BILINEAR)
        return np.asarray(narrowed.resize(size[::-1], Image.Resampling.BILINEAR))


def resize_without_antialiasing(pixels: Float[Any, "h w 3"], size: Size) -> Float[Any, "H W 3"]:
    """Bilinear, from the two nearest pixels on each axis. Takes NumPy or JAX arrays."""
    for axis, new in enumerate(size):
        old = pixels.shape[axis]
        position = np.maximum((np.arange(new) + 0.5) * np.float32(old / new) - 0.5, 0).astype(np.float32)
        low = position.astype(int)
        share = (position - low).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        pixels = pixels.take(low, axis) * (1 - share) + pixels.take(np.minimum(low + 1, old - 1), axis) * share
    return pixels
