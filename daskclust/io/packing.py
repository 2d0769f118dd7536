"""Many columns of one type as one column of lists. A matrix then passes through Arrow without a copy."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

PACKED = "__packed__"
MIN_COLUMNS = 100  # Fewer are split and joined again quickly enough.


def packed(matrix: np.ndarray) -> pa.Table:
    return pa.table({PACKED: pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])})


def is_packed(table: pa.Table) -> bool:
    return table.schema.get_field_index(PACKED) == 0


def unpacked(table: pa.Table, names: Sequence[str]) -> pa.Table:
    matrix = table[PACKED].combine_chunks().flatten().to_numpy().reshape(len(table), len(names))
    return pa.table(dict(zip(names, np.ascontiguousarray(matrix.T), strict=True)))
