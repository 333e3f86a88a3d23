import jax
import numpy as np
import pytest
from PIL import Image

from detector.data.framing import Framing
from detector.inference.resizing import resize_like_pillow


@pytest.mark.parametrize(
    ("old", "new"), [((375, 500), (450, 600)), ((3000, 701), (600, 140)), ((64, 48), (64, 48)), ((1, 2), (300, 600))]
)
def test_it_gives_the_bytes_that_predict_sees(old, new):
    pixels = np.random.default_rng(0).integers(0, 256, (*old, 3), np.uint8)
    canvas = jax.jit(resize_like_pillow, static_argnums=2)(pixels, np.array(new), (new[0] + 5, new[1] + 3))
    expected = Framing(600, 600).resize(Image.fromarray(pixels), new)
    np.testing.assert_array_equal(np.asarray(canvas)[: new[0], : new[1]], expected)
