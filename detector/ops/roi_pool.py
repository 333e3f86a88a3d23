"""RoI max pooling (Girshick, 2015), exact and with static shapes.

Bins vary in size, but each is covered by a few overlapping windows whose sides are 1, 2 or 4 cells. So the maxima
of all such windows are tabled once, and a bin is the maximum of some look-ups: four, for bins of up to 8×8 cells.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from detector.ops.division import divide
from detector.ops.levels import Features, Placement, boxes_on_levels, join_levels, rows

_POWERS = 3  # window sides of 2⁰, 2¹ and 2²
_SIDE = 2 ** (_POWERS - 1)


class _Bins(NamedTuple):
    """The cells [start, end) of each bin along one axis."""

    start: Int[Array, "R bins"]
    end: Int[Array, "R bins"]

    @property
    def power(self) -> Int[Array, "R bins"]:
        """log₂ of the largest window that fits."""
        return jnp.clip(31 - lax.clz(self.end - self.start), 0, _POWERS - 1)

    def window(self, number: Array) -> Int[Array, "R bins"]:
        """Where a bin's window of this number starts. Those past the bin's end repeat its last."""
        return jnp.maximum(jnp.minimum(self.start + (number << self.power), self.end - (1 << self.power)), 0)

    @property
    def turns(self) -> Int[Array, ""]:
        """How many pairs of windows the longest bin needs."""
        return -(-(self.end - self.start).max() // (2 * _SIDE))


def _cut(first: Float[Array, " R"], last: Float[Array, " R"], extent: Int[Array, " R"], bins: int) -> _Bins:
    first, last = (lax.round(edge[:, None], lax.RoundingMethod.AWAY_FROM_ZERO) for edge in (first, last))
    # The float32 rounding of this division and this product decides the bins' edges.
    edges = jnp.arange(bins + 1) * divide(jnp.maximum(last - first + 1, 1), jnp.float32(bins))
    start, end = jnp.floor(edges[:, :-1]) + first, jnp.ceil(edges[:, 1:]) + first
    return _Bins(*(jnp.clip(edge, 0, extent[:, None]).astype(jnp.int32) for edge in (start, end)))


def _window_maxima(features: Float[Array, "H W C"]) -> list[tuple[Array, Array]]:
    """For each window shape, the maximum from each cell on, and its place in the window as row·_SIDE + column."""

    def doublings(values: Array, places: Array, axis: int, unit: int) -> list[tuple[Array, Array]]:
        tables = [(values, places)]
        for power in range(_POWERS - 1):
            # Whatever wraps round belongs to windows that pass the edge, and those are never looked up.
            later, later_places = (jnp.roll(array, -(2**power), axis) for array in (values, places))
            places = jnp.where(later > values, later_places + unit * 2**power, places)
            values = jnp.maximum(values, later)
            tables.append(lax.optimization_barrier((values, places)))
            values, places = tables[-1]
        return tables

    wide = doublings(features, jnp.zeros(features.shape, jnp.uint8), axis=1, unit=1)
    return [table for values, places in wide for table in doublings(values, places, axis=0, unit=_SIDE)]


def _search(maps: Sequence[Array], down: _Bins, across: _Bins, place: Placement) -> tuple[Array, Array]:
    """Each bin's maximum, and its cell in the joined levels: the first in reading order, or none (past the end)."""
    by_window = zip(*(_window_maxima(level) for level in maps), strict=True)
    values, places = (join_levels(part) for part in zip(*(t for window in by_window for t in window), strict=True))
    cells = len(values) // _POWERS**2
    table = (across.power[:, None, :] * _POWERS + down.power[:, :, None]) * cells
    start, width = place.start[:, None, None], place.width[:, None, None]

    def look_up(turn: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        maximum, source = best
        for i, j in product(range(2), repeat=2):
            y, x = down.window(turn // across.turns * 2 + i), across.window(turn % across.turns * 2 + j)
            corner = lax.optimization_barrier(start + y[:, :, None] * width + x[:, None, :])
            value, inner = rows(values, table + corner), rows(places, table + corner).astype(jnp.int32)
            cell = corner[..., None] + (inner >> (_POWERS - 1)) * width[..., None] + (inner & (_SIDE - 1))
            source = jnp.where((value > maximum) | ((value == maximum) & (cell < source)), cell, source)
            maximum = jnp.maximum(maximum, value)
        return maximum, source

    shape = (*table.shape, values.shape[-1])
    nothing = jnp.full(shape, -jnp.inf, values.dtype), jnp.full(shape, cells, jnp.int32)
    maximum, source = lax.fori_loop(0, down.turns * across.turns, look_up, nothing)
    filled = ((down.end > down.start)[:, :, None] & (across.end > across.start)[:, None, :])[..., None]
    return jnp.where(filled, maximum, 0), jnp.where(filled, source, cells)


@partial(jax.jit, static_argnames="output_size")
def roi_pool(
    features: Features,
    boxes: Float[Array, "R 4"],
    *,
    output_size: int,
    spatial_scale: float | Sequence[float],
    levels: Int[Array, " R"] | None = None,
) -> Float[Array, "R output_size output_size C"]:
    """Rounds each box to cells, cuts it into bins and takes each bin's maximum, as `torchvision.ops.roi_pool` does.

    `features` is a map; or a list of maps, with a scale for each, from which `levels` picks. A bin off the map gives 0.
    """
    maps, boxes, place = boxes_on_levels(features, boxes, spatial_scale, levels)
    if len(boxes) == 0:
        return jnp.zeros((0, output_size, output_size, maps[0].shape[-1]), maps[0].dtype)
    across = _cut(boxes[:, 0], boxes[:, 2], place.width, output_size)
    down = _cut(boxes[:, 1], boxes[:, 3], place.height, output_size)
    maximum, source = _search(lax.stop_gradient(maps), down, across, place)
    table = join_levels(maps)
    return _with_gradient(len(table), table, maximum, source)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _with_gradient(table_rows: int, table: Array, maximum: Array, source: Array) -> Array:
    """Returns `maximum`, and sends its gradient to the cells of the table that it came from."""
    return maximum


def _send_back(table_rows: int, source: Array, gradient: Array) -> tuple[Array, None, None]:
    channels = gradient.shape[-1]

    @jax.custom_batching.sequential_vmap  # a batched scatter would first pair each index with its image's
    def scatter(places: Array, values: Array) -> Array:
        total = jnp.zeros(table_rows * channels, jnp.float32)
        return total.at[places].add(values, mode="drop", wrap_negative_indices=False)

    # Fused with the scatter's reshaping, these two loops would not vectorise.
    places, values = lax.optimization_barrier((source * channels + jnp.arange(channels), gradient.astype(jnp.float32)))
    total = scatter(places.ravel(), values.ravel())
    return total.reshape(table_rows, channels).astype(gradient.dtype), None, None


_with_gradient.defvjp(lambda table_rows, table, maximum, source: (maximum, source), _send_back)
