"""Pillow's bilinear resize in JAX, in its fixed-point arithmetic, so that an exported program sees the same bytes."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, UInt8

_BITS = 22  # of a weight's fraction


def resize_like_pillow(
    image: UInt8[Array, "h w 3"], size: Int[Array, "2"], canvas: tuple[int, int]
) -> UInt8[Array, "H W 3"]:
    """The image at `size` in the top left corner of `canvas`; the rest is arbitrary."""
    narrowed = _resize_rows(image.swapaxes(0, 1), size[1], canvas[1])
    return _resize_rows(narrowed.swapaxes(0, 1), size[0], canvas[0])


def _resize_rows(pixels: UInt8[Array, "old n 3"], new: Int[Array, ""], slots: int) -> UInt8[Array, "slots n 3"]:
    """A triangle filter, as wide as the larger of an old and a new pixel. Lengths are in 1 / (2·new) of an old one."""
    old = jnp.asarray(pixels.shape[0], jnp.int32)
    reach = 2 * jnp.maximum(old, new)
    centers = (2 * jnp.minimum(jnp.arange(slots), new - 1) + 1) * old
    first, taps = jnp.maximum((centers - reach + new) // (2 * new), 0), reach // new + 2

    def height(tap: Array) -> Int[Array, " slots"]:
        row = first + tap
        return jnp.where(row < old, jnp.maximum(reach - jnp.abs((2 * row + 1) * new - centers), 0), 0)

    total = lax.fori_loop(0, taps, lambda tap, total: total + height(tap), jnp.zeros(slots, jnp.int32))

    def add_tap(tap: Array, sums: Array) -> Array:
        rows = jnp.take(pixels, first + tap, axis=0, mode="clip")
        return sums + _fixed_point(height(tap), total)[:, None, None] * rows

    sums = lax.fori_loop(0, taps, add_tap, jnp.full((slots, *pixels.shape[1:]), 1 << (_BITS - 1), jnp.int32))
    return jnp.clip(sums >> _BITS, 0, 255).astype(jnp.uint8)


def _fixed_point(part: Int[Array, " n"], whole: Int[Array, " n"]) -> Int[Array, " n"]:
    """round(part / whole · 2²²), by long division, since the product does not fit 32 bits."""
    quotient, rest = jnp.divmod(part, whole)
    for _ in range(_BITS + 1):
        bit = 2 * rest >= whole
        quotient, rest = 2 * quotient + bit, 2 * rest - bit * whole
    return (quotient + 1) >> 1
