"""3×3 convolution by Winograd's F(4×4, 3×3): 36 products for each 16 outputs, where the direct way takes 144.

In one dimension y = Aᵀ[(G w) ⊙ (Bᵀ x)] (Lavin and Gray, 2016). In two, each transform runs along both axes, and
the ⊙ becomes 36 matrix products over the channels.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_TILE, _SPAN = 4, 6
# These points, with ∞, round about a third less than the usual (0, ±1, ±2).
_POINTS = (0, 0.625, -0.625, 1.5, -1.5)


def _powers(terms: int) -> np.ndarray:
    """Evaluates a polynomial of so many terms at each point."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_A, _G, _BT = _powers(_TILE), _powers(3), np.linalg.inv(_powers(_SPAN)).T


def _mix(matrix: np.ndarray, parts: Sequence[Array], axis: int, dtype: Any) -> Array:
    """matrix @ parts, with the result's rows along a new axis. XLA makes one vectorised loop of this form."""
    shape = [-1 if i == axis else 1 for i in range(parts[0].ndim + 1)]
    columns = matrix.T.astype(np.float32)
    total = sum(c.reshape(shape) * jnp.expand_dims(part, axis) for c, part in zip(columns, parts, strict=True))
    # Without the barrier, XLA would compute this again inside each use of it.
    return lax.optimization_barrier(jnp.asarray(total, dtype))


def _transform_tiles(x: Float[Array, "B H W C"], matrix: np.ndarray) -> Float[Array, "36 tiles C"]:
    """Cuts a tile every 4 cells, as wide as the matrix, and transforms it."""
    span = matrix.shape[1]
    margin = (span - _TILE) // 2
    pads = [(margin, margin + -side % _TILE) for side in x.shape[1:3]]
    x = lax.optimization_barrier(jnp.pad(x, [(0, 0), *pads, (0, 0)]))

    def phases(array: Array, axis: int) -> list[Array]:
        return [lax.slice_in_dim(array, i, array.shape[axis] - span + i + 1, _TILE, axis) for i in range(span)]

    down = _mix(matrix, phases(x, 1), 2, x.dtype)  # [B, tile row, 6, W, C]
    both = _mix(matrix, [part.transpose(2, 0, 1, 3, 4) for part in phases(down, 3)], 1, x.dtype)
    return both.reshape(_SPAN**2, -1, x.shape[-1])


def _transform_taps(taps: Float[Array, "n n I O"], matrix: np.ndarray, dtype: Any) -> Float[Array, "m m I O"]:
    down = _mix(matrix, list(taps), 0, jnp.float32)
    return _mix(matrix, list(down.swapaxes(0, 1)), 1, dtype)


def _assemble(products: Float[Array, "36 tiles O"], shape: Sequence[int]) -> Float[Array, "B H W O"]:
    batch, height, width = shape[:3]
    rows, columns = -(-height // _TILE), -(-width // _TILE)
    products = lax.optimization_barrier(products).reshape(_SPAN, _SPAN, batch, rows, columns, -1)
    across = _mix(_A.T, list(products.swapaxes(0, 1)), 4, products.dtype)  # [6, B, tile row, tile column, 4, O]
    both = _mix(_A.T, list(across), 2, products.dtype)
    return both.reshape(batch, rows * _TILE, columns * _TILE, -1)[:, :height, :width]


def convolve(x: Float[Array, "B H W I"], kernel: Float[Array, "3 3 I O"]) -> Float[Array, "B H W O"]:
    """Stride 1, with one cell of zeros all round."""
    taps = _transform_taps(kernel, _G, x.dtype).reshape(_SPAN**2, *kernel.shape[2:])
    return _assemble(_transform_tiles(x, _BT) @ taps, x.shape)


def gradients(
    x: Float[Array, "B H W I"], kernel: Float[Array, "3 3 I O"], upstream: Float[Array, "B H W O"]
) -> tuple[Float[Array, "B H W I"], Float[Array, "3 3 I O"]]:
    """Both gradients of `convolve`. Each is a convolution with the upstream gradient, so they share its tiles."""
    tiles = _transform_tiles(upstream, _BT)
    flipped = _transform_taps(kernel, _G[:, ::-1], x.dtype).reshape(_SPAN**2, *kernel.shape[2:])
    for_x = _assemble(jnp.einsum("pto,pio->pti", tiles, flipped), x.shape)
    products = lax.optimization_barrier(jnp.einsum("pti,pto->pio", _transform_tiles(x, _A), tiles))
    return for_x, _transform_taps(products.reshape(_SPAN, _SPAN, *kernel.shape[2:]), _G.T[::-1], kernel.dtype)
