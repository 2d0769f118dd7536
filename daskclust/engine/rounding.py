"""Rounding that hides the order in which floats were added."""

import numpy as np
from numpy.typing import ArrayLike

KEPT_BITS = 32  # Of a double's 53, which leaves 21 for the error of a sum.
TERM_ERROR, SPARE_TERMS = 2.4e-7, 8  # Twice single precision's epsilon, for each term of a product and a few more.


def round_reproducibly(values: ArrayLike, scale: ArrayLike | None = None) -> np.ndarray:
    """Round `values` to 2**-32 of `scale` (by default, of themselves). A scale of zero leaves them exact.

    A sum differs in its last bits from one partitioning to the next. On lattice data that is enough to
    break a tie the other way, so every reduced statistic passes through here before it decides anything.
    """
    mantissa, exponent = np.frexp(values if scale is None else scale)
    rounded = np.ldexp(np.round(np.ldexp(values, KEPT_BITS - exponent)), exponent - KEPT_BITS)
    return np.where(mantissa == 0, values, rounded) + 0.0


def product_error(width: int) -> np.float32:
    """A bound on the relative error of a single-precision product of two rows."""
    return np.float32(TERM_ERROR * (width + SPARE_TERMS))
