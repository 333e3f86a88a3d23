import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from detector import ops


def masks(count, positives, negatives):
    order = np.random.default_rng(0).permutation(count)
    return order < positives, (order >= positives) & (order < positives + negatives)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 300), st.integers(0, 300))
@example(0, 0)
@example(300, 0)
@example(20, 12_000)
def test_positives_up_to_their_share_then_negatives(positives, negatives):
    positive, negative = masks(12_321, positives, negatives)
    drawn = ops.sample(jax.random.key(0), positive, negative, size=256, positive_fraction=0.5)
    indices, is_positive, valid = map(np.array, drawn)
    assert is_positive.sum() == min(positives, 128)
    assert valid.sum() == min(is_positive.sum() + negatives, 256) == len(set(indices[valid]))
    assert positive[indices[is_positive]].all()
    assert negative[indices[valid & ~is_positive]].all()


@pytest.mark.parametrize(("negatives", "filled"), [(3, 16), (0, 2)])
def test_negatives_repeat_when_asked(negatives, filled):
    positive, negative = masks(10, 2, negatives)
    drawn = ops.sample(jax.random.key(0), positive, negative, size=16, positive_fraction=0.5, repeat_negatives=True)
    indices, is_positive, valid = map(np.array, drawn)
    assert valid.sum() == filled
    assert set(indices[valid & ~is_positive]) == set(np.flatnonzero(negative))


def test_no_candidates():
    nothing = np.zeros(0, bool)
    assert not ops.sample(jax.random.key(0), nothing, nothing, size=4, positive_fraction=0.5)[2].any()


def test_every_candidate_has_the_same_chance():
    positive, negative = masks(40, 10, 20)
    draw = jax.vmap(lambda key: ops.sample(key, positive, negative, size=8, positive_fraction=0.25)[0])
    chances = np.bincount(np.ravel(draw(jax.random.split(jax.random.key(0), 4000))), minlength=40) / 4000
    np.testing.assert_allclose(chances, positive * 2 / 10 + negative * 6 / 20, atol=0.03)
