"""Row weights, which travel as one more column of each table."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.errors import InputError
from daskclust.io.source import WEIGHT

LARGEST_WEIGHT = 1e18  # With the largest feature squared, and any number of rows, sums stay finite.


def block_of(table: pa.Table, encode: Callable[[pa.Table], tuple[np.ndarray, np.ndarray]]) -> Block:
    """The rows that count. `encode` gives the rows that can be placed, and a mask of which those are."""
    rows, usable = encode(table)
    return Block(rows, weights_of(table)[usable]).counted()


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
