"""How large rows are once decoded. Sizes on disk mislead: a value that repeats is stored once."""

from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from daskclust.engine.partitions import CHUNK_BYTES
from daskclust.io.arrow_types import STRING_TYPES
from daskclust.io.parquet.decoding import leaf_columns, parquet_file, read_group, read_leaves

TEXT_TYPES = (*STRING_TYPES, pa.binary(), pa.large_binary())
INDEX_BYTES = 4  # A dictionary's index takes no more, so longer data pages hold values of their own.
MAX_DICTIONARY_BYTES = 256 << 20
LONG_VALUE_BYTES = 64  # Spark and DuckDB cut longer values short in their statistics, and Arrow omits the longest.
LEVEL_BYTES = 4  # While a list is decoded, each value also has a repetition and a definition level.
MIN_CODED_ROWS = 10_000  # Of a row group. The many dictionaries of smaller ones cost more than their text.
PROBE_ROWS = 64
PROBE_BUFFER = 64 << 10


def row_bytes(handle: IO[bytes], parquet: pq.ParquetFile, schema: pa.Schema) -> dict[str, float]:
    """The decoded size of one row of each column. Sizes that vary are estimated from the largest row group."""
    metadata = parquet.metadata
    varying = {field.name for field in schema if not pa.types.is_primitive(field.type)}
    sizes = {field.name: 0.0 if field.name in varying else max(field.type.bit_width / 8, 4.0) for field in schema}
    if not varying or not metadata.num_rows:
        return sizes
    largest = max(range(metadata.num_row_groups), key=lambda number: metadata.row_group(number).num_rows)
    group, columns, doubtful = metadata.row_group(largest), leaf_columns(parquet), set()
    for leaf, name in enumerate(columns):
        if name in varying:
            chunk = group.column(leaf)
            value_bytes = _value_bytes(chunk)
            n_bytes = chunk.num_values * value_bytes + (chunk.num_values - group.num_rows) * LEVEL_BYTES
            sizes[name] += max(chunk.total_uncompressed_size, n_bytes) / group.num_rows
            if value_bytes >= LONG_VALUE_BYTES and chunk.num_values * chunk.total_uncompressed_size > CHUNK_BYTES:
                doubtful.add(name)
    if doubtful:
        leaves = [leaf for leaf, name in enumerate(columns) if name in doubtful]
        probe = parquet_file(handle, "us", metadata=metadata, buffer_size=PROBE_BUFFER)
        first = next(read_group(probe, largest, leaves, PROBE_ROWS))
        for name in doubtful:
            if not pa.types.is_dictionary(first[name].type):
                sizes[name] = max(sizes[name], first[name].nbytes / len(first))
    return sizes


def few_valued(parquet: pq.ParquetFile, schema: pa.Schema, row_width: float) -> frozenset[str]:
    """The text columns whose first dictionary, if each chunk had a copy, would add under a byte to a row."""
    metadata = parquet.metadata
    if not metadata.num_row_groups or (group := metadata.row_group(0)).num_rows < MIN_CODED_ROWS:
        return frozenset()
    columns, texts = leaf_columns(parquet), {field.name for field in schema if field.type in STRING_TYPES}
    chunk_rows = min(group.num_rows, CHUNK_BYTES / max(row_width, 1))
    coded = coded_leaves(metadata, 0, [leaf for leaf, name in enumerate(columns) if name in texts])
    return frozenset(columns[leaf] for leaf in coded if _dictionary_bytes(group.column(leaf)) < chunk_rows)


def coded_leaves(metadata: pq.FileMetaData, group: int, leaves: list[int]) -> list[int]:
    chunk_of = metadata.row_group(group).column
    return [leaf for leaf in leaves if _is_dictionary_coded(chunk_of(leaf))]


def _is_dictionary_coded(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether text is stored as indexes into a dictionary, and so may be far larger than it is on disk."""
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
        return False
    if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
        return False  # Arrow cannot read the delta encodings as a dictionary.
    data_bytes = chunk.total_compressed_size - _dictionary_bytes(chunk)
    page_header_bytes = 256
    is_indexes = data_bytes <= INDEX_BYTES * chunk.num_values + page_header_bytes
    return is_indexes and chunk.total_uncompressed_size <= MAX_DICTIONARY_BYTES


def _dictionary_bytes(chunk: pq.ColumnChunkMetaData) -> int:
    return chunk.data_page_offset - chunk.dictionary_page_offset


def bounded_slices(batch: pa.RecordBatch, coded: list[str]) -> Iterator[pa.RecordBatch]:
    """Cut a batch so that no slice is much over a chunk once the dictionaries `coded` are spelled out."""
    lengths = {name: pc.binary_length(batch[name].dictionary) for name in coded}
    if len(batch) * sum(pc.max(own).as_py() or 0 for own in lengths.values()) <= 2 * CHUNK_BYTES:
        yield batch
        return
    sizes = sum(own.take(batch[name].indices).fill_null(0).to_numpy().astype(np.int64) for name, own in lengths.items())
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // CHUNK_BYTES, prepend=-1))
    for start, stop in pairwise([*starts.tolist(), len(batch)]):
        yield batch.slice(start, stop - start)


def bounded_batch_rows(handle: IO[bytes], metadata: pq.FileMetaData, group: int, leaves: list[int], most: int) -> int:
    """Rows few enough that no batch is much over a chunk, for leaves that Arrow spells out as it reads them.

    Their dictionaries and indexes are read first. A size from the longest entry alone would let one outlier make
    every batch tiny.
    """
    coded = coded_leaves(metadata, group, leaves)
    chunks = map(metadata.row_group(group).column, coded)
    if sum(chunk.num_values * chunk.total_uncompressed_size for chunk in chunks) <= CHUNK_BYTES:
        return most
    probe, rows = parquet_file(handle, "us", coded, metadata), most
    while rows > 1 and (size := max(map(_spelled_bytes, read_leaves(probe, group, coded, rows)))) > 2 * CHUNK_BYTES:
        rows = max(rows * CHUNK_BYTES // size, 1)
    return rows


def _spelled_bytes(arrays: list[pa.Array]) -> int:
    coded = [array for array in arrays if pa.types.is_dictionary(array.type)]
    return sum(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0 for array in coded)


def _value_bytes(chunk: pq.ColumnChunkMetaData) -> float:
    if chunk.physical_type != "BYTE_ARRAY":
        return 4 if chunk.physical_type in ("FLOAT", "INT32") else 8
    statistics = chunk.statistics
    if statistics is None or not statistics.has_min_max:
        return LONG_VALUE_BYTES
    return 8 + (len(statistics.min_raw) + len(statistics.max_raw)) / 2
