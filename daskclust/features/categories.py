"""Arrow columns as categories. Values are compared, never codes, since each file has its own dictionary."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from daskclust.errors import InputError
from daskclust.io.arrow_types import plain_type

TEXT = pa.large_string()


def category_type(field: pa.Field) -> pa.DataType:
    """The one type in which a column's values are kept, whatever its width in each file."""
    kind = plain_type(field.type)
    if types.is_nested(kind):
        raise InputError(f"column {field.name!r} holds {kind}, which cannot be a category. Leave it out")
    if kind in (pa.bool_(), pa.uint64()):
        return kind
    return pa.int64() if types.is_integer(kind) else pa.float64() if types.is_floating(kind) else TEXT


def encoded(column: pa.ChunkedArray, name: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """For each chunk, its values and each row's place among them. A null or NaN has the place after the last."""
    target = category_type(pa.field(name, column.type))
    for chunk in column.chunks:
        try:
            chunk = chunk if types.is_dictionary(chunk.type) else _hashable(chunk, target).dictionary_encode()
            values = chunk.dictionary.cast(target)
        except pa.ArrowException as error:
            raise InputError(f"column {name!r} holds {column.type}, which cannot be a category: {error}") from error
        indexes = chunk.indices
        places = (indexes.cast(pa.int32()).fill_null(len(values)) if indexes.null_count else indexes).to_numpy()
        if len(values) > len(chunk):  # A slice of a large dictionary array carries all of its values.
            used, places = np.unique(places, return_inverse=True)
            values = values.take(used[used < len(values)])
        is_null = np.append(values.is_null(nan_is_null=True), True)
        if is_null[:-1].any():
            values, places = (
                values.filter(~is_null[:-1]),
                np.where(is_null, (~is_null).sum(), (~is_null).cumsum() - 1)[places],
            )
        yield pc.add(values, 0.0) if target == pa.float64() else values, places


def positions_in(values: pa.Array, known: pa.Array) -> np.ndarray:
    """Each value's position among the known ones, or -1. So 1, 1.0 and "1" match, as a column's type may drift."""
    if values.type != known.type:
        pair: Any = [
            side.cast(pa.int8()) if side.type == pa.bool_() and TEXT not in (values.type, known.type) else side
            for side in (values, known)
        ]
        is_float = pa.float64() in (values.type, known.type) and TEXT not in (values.type, known.type)
        values, known = (side.cast(pa.float64() if is_float else TEXT, safe=False) for side in pair)
    return pc.index_in(values, known).fill_null(-1).to_numpy()


def _hashable(chunk: pa.Array, target: pa.DataType) -> pa.Array:
    kind = chunk.type
    return chunk if types.is_integer(kind) or types.is_string(kind) or types.is_temporal(kind) else chunk.cast(target)


def encoded_whole(column: pa.ChunkedArray, name: str) -> tuple[pa.Array, np.ndarray]:
    """The same for a column that is small enough to have one list of values."""
    return next(encoded(pa.chunked_array([column.combine_chunks()]), name))
