"""Spark ML's vectors, which Parquet holds as a struct. A row is dense, or sparse with its size and indexes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.errors import InputError

FIELDS = ["type", "size", "indices", "values"]
MAX_GROWTH, ALWAYS_FITS = 16, 1 << 22  # Times the values stored; or this many in all. A chunk must stay a chunk.


def is_spark_vector(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and kind.names == FIELDS and pa.types.is_list(kind.field("values").type)


def as_lists(vectors: pa.StructArray) -> pa.Array:
    """With the zeros of sparse rows written out. Spark makes a row sparse whenever that is shorter."""
    _, sizes, indices, values = vectors.flatten()
    if sizes.null_count == len(sizes):
        return values
    n_stored = pc.list_value_length(values).fill_null(0).to_numpy().astype(np.int64)
    is_sparse = sizes.is_valid().to_numpy(zero_copy_only=False)
    starts = np.append(0, np.cumsum(np.where(is_sparse, sizes.fill_null(0), n_stored)))
    if starts[-1] > max(MAX_GROWTH * n_stored.sum(), ALWAYS_FITS):
        size = pc.max(sizes).as_py()
        raise InputError(f"a column holds sparse vectors of {size:,} numbers, nearly all zero. Reduce or exclude it")
    rows = np.repeat(np.arange(len(values)), n_stored)
    slots = np.arange(len(rows)) - (np.cumsum(n_stored) - n_stored)[rows]
    slots[is_sparse[rows]] = indices.filter(is_sparse).flatten()
    dense = np.zeros(starts[-1])
    dense[starts[rows] + slots] = values.flatten()
    return pa.ListArray.from_arrays(starts, dense, values.type)
