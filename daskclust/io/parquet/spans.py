"""Row groups, shared out into partitions and read as tables of one chunk's size."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import CHUNK_BYTES, count_from
from daskclust.io.arrow_types import has_dictionary, without_views
from daskclust.io.parquet.decoding import leaf_columns, opened, parquet_file, read_group
from daskclust.io.parquet.footers import Footer, check_unchanged
from daskclust.io.parquet.schemas import conform
from daskclust.io.parquet.sizes import TEXT_TYPES, bounded_batch_rows, bounded_slices, coded_leaves
from daskclust.io.tables.columns import with_present_names

PARTITION_BYTES = 128 << 20
MAX_READERS = 4  # Of one row group. Each must decode the rows before its own, so more gain little.
MANY_PIECES = 8  # Fewer pieces of a column cost less than the copy that joins them.
VIEW_TYPES = (pa.string_view(), pa.binary_view())
CODED = pa.dictionary(pa.int32(), pa.string())


class Span(NamedTuple):
    """Consecutive row groups of one file."""

    footer: Footer
    groups: list[int]
    n_rows: int
    chunk_rows: int
    share: range | None = None
    """The rows to read, if the span is only part of one row group."""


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
    partitions, n_last = list(plan.values()), len(plan) % threads
    if n_last:  # The last of them would leave some threads idle.
        n_readers = min(threads // n_last, MAX_READERS)
        partitions[-n_last:] = [own for spans in partitions[-n_last:] for own in _shared_out(spans, n_readers)]
    return partitions or [[]]


def _shared_out(spans: list[Span], n_readers: int) -> list[list[Span]]:
    """A partition as several, if it is one large row group that costs nothing to fetch again."""
    span = spans[0]
    is_one_group = len(spans) == len(span.groups) == 1 and not span.footer.group_masks
    n_shares = min(n_readers, 2 * span.n_rows // span.chunk_rows)
    if n_shares < 2 or not (is_one_group and span.footer.file.storage.is_local):
        return [spans]
    ends = [span.n_rows * share // n_shares for share in range(n_shares + 1)]
    return [[span._replace(n_rows=stop - start, share=range(start, stop))] for start, stop in pairwise(ends)]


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
    footer = span.footer
    stored_names = footer.names_in_file
    names = {stored_names[name]: name for name in schema.names if name in stored_names}
    with opened(footer.file) as handle:
        parquet = parquet_file(handle, footer.int96_unit)
        metadata = parquet.metadata
        leaves = {leaf: names[stored] for leaf, stored in enumerate(leaf_columns(parquet)) if stored in names}
        kinds = {leaf: footer.schema.field(name).type for leaf, name in leaves.items()}
        # Text that is stored as a dictionary is read as one, and spelled out only a chunk at a time.
        texts = [leaf for leaf, kind in kinds.items() if kind in TEXT_TYPES]
        # Arrow cannot do that for every list or view, so those are read in batches that are small enough.
        others = [leaf for leaf, kind in kinds.items() if pa.types.is_nested(kind) or kind in VIEW_TYPES]
        first_rows = list(accumulate((metadata.row_group(n).num_rows for n in range(span.groups[-1])), initial=0))
        as_dictionaries: list[int] = []
        for group in span.groups:
            if (coded := coded_leaves(metadata, group, texts)) != as_dictionaries:
                parquet, as_dictionaries = parquet_file(handle, footer.int96_unit, coded, metadata), coded
            to_spell_out = [leaves[leaf] for leaf in coded if schema.field(leaves[leaf]).type != CODED]
            n_rows = bounded_batch_rows(handle, metadata, group, others, span.chunk_rows)
            share = span.share or range(metadata.row_group(group).num_rows)
            start = share.start
            for batch in _within(share, read_group(parquet, group, list(leaves), n_rows)):
                for piece in bounded_slices(_as_in_table(batch, footer, names), to_spell_out):
                    rows = conform(piece, schema, footer, first_rows[group] + start)
                    yield _wanted(rows, footer, group, start)
                    start += len(rows)


def _within(share: range, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for start, batch in count_from(batches, 0):
        if start + len(batch) > share.start:
            yield batch[max(share.start - start, 0) : share.stop - start]
        if start + len(batch) >= share.stop:
            return


def _as_in_table(batch: pa.RecordBatch, footer: Footer, names: dict[str, str]) -> pa.RecordBatch:
    """With the names that the file's table now has for its columns, and for the fields inside them."""
    if (table := footer.file.table) is None or not batch.num_columns:
        return batch
    present = [names[stored] for stored in batch.schema.names]
    return pa.record_batch(list(map(partial(with_present_names, table), batch.columns, present)), names=present)


def _wanted(rows: pa.RecordBatch, footer: Footer, group: int, start: int) -> pa.RecordBatch:
    """Those that the group's mask keeps, of its rows from `start` on."""
    if group not in footer.group_masks:
        return rows
    byte, bit = divmod(start, 8)
    is_wanted = np.unpackbits(footer.group_masks[group][byte:], count=bit + len(rows))[bit:].view(bool)
    return pa.RecordBatch.from_arrays([_filtered(column, is_wanted) for column in rows.columns], schema=rows.schema)


def _filtered(column: pa.Array, is_wanted: np.ndarray) -> pa.Array:
    """Arrow cannot filter views of text, so those go as plain text."""
    if (plain := without_views(column.type)) == column.type:
        return column.filter(is_wanted)
    return column.cast(plain).filter(is_wanted).cast(column.type)


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """Later steps pay for each piece of a column. Dictionaries stay apart, as their union may outgrow its indexes."""
    columns = pa.Table.from_batches(batches, schema).columns
    return pa.Table.from_arrays(
        [
            column if len(batches) < MANY_PIECES or has_dictionary(column.type) else column.combine_chunks()
            for column in columns
        ],
        schema=schema,
    )
