"""What every kind of input offers: named columns, read as a stream of Arrow tables."""

import copy
import difflib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from dask import is_dask_collection

from daskclust.engine.partitions import Partitions, count_from
from daskclust.errors import InputError, listed
from daskclust.io.packing import is_packed

INDEX = "an index"
WEIGHT = "__weight__"  # The column in which row weights travel.
RESULT_MARK = b"daskclust.result"

RowFunction = Callable[[pa.Table], np.ndarray]
"""Gives one value, or one row of values, for each row of a table."""


@dataclass(frozen=True)
class Known:
    """What passes have found out, by column, so that none is made twice."""

    stats: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, Any] = field(default_factory=dict)
    repeats: dict[str, bool] = field(default_factory=dict)
    fits_its_name: dict[str, bool] = field(default_factory=dict)
    """Whether one that is named like a code or a calendar part has the values of one."""
    point_counts: dict[str, list[int]] = field(default_factory=dict)


class Source(ABC):
    """A table of any size. Columns of an array are named "0", "1" and so on."""

    eager = False
    """Whether results come back at once, rather than as Dask collections."""

    def __init__(self, schema: pa.Schema, named: bool = True, keys: Iterable[str] = ()) -> None:
        self.schema, self.named = schema, named
        self.structural = dict.fromkeys(keys, "a partition key") | dict.fromkeys(_indexes(schema), INDEX)
        self.weight_column: str | None = None
        self.known = Known()
        self._attached: dict[str, Any] = {}

    @abstractmethod
    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """The named columns, in tables that are never empty."""

    @abstractmethod
    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> Any:
        """The function's result for every row, in order, with the type and width of `like`."""

    @abstractmethod
    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        """The whole input as a frame, plus the function's int32 result."""

    def read_values(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """Like `read`, but text may come dictionary-encoded if that is quicker."""
        return self.read(columns)

    def can_pack(self, columns: Sequence[str]) -> bool:
        """Whether the columns are held as one wide matrix. If so, `map_rows` gives them packed too."""
        return False

    def read_packed(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """Like `read_values`, but as one column of lists if `can_pack`."""
        return self.read_values(columns)

    def lengths(self, columns: Sequence[str]) -> list[int]:
        """The rows in each partition of ``read(columns)``."""
        return self.read(columns).collect(count_rows, "Counting rows")

    def tables(self, columns: Sequence[str], packed: bool = False) -> Partitions[pa.Table]:
        """The named columns, then any attached values and weights."""
        stored = list(dict.fromkeys([*columns, *filter(None, [self.weight_column])]))
        self.require(stored)
        tables = self.read_packed(stored) if packed and not self.weight_column else self.read_values(stored)
        if self.weight_column:
            tables = tables.map(_copy_as_weights, self.weight_column)
        for name, values in self._attached.items():
            tables = tables.zip(_split(name, values, self.lengths(stored)), partial(_append, name))
        return tables

    @property
    def is_weighted(self) -> bool:
        return bool(self.weight_column) or WEIGHT in self._attached

    def attach(self, name: str, values: Any) -> Self:
        """A view whose tables also carry one of `values` for each row."""
        view = copy.copy(self)
        view._attached = {**self._attached, name: _as_array(values)}
        return view

    def weighted(self, weights: Any) -> Self:
        """A view whose rows have weights: the name of a column, or one number a row."""
        if weights is None or (isinstance(weights, str) and weights == self.weight_column):
            return self
        if isinstance(weights, str):
            self.require([weights])
            view = copy.copy(self)
            view.weight_column = weights
            view.structural = {**self.structural, weights: "the row weight"}
        else:
            view = self.attach(WEIGHT, weights)
        view.known = Known(repeats=self.known.repeats)
        return view

    def renamed(self, names: Sequence[str], named: bool) -> "Source":
        """A view whose columns have other names."""
        return self if list(names) == self.schema.names else _Renamed(self, names, named)

    def require(self, columns: Iterable[str]) -> None:
        names = set(self.schema.names)
        if absent := [name for name in columns if name not in names]:
            raise missing_columns_error(absent, self.schema.names)


def missing_columns_error(absent: list[str], names: list[str]) -> InputError:
    close = difflib.get_close_matches(absent[0], names, 1)
    hint = f"Did you mean {close[0]!r}? " if close else ""
    return InputError(f"the input has no column {listed(absent)}. {hint}It has {listed(names, 30)}")


class _Renamed(Source):
    def __init__(self, source: Source, names: Sequence[str], named: bool) -> None:
        super().__init__(pa.schema(map(pa.Field.with_name, source.schema, names)), named)
        self.source, self.eager = source, source.eager
        self.originals = dict(zip(names, source.schema.names, strict=True))

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return self.source.read(self._originals(columns)).map(pa.Table.rename_columns, list(columns))

    def lengths(self, columns: Sequence[str]) -> list[int]:
        return self.source.lengths(self._originals(columns))

    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> Any:
        return self.source.map_rows(partial(_call_renamed, function, columns), self._originals(columns), like)

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        return self.source.with_column(name, partial(_call_renamed, function, columns), self._originals(columns))

    def _originals(self, columns: Sequence[str]) -> list[str]:
        return [self.originals[name] for name in columns]


def _call_renamed(function: RowFunction, columns: Sequence[str], table: pa.Table) -> np.ndarray:
    return function(table if is_packed(table) else table.rename_columns(list(columns)))


def _indexes(schema: pa.Schema) -> list[str]:
    recorded = json.loads((schema.metadata or {}).get(b"pandas", b"{}")).get("index_columns", [])
    unnamed = ("__index_level_", "__null_dask_index__", "Unnamed: 0")
    return [name for name in schema.names if name in recorded or name.startswith(unnamed)]


def result_field(name: str, kind: pa.DataType) -> pa.Field:
    """A column that daskclust adds. It is marked, so that a later fit does not take it for a feature."""
    return pa.field(name, kind, metadata={RESULT_MARK: b"true"})


def is_result(column: pa.Field) -> bool:
    return RESULT_MARK in (column.metadata or {})


def count_rows(tables: Iterable[pa.Table]) -> int:
    return sum(map(len, tables))


def _copy_as_weights(table: pa.Table, name: str) -> pa.Table:
    return table.append_column(WEIGHT, table[name])


def _as_array(values: Any) -> Any:
    """A NumPy array, or a Dask array of known size."""
    if not is_dask_collection(values):
        return np.asarray(values)
    if hasattr(values, "to_dask_array"):
        return (values if isinstance(values.dtype, np.dtype) else values.astype(object)).to_dask_array(lengths=True)
    return values.copy().compute_chunk_sizes() if np.isnan(values.size) else values


def _split(name: str, values: Any, lengths: list[int]) -> list[Any]:
    if values.shape != (sum(lengths),):
        raise InputError(f"expected one {name.strip('_')} a row, {sum(lengths)} in all, not shape {values.shape}")
    if is_dask_collection(values):
        return list(values.rechunk((tuple(lengths),)).to_delayed())
    return np.split(values, np.cumsum(lengths)[:-1])


def _append(name: str, tables: Iterable[pa.Table], values: np.ndarray) -> Iterator[pa.Table]:
    for start, table in count_from(tables, 0):
        yield table.append_column(name, pa.array(values[start : start + len(table)], from_pandas=True))
