"""Row groups, shared out into partitions and read as tables of one chunk's size."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import NamedTuple

import pyarrow as pa

from daskclust.engine.partitions import CHUNK_BYTES
from daskclust.io.footers import Footer, check_unchanged, opened, parquet_file
from daskclust.io.schemas import conform, has_dictionary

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
    size = sum(sum(footer.group_rows) * width for footer, width in zip(footers, widths, strict=True))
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
        light = footer._replace(group_rows=[], row_bytes={})  # Tasks need no sizes.
        for partition, members in groups.items():
            n_rows = sum(footer.group_rows[group] for group in members)
            plan.setdefault(partition, []).append(Span(light, members, n_rows, int(CHUNK_BYTES / width) + 1))
    return list(plan.values()) or [[]]


def read_spans(schema: pa.Schema, spans: Iterable[Span]) -> Iterator[pa.Table]:
    """Tables of about one chunk's size, joining small files and cutting large row groups."""
    held: list[pa.RecordBatch] = []
    n_rows, coded = 0, [field.name for field in schema if field.type == CODED]
    for span in spans:
        for batch in _read_span(schema, coded, span):
            held.append(batch)
            n_rows += len(batch)
            if 2 * n_rows >= span.chunk_rows:
                yield _joined(held, schema)
                held, n_rows = [], 0
    if n_rows:
        yield _joined(held, schema)


def _read_span(schema: pa.Schema, coded: list[str], span: Span) -> Iterator[pa.RecordBatch]:
    footer, wanted = span.footer, set(schema.names)
    check_unchanged(footer)
    try:
        with opened(footer.file) as handle:
            stored = [name for name in coded if footer.schema.get_field_index(name) >= 0]
            reader = parquet_file(handle, footer.int96_unit, stored).reader
            leaves = [index for index, path in enumerate(reader.column_paths) if path[0] in wanted]
            # A batch that spans row groups fails on nested dictionaries, so each group is read by itself.
            for group in span.groups:
                for batch in reader.iter_batches(span.chunk_rows, [group], leaves, use_threads=False):
                    yield conform(batch, schema, footer)
    except Exception:
        check_unchanged(footer)  # A file that changes mid-read looks corrupt.
        raise
    check_unchanged(footer)


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """Later steps pay for each piece of a column. Dictionaries stay apart, as their union may outgrow its indexes."""
    columns = pa.Table.from_batches(batches, schema).columns
    return pa.Table.from_arrays(
        [column if len(batches) < 8 or has_dictionary(column.type) else column.combine_chunks() for column in columns],
        schema=schema,
    )
