"""What a Parquet file's footer says of its columns and row groups."""

import hashlib
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from daskclust.errors import InputError, RunError
from daskclust.formatting import display
from daskclust.io.paths import File, hive_keys, is_local, stamp

READ_BUFFER = 4 << 20
DIGEST_BYTES = 64 << 10


class Footer(NamedTuple):
    file: File
    stamp: tuple[Any, ...]
    digest: str
    """Recognises the file after it is copied, moved or touched."""
    schema: pa.Schema
    group_rows: list[int]
    row_bytes: dict[str, float]
    """The decoded size of one row of each column."""
    int96_unit: str


def read_footer(file: File, int96_unit: str = "ns") -> Footer | None:
    """Inspect a file. One of zero bytes, as writers leave for an empty partition, gives None."""
    try:
        info = file.fs.info(file.path)
    except FileNotFoundError as error:
        raise InputError(
            f"the workers cannot see {display(file.path)}. Use storage that every worker reaches "
            "at the same path, such as a shared mount or s3://"
        ) from error
    if info["size"] == 0:
        return None
    with opened(file) as handle:
        head = handle.read(DIGEST_BYTES)
        if not head.startswith(b"PAR1"):
            raise InputError(_not_parquet(display(file.path), head))
        handle.seek(max(info["size"] - DIGEST_BYTES, 0))
        folders = hive_keys(file.path.split("/")[:-1])
        digest = hashlib.blake2b(head + handle.read() + repr((info["size"], folders)).encode(), digest_size=8)
        parquet = parquet_file(handle, int96_unit)
        metadata, schema = parquet.metadata, parquet.schema_arrow
        if len(kinds := {field.name: field.type for field in schema}) < len(schema):
            raise InputError(f"{display(file.path)} has two columns of one name. Rename one of them")
        may_hold_times = any(pa.types.is_timestamp(kind) or not pa.types.is_primitive(kind) for kind in kinds.values())
        if int96_unit == "ns" and may_hold_times and _overflows_nanoseconds(handle, parquet):
            return read_footer(file, "us")
        if int96_unit == "us" and _has_nanoseconds(handle, parquet):
            raise InputError(
                f"{display(file.path)} has INT96 timestamps with nanoseconds, and the input has dates outside 1678 "
                "to 2262. No Arrow type holds both: round the first, or set the second to null"
            )
        rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        return Footer(file, stamp(info), digest.hexdigest(), schema, rows, _row_bytes(parquet, kinds), int96_unit)


@contextmanager
def opened(file: File) -> Iterator[IO[bytes]]:
    """Open a file for Arrow. Bytes that do not decode become an error that names the file."""
    with pa.OSFile(file.path) if is_local(file.fs) else file.fs.open(file.path, cache_type="none") as handle:
        try:
            yield handle
        except (pa.ArrowException, OSError) as error:
            from_storage = isinstance(error, OSError) and (error.errno or type(error) is not OSError)
            if from_storage or isinstance(error, MemoryError):
                raise
            raise InputError(
                f"{display(file.path)} is corrupt or cut short ({str(error).strip()}). Rewrite or remove it"
            ) from error


def parquet_file(handle: IO[bytes], int96_unit: str, as_dictionaries: Sequence[str] = ()) -> pq.ParquetFile:
    return pq.ParquetFile(
        handle,
        read_dictionary=as_dictionaries or None,
        buffer_size=READ_BUFFER,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def check_unchanged(footer: Footer) -> None:
    try:
        unchanged = stamp(footer.file.fs.info(footer.file.path)) == footer.stamp
    except FileNotFoundError:
        unchanged = False
    if not unchanged:
        raise RunError(f"{display(footer.file.path)} changed while it was in use. Run again once it is settled")


def _overflows_nanoseconds(handle: IO[bytes], parquet: pq.ParquetFile) -> bool:
    """Arrow reads Spark's INT96 timestamps as nanoseconds, in which 9999-12-31 silently wraps around."""
    return any((pc.max(pc.abs(ticks)).as_py() or 0) > 2**63 // 10**6 for ticks in _int96_ticks(handle, parquet, "ms"))


def _has_nanoseconds(handle: IO[bytes], parquet: pq.ParquetFile) -> bool:
    """The product wraps around just as the nanoseconds did."""
    pairs = zip(_int96_ticks(handle, parquet, "us"), _int96_ticks(handle, parquet, "ns"), strict=True)
    return any(pc.any(pc.not_equal(pc.multiply(coarse, 1000), fine)).as_py() for coarse, fine in pairs)


def _int96_ticks(handle: IO[bytes], parquet: pq.ParquetFile, unit: str) -> Iterator[pa.Array]:
    if names := [column.path for column in parquet.schema if column.physical_type == "INT96"]:
        for batch in parquet_file(handle, unit).iter_batches(columns=names):
            yield from (leaf.cast("int64") for leaf in _leaves(batch.columns) if pa.types.is_timestamp(leaf.type))


def _leaves(arrays: list[pa.Array]) -> Iterator[pa.Array]:
    for array in arrays:
        if pa.types.is_struct(array.type):
            yield from _leaves(array.flatten())
        elif pa.types.is_nested(array.type):
            yield from _leaves([array.values])
        else:
            yield array


def _row_bytes(parquet: pq.ParquetFile, kinds: dict[str, pa.DataType]) -> dict[str, float]:
    """Sizes that vary are estimated from the largest row group. Those on disk mislead, as encodings shrink values."""
    metadata, varying = parquet.metadata, {name for name, kind in kinds.items() if not pa.types.is_primitive(kind)}
    sizes = {name: 0.0 if name in varying else max(kind.bit_width / 8, 4.0) for name, kind in kinds.items()}
    if varying and metadata.num_rows:
        group = max(map(metadata.row_group, range(metadata.num_row_groups)), key=lambda group: group.num_rows)
        for index, path in enumerate(parquet.reader.column_paths):
            if path[0] in varying:
                chunk = group.column(index)
                decoded = max(chunk.total_uncompressed_size, chunk.num_values * _value_bytes(chunk))
                sizes[path[0]] += decoded / group.num_rows
    return sizes


def _value_bytes(chunk: pq.ColumnChunkMetaData) -> float:
    if chunk.physical_type != "BYTE_ARRAY":
        return 4 if chunk.physical_type in ("FLOAT", "INT32") else 8
    statistics = chunk.statistics
    if statistics is None or not statistics.has_min_max:
        return 256
    return 8 + (len(statistics.min_raw) + len(statistics.max_raw)) / 2


def _not_parquet(path: str, head: bytes) -> str:
    if ".csv" in path.lower() or ".tsv" in path.lower() or (b"\n" in head and b"\0" not in head):
        target = posixpath.basename(path).partition(".")[0] + ".parquet"
        return (
            f"{path} is text, such as CSV, not Parquet. Move it out of the input, or convert it in Python: "
            f"import pandas; pandas.read_csv({path!r}).to_parquet({target!r})"
        )
    return f"{path} is not a Parquet file, or is corrupt. Move it out of the input, or rewrite it"
