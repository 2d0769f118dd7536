"""Input that is already in this process: NumPy arrays, pandas frames and Arrow tables."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
from dask.system import CPU_COUNT

from daskclust.engine.partitions import CHUNK_BYTES, Partitions
from daskclust.errors import InputError
from daskclust.io.geometry_columns import Geometry, marked, with_marks, with_marks_of
from daskclust.io.packing import MIN_COLUMNS, packed
from daskclust.io.source import RowFunction, Source, result_field

THREAD_ROWS = 100_000  # Fewer rows are not worth a task of their own.
MIN_CHUNK_ROWS = 1024  # However wide the rows, since each chunk costs a call for every column.
VALUE_BYTES = 8  # Features are worked on as float64 at most.
TRANSPOSE_VALUES = 32_768  # Few enough to stay in cache.
MIN_TRANSPOSE_ROWS = 256  # With fewer, each column's write would be too short to be quick.


class MemorySource(Source):
    eager = True

    def __init__(self, data: Any) -> None:
        if len(data.shape) != 2:
            raise InputError(f"expected a 2-D array of rows by columns, not shape {data.shape}")
        super().__init__(schema_of(data), is_named(data))
        self.data = data

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return self._read(columns, is_packed=False)

    def can_pack(self, columns: Sequence[str]) -> bool:
        return not isinstance(self.data, pa.Table) and is_matrix(self.schema, columns, self.data)

    def read_packed(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return self._read(columns, self.can_pack(columns))

    def lengths(self, columns: Sequence[str]) -> list[int]:
        step = min(_chunk_rows(columns), max(ceil(len(self.data) / CPU_COUNT), THREAD_ROWS))
        return [min(step, len(self.data) - start) for start in range(0, len(self.data), step)] or [0]

    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> np.ndarray:
        results = self.read_packed(columns).map(function).collect(list, "Labelling rows")
        return np.concatenate([like, *(chunk for partition in results for chunk in partition)])

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        import pandas as pd

        values = self.map_rows(function, columns, np.empty(0, np.int32))
        if isinstance(self.data, pa.Table):
            return self.data.append_column(result_field(name, pa.int32()), pa.array(values))
        return with_values(self.data if isinstance(self.data, pd.DataFrame) else pd.DataFrame(self.data), name, values)

    def _read(self, columns: Sequence[str], is_packed: bool) -> Partitions[pa.Table]:
        ends = np.cumsum([0, *self.lengths(columns)])
        pieces = [slice_rows(self.data, *pair) for pair in itertools.pairwise(ends)]
        return Partitions(pieces, partial(read_piece, columns, is_packed=is_packed), local=True)


def is_matrix(schema: pa.Schema, columns: Sequence[str], data: Any) -> bool:
    """Whether the columns are many, and all floats of one type, or else an array's bytes."""
    if len(columns) < MIN_COLUMNS:
        return False
    kind, *others = {schema.field(name).type for name in columns}
    is_bytes = kind in (pa.int8(), pa.uint8()) and not hasattr(data, "iloc")
    return not others and (pa.types.is_floating(kind) or is_bytes)


def is_named(data: Any) -> bool:
    if isinstance(data, pa.Table):
        return True
    return hasattr(data, "columns") and list(data.columns) != list(range(len(data.columns)))


def schema_of(data: Any) -> pa.Schema:
    """The Arrow types of the columns. That of a column that Arrow cannot hold is null."""
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf":
        return pa.schema((str(j), pa.from_numpy_dtype(data.dtype)) for j in range(data.shape[1]))
    names = _names(data)
    if len(set(names)) < len(names):
        raise InputError("two columns have the same name. Rename one of them")
    if isinstance(data, pa.Table):
        return with_marks(data.schema)
    return pa.schema(_field(data, position, name, _type_of(data, position)) for position, name in enumerate(names))


def slice_rows(data: Any, start: int, stop: int) -> Any:
    return getattr(data, "iloc", data)[start:stop]


def read_piece(columns: Sequence[str], piece: Any, is_packed: bool = False) -> Iterator[pa.Table]:
    step = _chunk_rows(columns)
    for start in range(0, len(piece), step):
        yield (_to_packed if is_packed else _to_table)(slice_rows(piece, start, start + step), columns)


def with_values(frame: Any, name: str, values: np.ndarray) -> Any:
    """Add a column by position. A Series would be aligned on the index, which may repeat."""
    frame = frame.copy(deep=False)
    frame[name] = values
    return frame


def _chunk_rows(columns: Sequence[str]) -> int:
    return max(CHUNK_BYTES // (VALUE_BYTES * len(columns)), MIN_CHUNK_ROWS)


def _names(data: Any) -> list[str]:
    if isinstance(data, pa.Table):
        return data.column_names
    return [str(name) for name in getattr(data, "columns", range(data.shape[1]))]


def _to_table(data: Any, columns: Sequence[str]) -> pa.Table:
    if isinstance(data, pa.Table):
        chosen = data.select(columns)
        return with_marks_of(chosen, with_marks(chosen.schema))
    if isinstance(data, np.ndarray) and not data.flags.f_contiguous:
        data = _by_column(data)
    positions = {name: position for position, name in enumerate(_names(data))}
    arrays = {name: _to_array(_column(data, positions[name]), name) for name in columns}
    fields = [_field(data, positions[name], name, array.type) for name, array in arrays.items()]
    return pa.Table.from_arrays(list(arrays.values()), schema=pa.schema(fields))


def _to_packed(data: Any, columns: Sequence[str]) -> pa.Table:
    if (names := _names(data)) != list(columns):
        positions = {name: position for position, name in enumerate(names)}
        data = getattr(data, "iloc", data)[:, [positions[name] for name in columns]]
    if hasattr(data, "iloc"):
        data = data.to_numpy(_type_of(data, 0).to_pandas_dtype(), na_value=np.nan)
    return packed(np.asarray(data))


def _by_column(rows: np.ndarray) -> np.ndarray:
    columns = np.empty_like(rows, order="F")
    step = max(TRANSPOSE_VALUES // rows.shape[1], MIN_TRANSPOSE_ROWS)
    for start in range(0, len(rows), step):
        columns[start : start + step] = rows[start : start + step]
    return columns


def _column(data: Any, position: int) -> Any:
    return getattr(data, "iloc", data)[:, position]


def _is_geometry(column: Any) -> bool:
    """Whether it is GeoPandas', which need not be installed."""
    return column.dtype.name == "geometry"


def _field(data: Any, position: int, name: str, kind: pa.DataType) -> pa.Field:
    if kind != pa.large_binary() or not _is_geometry(column := _column(data, position)):
        return pa.field(name, kind)
    crs, is_primary = column.array.crs, column.name == getattr(data, "active_geometry_name", None)
    return marked(pa.field(name, kind), Geometry.of(crs and crs.to_json(), is_primary=is_primary))


def _to_array(column: Any, name: str) -> pa.Array:
    if hasattr(column, "sparse"):  # A pandas column, as from get_dummies, which Arrow refuses.
        column = column.sparse.to_dense()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pa.array(np.asarray(column))
    if _is_geometry(column):
        import shapely  # GeoPandas requires it.

        return pa.array(shapely.to_wkb(np.asarray(column)), pa.large_binary())
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f"column {name!r} mixes types ({error}). Give it one type") from error


def _type_of(data: Any, position: int) -> pa.DataType:
    column = _column(data, position)
    try:
        return _to_array(column if column.dtype == object else slice_rows(column, 0, 1), "").type
    except InputError:
        return pa.null()
