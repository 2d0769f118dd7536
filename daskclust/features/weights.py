"""Row weights, which travel as one more column of each table."""

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError
from daskclust.io.source import WEIGHT

LARGEST_WEIGHT = 1e18  # With the largest feature squared, and any number of rows, sums stay finite.


def weights_of(table: pa.Table) -> np.ndarray:
    if WEIGHT not in table.column_names:
        return np.ones(len(table))
    try:
        weights = np.array(table[WEIGHT].cast(pa.float64(), safe=False))
    except pa.ArrowException as error:
        raise InputError(f"row weights must be numbers, not {table[WEIGHT].type}") from error
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("the row weights reach null, negative or not finite. Weights must be zero or more")
    if weights.max(initial=0) > LARGEST_WEIGHT:
        raise InputError(f"the row weights reach {weights.max():.3g}, too large to add up. Scale them down")
    return weights
