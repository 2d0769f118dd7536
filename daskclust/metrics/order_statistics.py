"""Exact quantiles of a table's columns."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from daskclust.engine.blocks import Block
from daskclust.engine.quantiles import column_quantiles
from daskclust.errors import InputError
from daskclust.features import numeric
from daskclust.features.column_stats import time_units
from daskclust.features.selection import as_names
from daskclust.features.weights import weights_of
from daskclust.io.arrow_types import is_list, is_number
from daskclust.io.inputs import open_source
from daskclust.options import Columns


def quantiles(X: Any, q: ArrayLike, columns: Columns = None, sample_weight: Any = None) -> np.ndarray:
    """Each column's exact quantiles, in a few passes that never gather a column.

    Equals ``np.nanquantile(X, q, axis=0, method="inverted_cdf")``, so every result is a value of the data.
    By default the columns are all the numeric ones.
    """
    shares = np.asarray(q, float)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise InputError(f"quantiles must be from 0 to 1, not {q!r}")
    source = open_source(X).weighted(sample_weight)
    numbers = [field.name for field in source.schema if is_number(field.type) and not is_list(field.type)]
    names = as_names(columns) or [name for name in numbers if name != source.weight_column]
    if not names:
        raise InputError("the input has no numeric column")
    blocks = source.tables(names).map(_numbers, time_units(source.schema, names))
    return column_quantiles(blocks, shares.ravel()).reshape(*shares.shape, len(names))


def _numbers(table: pa.Table, units: dict[str, str | None]) -> Block:
    rows = np.hstack([numeric.read_matrix(table[name], name, unit) for name, unit in units.items()])
    return Block(rows, weights_of(table))
