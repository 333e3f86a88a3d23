"""Draws a fixed number of positives and negatives."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PRNGKeyArray


@partial(jax.jit, static_argnames=("size", "positive_fraction", "repeat_negatives"))
def sample(
    key: PRNGKeyArray,
    positive: Bool[Array, " N"],
    negative: Bool[Array, " N"],
    *,
    size: int,
    positive_fraction: float,
    repeat_negatives: bool = False,
) -> tuple[Int[Array, " size"], Bool[Array, " size"], Bool[Array, " size"]]:
    """Returns (indices, is_positive, valid): positives up to their share, then negatives, without replacement.

    Slots left over are invalid, or with `repeat_negatives` go through the negatives again.
    """
    priority = jax.random.uniform(key, positive.shape)

    def draw(eligible: Bool[Array, " N"]) -> Int[Array, " size"]:
        ranks = jnp.pad(jnp.where(eligible, priority, -1), (0, max(size - len(eligible), 0)), constant_values=-1)
        return lax.top_k(ranks, size)[1]

    positives = jnp.minimum(positive.sum(), int(size * positive_fraction))
    negatives = negative.sum()
    slots = jnp.arange(size)
    is_positive = slots < positives
    valid = is_positive | (negatives > 0 if repeat_negatives else slots < positives + negatives)
    places = jnp.maximum(slots - positives, 0) % jnp.maximum(negatives, 1)
    indices = jnp.where(is_positive, draw(positive), draw(negative)[places])
    return jnp.where(valid, indices, 0), is_positive, valid
