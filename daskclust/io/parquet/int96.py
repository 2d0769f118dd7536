"""INT96, the timestamp of Spark, Hive and Impala. It holds nanoseconds of any year, and no Arrow type does."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from daskclust.io.arrow_types import children_of, with_children
from daskclust.io.parquet.decoding import Int96Unit, parquet_file, read_leaves

SCAN_ROWS = 1 << 16


def overflows_nanoseconds(handle: IO[bytes], leaves: list[int]) -> bool:
    """Arrow reads INT96 as nanoseconds, in which 9999-12-31 silently wraps around."""
    return any((pc.max(pc.abs(ticks)).as_py() or 0) > 2**63 // 10**6 for ticks in _ticks(handle, leaves, "ms"))


def has_nanoseconds(handle: IO[bytes], leaves: list[int]) -> bool:
    """The product wraps around just as the nanoseconds did."""
    pairs = zip(_ticks(handle, leaves, "us"), _ticks(handle, leaves, "ns"), strict=True)
    return any(pc.any(pc.not_equal(pc.multiply(coarse, 1000), fine)).as_py() for coarse, fine in pairs)


def with_utc(parquet: pq.ParquetFile) -> pa.Schema:
    """The file's schema, with its INT96 timestamps as the instants that they are to Spark."""
    leaves = iter(parquet.schema)

    def zoned(field: pa.Field) -> pa.Field:
        if pa.types.is_nested(kind := field.type):
            return field.with_type(with_children(kind, list(map(zoned, children_of(kind)))))
        return field.with_type(pa.timestamp(kind.unit, "UTC")) if next(leaves).physical_type == "INT96" else field

    return pa.schema(map(zoned, parquet.schema_arrow))


def _ticks(handle: IO[bytes], leaves: list[int], unit: Int96Unit) -> Iterator[pa.Array]:
    parquet = parquet_file(handle, unit)
    for group in range(parquet.num_row_groups):
        for arrays in read_leaves(parquet, group, leaves, SCAN_ROWS):
            yield from (array.cast("int64") for array in arrays if pa.types.is_timestamp(array.type))
