"""Dask DataFrames and arrays as input. Results stay lazy, and are made in the task that holds the rows."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import Partitions
from daskclust.errors import InputError
from daskclust.io.memory import is_matrix, is_named, read_piece, schema_of, with_values
from daskclust.io.source import RowFunction, Source


def meta_of(data: Any) -> Any:
    """A Dask collection's empty example of a partition, which has no public name. Other data is its own example."""
    return getattr(data, "_meta", data)


class FrameSource(Source):
    def __init__(self, frame: Any, find_types: bool = False) -> None:
        schema = schema_of(meta_of(frame))
        self.frame = frame
        self._lengths: dict[tuple[str, ...], list[int]] = {}
        if find_types and (unknown := [field.name for field in schema if pa.types.is_null(field.type)]):
            # A column of Python objects, such as lists or decimals, shows its type only in its values.
            found = Partitions(self._partitions(unknown), _schemas).reduce(_first_types, "Finding column types")
            schema = _first_types([schema, found])
        super().__init__(schema, is_named(frame))

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return Partitions(self._partitions(columns), partial(read_piece, columns))

    def lengths(self, columns: Sequence[str]) -> list[int]:
        """Counted once for each set of columns: a frame that is repartitioned by size cuts each differently."""
        if (key := tuple(columns)) not in self._lengths:
            self._lengths[key] = super().lengths(columns)
        return self._lengths[key]

    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> Any:
        result = self._map_partitions(partial(_as_pandas, function, columns, like))
        return result if like.ndim == 1 else result.to_dask_array()

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        return self._map_partitions(partial(_labelled, function, columns, name))

    def _map_partitions(self, work: Callable[[Any], Any]) -> Any:
        return self.frame.map_partitions(work, meta=work(meta_of(self.frame)), enforce_metadata=False)

    def _partitions(self, columns: Sequence[str]) -> list[Any]:
        labels = {str(label): label for label in self.frame.columns}
        # Tuning fuses files after a projection, so partitions would depend on the columns read.
        with dask.config.set({"optimization.tune.active": False}):
            return self.frame[[labels[name] for name in columns]].to_delayed()


class ArraySource(Source):
    def __init__(self, array: Any) -> None:
        if array.ndim != 2 or np.isnan(array.shape[1]):
            raise InputError(f"expected a 2-D array of rows by columns, not shape {array.shape}")
        self.array = array if array.numblocks[1] == 1 else array.rechunk({1: -1})
        kind = array.dtype if array.dtype.kind in "biufmM" else str
        super().__init__(schema_of(np.zeros((1, array.shape[1]), kind)), named=False)

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return Partitions(list(self.array.to_delayed().ravel()), partial(read_piece, columns))

    def can_pack(self, columns: Sequence[str]) -> bool:
        return is_matrix(self.schema, columns, self.array)

    def read_packed(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return Partitions(self.read(columns).parts, partial(read_piece, columns, is_packed=self.can_pack(columns)))

    def lengths(self, columns: Sequence[str]) -> list[int]:
        return super().lengths(columns) if np.isnan(self.array.shape[0]) else list(self.array.chunks[0])

    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> Any:
        shape = {"drop_axis": 1} if like.ndim == 1 else {"chunks": (self.array.chunks[0], like.shape[1:])}
        work = partial(_apply, function, columns, like, is_packed=self.can_pack(columns))
        return self.array.map_blocks(work, meta=like, **shape)

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        import dask.dataframe as dd

        return FrameSource(dd.from_dask_array(self.array)).with_column(name, function, columns)


def _schemas(frame: Any) -> Iterable[pa.Schema]:
    return [schema_of(frame)]


def _first_types(schemas: list[pa.Schema]) -> pa.Schema:
    known = {field.name: field for schema in schemas[::-1] for field in schema if field.type != pa.null()}
    return pa.schema(known.get(field.name, field) for field in schemas[0])


def _apply(
    function: RowFunction, columns: Sequence[str], like: np.ndarray, piece: Any, is_packed: bool = False
) -> np.ndarray:
    return np.concatenate([like, *map(function, read_piece(columns, piece, is_packed))])


def _as_pandas(function: RowFunction, columns: Sequence[str], like: np.ndarray, frame: Any) -> Any:
    import pandas as pd

    values = _apply(function, columns, like, frame)
    return pd.Series(values, frame.index, name="cluster") if like.ndim == 1 else pd.DataFrame(values, frame.index)


def _labelled(function: RowFunction, columns: Sequence[str], name: str, frame: Any) -> Any:
    return with_values(frame, name, _apply(function, columns, np.empty(0, np.int32), frame))
