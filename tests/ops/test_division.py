import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from detector import ops
from detector.ops.division import corrected, divide
from tests.ops import oracles


@pytest.mark.parametrize("units", [-2, -1, 0, 1, 2])
def test_a_quotient_as_wrong_as_a_gpus_is_put_right(rng, units):
    dividend, divisor = np.exp(rng.uniform(0, 14, (2, 200_000))).round().astype(np.float32)
    wrong = ((dividend / divisor).view(np.int32) + units).view(np.float32)
    assert_array_equal(jax.jit(corrected)(wrong, dividend, divisor), dividend / divisor)


@pytest.mark.parametrize("bins", [3, 7, 14])
def test_a_constant_divisor(bins):
    lengths = np.arange(100_000, dtype=np.float32)
    found = jax.jit(lambda x: divide(x, jax.numpy.float32(bins)))(lengths)
    assert_array_equal(found, lengths / np.float32(bins))


def test_the_gradient_is_a_divisions():
    assert_allclose(jax.grad(divide, (0, 1))(np.float32(3), np.float32(7)), (1 / 7, -3 / 49), rtol=1e-6)


def test_overlaps_of_whole_pixels_have_numpys_bits(rng):
    boxes = oracles.random_boxes(rng, 500)
    assert_array_equal(ops.box_iou(boxes, boxes), oracles.iou(boxes, boxes))
