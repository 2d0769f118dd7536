"""Division in which a total of zero is expected."""

import numpy as np


def divide_or_zero(values: np.ndarray, totals: np.ndarray | np.floating) -> np.ndarray:
    """The means or shares, with zero where there is nothing to take them of."""
    zeros = np.zeros(np.broadcast_shapes(values.shape, totals.shape))
    return np.divide(values, totals, out=zeros, where=totals > 0)
