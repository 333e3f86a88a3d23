"""Pillow's bilinear resize in JAX, in its fixed-point arithmetic, so that a device makes the same bytes as the host."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, UInt8

_BITS = 22  # of a weight's fraction


def resize_like_pillow(
    image: UInt8[Array, "h w 3"], old: Int[Array, "2"], new: Int[Array, "2"], canvas: tuple[int, int], *, shrinks: bool
) -> UInt8[Array, "H W 3"]:
    """The `old` top left corner of `image`, at size `new` in that corner of `canvas`; the rest is arbitrary.

    An image that never `shrinks` needs no loop.
    """
    for axis in (1, 0):
        image = _resize_axis(image, axis, old[axis], new[axis], canvas[axis], shrinks)
    return image


def _resize_axis(
    pixels: UInt8[Array, "h w 3"], axis: int, old: Int[Array, ""], new: Int[Array, ""], slots: int, shrinks: bool
) -> UInt8[Array, "_ _ 3"]:
    """A triangle filter, as wide as the larger of an old and a new pixel. Lengths are in 1 / (2·new) of an old one."""
    reach = 2 * jnp.maximum(old, new)
    centers = (2 * jnp.minimum(jnp.arange(slots), new - 1) + 1) * old
    first = jnp.maximum((centers - reach + new) // (2 * new), 0)

    def sum_over_taps(term: Callable[[Any], Array]) -> Array:
        taps = reach // new + 2 if shrinks else 2
        return lax.fori_loop(1, taps, lambda tap, total: total + term(tap), term(0), unroll=not shrinks)

    def height(tap: Array) -> Int[Array, " slots"]:
        row = first + tap
        return jnp.where(row < old, jnp.maximum(reach - jnp.abs((2 * row + 1) * new - centers), 0), 0)

    total = sum_over_taps(height)

    def weighted(tap: Array) -> Array:
        # The barrier keeps the division from being done again for each pixel.
        rows, weights = lax.optimization_barrier((first + tap, _fixed_point(height(tap), total)))
        return jnp.expand_dims(weights, (1 - axis, 2)) * jnp.take(pixels, rows, axis=axis, mode="clip")

    return jnp.clip((sum_over_taps(weighted) + (1 << (_BITS - 1))) >> _BITS, 0, 255).astype(jnp.uint8)


def _fixed_point(part: Int[Array, " n"], whole: Int[Array, " n"]) -> Int[Array, " n"]:
    """round(part / whole · 2²²), by long division, since the product does not fit 32 bits."""
    quotient, rest = jnp.divmod(part, whole)
    for _ in range(_BITS + 1):
        bit = 2 * rest >= whole
        quotient, rest = 2 * quotient + bit, 2 * rest - bit * whole
    return (quotient + 1) >> 1
