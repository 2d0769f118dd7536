"""The range, mean and variance of numeric columns, as one reduction."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel, summing_kernel
from daskclust.features import numeric
from daskclust.features.weights import weights_of
from daskclust.io import arrow_types
from daskclust.io.geometry_columns import geometry_of
from daskclust.io.packing import PACKED
from daskclust.io.points import read_points
from daskclust.io.source import Source

MAX_OFFSET = 1000  # Times a column's range. Nearer to zero, its sums lose no digit that is kept.


class ColumnStats(NamedTuple):
    """One column's finite values, measured from `origin`. Arrays have one entry for each slot of a list."""

    n_rows: int
    n_present: int
    weight: float
    widths: frozenset[int]
    origin: numeric.Origin
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    @property
    def reach(self) -> float:
        """The farthest that any value lies from the origin."""
        return max(-self.low.min(), self.high.max())

    @property
    def is_constant(self) -> bool:
        return bool((self.low >= self.high).all())


TableStats = dict[str, ColumnStats]


def column_stats(source: Source, columns: Sequence[str]) -> TableStats:
    """The stats of each column over its own present values."""
    if new := [name for name in columns if name not in source.known.stats]:
        source.known.stats.update(_reduce(source, new, complete_only=False))
    return {name: source.known.stats[name] for name in columns}


def complete_row_stats(source: Source, columns: Sequence[str]) -> TableStats:
    """The stats over the rows that have all of the columns."""
    found = column_stats(source, columns)
    if all(stats.n_present == stats.n_rows for stats in found.values()):
        return found
    return _reduce(source, columns, complete_only=True)


def counted_rows(source: Source, columns: Sequence[str]) -> int:
    """The rows whose weight is above zero."""
    return column_stats(source, columns)[columns[0]].n_rows


def time_units(schema: pa.Schema, columns: Sequence[str]) -> dict[str, str | None]:
    return {name: numeric.time_unit(schema.field(name).type) for name in columns}


def chunk_stats(table: pa.Table, units: Mapping[str, str | None], complete_only: bool) -> TableStats:
    weights = weights_of(table)
    if not weights.all():
        table, weights = table.filter(weights > 0), weights[weights > 0]
    n_rows = len(table)
    if complete_only:
        complete = np.all([_finite(_numbers(table, name, unit)[2]) for name, unit in units.items()], axis=0)
        table, weights = table.filter(complete), weights[complete]
    return {name: _measure(n_rows, *_numbers(table, name, unit), weights) for name, unit in units.items()}


def merge_stats(parts: list[TableStats]) -> TableStats:
    return {name: _merge([found[name] for found in parts]) for name in parts[0]}


def _reduce(source: Source, columns: Sequence[str], complete_only: bool) -> TableStats:
    if source.can_pack(columns) and not source.weight_column and (stats := _packed_stats(source, columns)):
        return stats
    tables = source.tables(columns)
    found = tables.map(chunk_stats, time_units(source.schema, columns), complete_only)
    return found.reduce_rows(merge_stats, "Measuring complete rows" if complete_only else "Measuring columns")


def _packed_stats(source: Source, columns: Sequence[str]) -> TableStats | None:
    """Those of a matrix, as one list. None if it has gaps, or a column so far from zero that it needs its origin."""
    chunks = source.tables(columns, packed=True).map(_packed_chunk_stats, len(columns))
    whole = chunks.reduce(_merge, "Measuring columns")
    if whole is None or not 0 < whole.n_present == whole.n_rows:
        return None
    origins = np.clip(0, whole.low, whole.high)
    if ((np.abs(origins) / MAX_OFFSET + whole.low > whole.high) & (whole.low < whole.high)).any():
        return None
    low, high, mean = (values - origins for values in (whole.low, whole.high, whole.mean))
    own = zip(origins.tolist(), *(values[:, None] for values in (low, high, mean, whole.scatter)), strict=True)
    return {
        name: ColumnStats(whole.n_rows, whole.n_rows, whole.weight, frozenset([1]), *values)
        for name, values in zip(columns, own, strict=True)
    }


def _packed_chunk_stats(table: pa.Table, width: int) -> ColumnStats:
    dtype = "float64" if arrow_types.item_type(table[PACKED].type) == pa.float64() else "float32"
    block = Block(numeric.read_plain(table[PACKED], PACKED, np.zeros(width), dtype), weights_of(table)).counted()
    return _measure(len(block.rows), frozenset([width]), 0, *block)


