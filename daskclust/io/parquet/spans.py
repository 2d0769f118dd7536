"""Row groups, shared out into partitions and read as tables of one chunk's size."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import CHUNK_BYTES
from daskclust.io.arrow_types import has_dictionary
from daskclust.io.parquet.decoding import leaf_columns, opened, parquet_file, read_group
from daskclust.io.parquet.footers import Footer, check_unchanged
from daskclust.io.parquet.schemas import conform
from daskclust.io.parquet.sizes import TEXT_TYPES, bounded_slices, is_dictionary_coded

PARTITION_BYTES = 128 << 20
CODED = pa.dictionary(pa.int32(), pa.string())


class Span(NamedTuple):
    """Consecutive row groups of one file."""

    footer: Footer
    groups: list[int]
    n_rows: int
    chunk_rows: int


def plan_spans(footers: Sequence[Footer], columns: Sequence[str], threads: int) -> list[list[Span]]:
    """Group row groups into partitions of similar decoded size, whatever the sizes of the files."""
    widths = [max(sum(footer.row_bytes.get(name, 8) for name in columns), 8) for footer in footers]
    size = sum(footer.n_rows * width for footer, width in zip(footers, widths, strict=True))
    target = max(size / (threads * ceil(size / threads / PARTITION_BYTES + 1)), CHUNK_BYTES)
    if size:  # Whole row groups, or partitions of one and of two would leave some threads twice the work.
        group_bytes = size / sum(rows > 0 for footer in footers for rows in footer.group_rows)
        target = max(target // group_bytes, 1) * group_bytes
    plan: dict[int, list[Span]] = {}
    done = 0.0
    for footer, width in zip(footers, widths, strict=True):
        groups: dict[int, list[int]] = {}
        for group, rows in enumerate(footer.group_rows):
            if rows:
                groups.setdefault(int((done + rows * width / 2) / target), []).append(group)
                done += rows * width
        for partition, members in groups.items():
            masks = {group: footer.group_masks[group] for group in members if group in footer.group_masks}
            light = footer._replace(group_rows=[], row_bytes={}, metadata={}, logical_types={}, group_masks=masks)
            n_rows = sum(footer.group_rows[group] for group in members)
            plan.setdefault(partition, []).append(Span(light, members, n_rows, int(CHUNK_BYTES / width) + 1))
    return list(plan.values()) or [[]]


def read_spans(schema: pa.Schema, spans: Iterable[Span]) -> Iterator[pa.Table]:
    """Tables of about one chunk's size, joining small files and cutting large row groups."""
    held: list[pa.RecordBatch] = []
    n_rows = n_bytes = 0
    for span in spans:
        for batch in _read_span(schema, span):
            held.append(batch)
            n_rows, n_bytes = n_rows + len(batch), n_bytes + batch.get_total_buffer_size()
            if 2 * n_rows >= span.chunk_rows or 2 * n_bytes >= CHUNK_BYTES:
                yield _joined(held, schema)
                held, n_rows, n_bytes = [], 0, 0
    if n_rows:
        yield _joined(held, schema)


def _read_span(schema: pa.Schema, span: Span) -> Iterator[pa.RecordBatch]:
    check_unchanged(span.footer)
    try:
        yield from filter(len, _read_groups(schema, span))
    except Exception:
        check_unchanged(span.footer)  # A file that changes mid-read looks corrupt.
        raise
    check_unchanged(span.footer)


def _read_groups(schema: pa.Schema, span: Span) -> Iterator[pa.RecordBatch]:
    """Text that is stored as a dictionary is read as one, and spelled out only a chunk at a time."""
    footer = span.footer
    stored_names = footer.stored_names or {name: name for name in footer.schema.names}
    names = {stored_names[name]: name for name in schema.names if name in stored_names}
    texts = {stored for stored, name in names.items() if footer.schema.field(name).type in TEXT_TYPES}
    with opened(footer.file) as handle:
        parquet, as_dictionaries = parquet_file(handle, footer.int96_unit), list[str]()
        metadata = parquet.metadata
        leaves = {leaf: stored for leaf, stored in enumerate(leaf_columns(parquet)) if stored in names}
        first_rows = list(accumulate((metadata.row_group(n).num_rows for n in range(span.groups[-1])), initial=0))
        for group in span.groups:
            chunk_of = metadata.row_group(group).column
            coded = [
                stored for leaf, stored in leaves.items() if stored in texts and is_dictionary_coded(chunk_of(leaf))
            ]
            if coded != as_dictionaries:
                parquet, as_dictionaries = parquet_file(handle, footer.int96_unit, coded, metadata), coded
            to_spell_out = [names[stored] for stored in coded if schema.field(names[stored]).type != CODED]
            is_wanted = np.unpackbits(footer.group_masks[group]).view(bool) if group in footer.group_masks else None
            start = 0
            for batch in read_group(parquet, group, list(leaves), span.chunk_rows):
                if footer.stored_names and batch.num_columns:
                    batch = batch.rename_columns([names[stored] for stored in batch.schema.names])
                for piece in bounded_slices(batch, to_spell_out):
                    rows = conform(piece, schema, footer, first_rows[group] + start)
                    yield rows if is_wanted is None else rows.filter(is_wanted[start : start + len(rows)])
                    start += len(rows)


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """Later steps pay for each piece of a column. Dictionaries stay apart, as their union may outgrow its indexes."""
    columns = pa.Table.from_batches(batches, schema).columns
    return pa.Table.from_arrays(
        [column if len(batches) < 8 or has_dictionary(column.type) else column.combine_chunks() for column in columns],
        schema=schema,
    )
