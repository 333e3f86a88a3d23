from functools import partial

import jax
import numpy as np
import pytest
from PIL import Image

from detector.data.framing import Framing
from detector.inference.resizing import resize_like_pillow


@pytest.mark.parametrize(
    ("old", "new"), [((375, 500), (450, 600)), ((3000, 701), (600, 140)), ((64, 48), (64, 48)), ((1, 2), (300, 600))]
)
def test_it_gives_the_bytes_that_training_sees(old, new):
    pixels = np.random.default_rng(0).integers(0, 256, (*old, 3), np.uint8)
    resize = jax.jit(partial(resize_like_pillow, canvas=(new[0] + 5, new[1] + 3), shrinks=True))
    canvas = resize(pixels, np.array(old), np.array(new))
    expected = Framing(600, 600).resize(Image.fromarray(pixels), new)
    np.testing.assert_array_equal(np.asarray(canvas)[: new[0], : new[1]], expected)


def test_any_corner_of_a_canvas_is_enlarged_to_those_bytes():
    rng, enlarge = np.random.default_rng(0), jax.jit(partial(resize_like_pillow, canvas=(96, 136), shrinks=False))
    for trial in range(200):
        canvas, new = rng.integers(0, 256, (96, 136, 3), np.uint8), rng.integers(1, (97, 137))
        old = rng.integers(1, new + 1) if trial % 10 else new
        expected = Framing(96, 136).resize(Image.fromarray(canvas[: old[0], : old[1]]), tuple(new))
        np.testing.assert_array_equal(np.asarray(enlarge(canvas, old, new))[: new[0], : new[1]], expected)


@pytest.mark.parametrize("limits", [(600, 1000), (600, 600), (300, 500), (48, 64), (33, 1333)])
def test_a_resized_image_keeps_its_size(limits):
    framing, sizes = Framing(*limits), np.exp(np.random.default_rng(0).uniform(0, 9, (100_000, 2))).astype(int)
    np.testing.assert_array_equal(framing.resized(framing.resized(sizes)), framing.resized(sizes))
