"""A float32 division that rounds as IEEE 754 says, for quotients that decide a tie, a threshold or an edge.

XLA's own is off by up to two units in the last place on a GPU, and by one wherever it inverts a constant divisor.
"""

from jax import lax
from jaxtyping import Array, Float


def divide(dividend: Float[Array, "*#N"], divisor: Float[Array, "*#N"]) -> Float[Array, "*N"]:
    return corrected(dividend / divisor, dividend, divisor)


def corrected(
    quotient: Float[Array, "*N"], dividend: Float[Array, "*#N"], divisor: Float[Array, "*#N"]
) -> Float[Array, "*N"]:
    """Adds what the remainder says is missing. Halves have exact products (Dekker, 1971), so no bit of it is lost."""
    remainder = dividend
    for part in _halves(quotient):
        for other in _halves(divisor.astype(quotient.dtype)):
            remainder = remainder - part * other
    return quotient + lax.stop_gradient(remainder / divisor)


def _halves(x: Float[Array, "*N"]) -> tuple[Float[Array, "*N"], Float[Array, "*N"]]:
    leading = lax.reduce_precision(x, exponent_bits=8, mantissa_bits=11)
    return leading, x - leading