def _numbers(table: pa.Table, name: str, unit: str | None) -> tuple[frozenset[int], numeric.Origin, np.ndarray]:
    if geometry_of(table.field(name)):
        return frozenset([2]), 0, read_points(table, name)
    column = table[name]
    if arrow_types.is_list(column.type):
        widths = numeric.list_lengths(column)
    else:
        widths = frozenset([1] if column.null_count < len(column) else [])
    if len(widths) != 1:
        return widths, 0, np.full((len(column), 1), np.nan)
    values = numeric.flat_values(column, name, unit)
    if arrow_types.is_list(column.type) and numeric.is_byte(column.type):  # They are exact in any precision.
        return widths, 0, numeric.read_plain(column, name, np.zeros(max(widths)), "float32")
    origin = numeric.choose_origin(values)
    return widths, origin, numeric.as_matrix(column, numeric.relative(values, origin), name, *widths)


def _finite(matrix: np.ndarray) -> np.ndarray:
    return np.isfinite(matrix[:, 0]) if matrix.shape[1] == 1 else np.isfinite(matrix).all(axis=1)


def _measure(
    n_rows: int, widths: frozenset[int], origin: numeric.Origin, matrix: np.ndarray, weights: np.ndarray
) -> ColumnStats:
    if matrix.shape[1] == 1:
        column = np.ascontiguousarray(matrix[:, 0], float)
        column.flags.writeable = False  # Some are, and numba would compile again for the others.
        n_present, weight, *values = _measure_column(column, weights)
        low, high, mean, scatter = np.array(values)[:, None]
    elif n_present := len(matrix):
        weight, (low, high, mean, scatter) = float(weights.sum()), _measure_slots(matrix, weights)
        if not np.isfinite(scatter).all() and not (present := _finite(matrix)).all():
            return _measure(n_rows, widths, origin, matrix.compress(present, axis=0), weights[present])
    if not n_present:
        return ColumnStats(n_rows, 0, 0.0, widths, 0, *np.zeros((4, 1)))
    return ColumnStats(n_rows, n_present, weight, widths, origin, low, high, mean, scatter)


@summing_kernel
def _measure_column(values: np.ndarray, weights: np.ndarray) -> tuple[int, float, float, float, float, float]:
    """The finite values' count, weight, least, greatest, mean and scatter."""
    count, weight, total, low, high, scatter = 0, 0.0, 0.0, np.inf, -np.inf, 0.0
    for value in values:
        if abs(value) < np.inf:
            low, high = value if value < low else low, value if value > high else high
    for i in range(len(values)):
        is_finite, own = abs(values[i]) < np.inf, weights[i]
        count += is_finite
        weight += own if is_finite else 0.0
        total += own * values[i] if is_finite else 0.0
    mean = total / weight
    for i in range(len(values)):
        deviation = values[i] - mean if abs(values[i]) < np.inf else 0.0
        scatter += weights[i] * deviation * deviation
    return count, weight, low, high, mean, scatter


@kernel
def _measure_slots(matrix: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """In one read, by West's running mean. NumPy is quick only along a column."""
    low, high = matrix[0].astype(np.float64), matrix[0].astype(np.float64)
    mean, scatter, total = low.copy(), np.zeros(len(low)), 0.0
    for i in range(len(matrix)):
        row, weight = matrix[i], weights[i]
        total += weight
        share = weight / total
        for j in range(len(row)):
            value = np.float64(row[j])
            low[j], high[j] = min(low[j], value), max(high[j], value)
            deviation = value - mean[j]
            mean[j] += share * deviation
            scatter[j] += weight * (1 - share) * deviation * deviation
    return low, high, mean, scatter


def _merge(parts: list[ColumnStats]) -> ColumnStats:
    n_rows = sum(part.n_rows for part in parts)
    widths = frozenset().union(*(part.widths for part in parts))
    parts = [part for part in parts if part.n_present]
    if len(widths) != 1 or not parts:
        return ColumnStats(n_rows, 0, 0.0, widths, 0, *np.zeros((4, 1)))
    origins = [part.origin for part in parts]
    origin = numeric.nearest_to_zero(min(origins), max(origins))
    shifts = np.array([[float(local - origin)] for local in origins])
    weights = np.array([part.weight for part in parts])
    lows, highs, means = np.array([(part.low, part.high, part.mean) for part in parts]).swapaxes(0, 1) + shifts
    with np.errstate(over="ignore", invalid="ignore"):
        mean = weights @ means / weights.sum()
        scatter = sum(part.scatter for part in parts) + weights @ (means - mean) ** 2
    n_present = sum(part.n_present for part in parts)
    return ColumnStats(n_rows, n_present, weights.sum(), widths, origin, lows.min(0), highs.max(0), mean, scatter)
