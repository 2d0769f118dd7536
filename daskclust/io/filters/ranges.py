"""What a folder's name, or a footer's statistics, say of a column's values."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from daskclust.io.arrow_types import is_text, plain_type
from daskclust.io.filters.conditions import Ranges

TIME_UNITS = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


def unknown_ranges(kind: pa.DataType, count: int) -> Ranges:
    ends = pa.nulls(count, kind if _has_order(kind) else pa.null())
    return Ranges(ends, ends, np.ones(count, bool), np.ones(count, bool))


def key_ranges(values: Sequence[object], kind: pa.DataType) -> Ranges:
    """Of groups whose rows each have one value. It is typed, or is text from a folder's name."""
    ends = pa.array(values).cast(plain_type(kind))
    is_null = ends.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    return Ranges(ends, ends, ~is_null, is_null)


def stored_ranges(metadata: pq.FileMetaData, leaf: int, kind: pa.DataType) -> Ranges:
    """By row group, for a flat column that the file stores as `kind`."""
    kind, groups = plain_type(kind), list(map(metadata.row_group, range(metadata.num_row_groups)))
    if not _has_order(kind):
        return unknown_ranges(kind, len(groups))
    found = [group.column(leaf).statistics for group in groups]
    n_nulls = np.array([own.null_count if own and own.has_null_count else -1 for own in found], np.int64)
    ends = [_ends(own, kind) if own and own.has_min_max else pa.nulls(2, kind) for own in found]
    both = pa.concat_arrays([pa.nulls(0, kind), *ends])
    may_have_null = (n_nulls != 0) | types.is_floating(kind)  # NaN is not counted.
    return Ranges(both[::2], both[1::2], n_nulls < [group.num_rows for group in groups], may_have_null)


def _has_order(kind: pa.DataType) -> bool:
    """Whether Arrow gives its statistics as values of the type."""
    checks = types.is_integer, types.is_float32, types.is_float64, types.is_decimal, types.is_boolean, types.is_date32
    return (
        any(check(kind) for check in checks) or types.is_timestamp(kind) or (is_text(kind) and kind != pa.string_view())
    )


def _ends(statistics: pq.Statistics, kind: pa.DataType) -> pa.Array:
    try:
        if not types.is_timestamp(kind):
            return pa.array([statistics.min, statistics.max], kind)
        unit = json.loads(statistics.logical_type.to_json())["timeUnit"]  # Python's own times lack nanoseconds.
        return pa.array([statistics.min_raw, statistics.max_raw], pa.timestamp(TIME_UNITS[unit], kind.tz)).cast(kind)
    except (ValueError, OverflowError, KeyError, pa.ArrowException):  # Such as text that was cut within a character.
        return pa.nulls(2, kind)
