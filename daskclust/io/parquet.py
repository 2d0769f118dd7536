"""Parquet datasets, planned from their row groups and read in Arrow."""

import copy
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.partitions import CHUNK_BYTES, Partitions
from daskclust.errors import InputError, listed
from daskclust.formatting import display
from daskclust.io.footers import Footer, check_unchanged, opened, parquet_file, read_footer
from daskclust.io.paths import File, is_local
from daskclust.io.schemas import common_schema, conform
from daskclust.io.source import RowFunction, Source

PARTITION_BYTES = 128 << 20
FILES_PER_TASK = 128
CODED = pa.dictionary(pa.int32(), pa.string())


class Span(NamedTuple):
    """Consecutive row groups of one file."""

    footer: Footer
    groups: list[int]
    n_rows: int
    chunk_rows: int


class ParquetSource(Source):
    def __init__(self, footers: Sequence[Footer]) -> None:
        schema, keys = common_schema(footers)
        super().__init__(schema, keys=keys)
        self.footers = footers

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        schema = pa.schema(map(self.schema.field, columns), self.schema.metadata)
        return Partitions(self._plan(columns), partial(_read_spans, schema), local=self._is_small())

    def read_values(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """Parquet stores repeated text as a dictionary already. Spelling it out and hashing it back is slow."""
        fields = map(self.schema.field, columns)
        schema = pa.schema(
            field.with_type(CODED) if field.type in (pa.string(), pa.large_string()) else field for field in fields
        )
        return Partitions(self._plan(columns), partial(_read_spans, schema), local=self._is_small())

    def lengths(self, columns: Sequence[str]) -> list[int]:
        return [sum(span.n_rows for span in spans) for spans in self._plan(columns)]

    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> Any:
        import dask.array as da

        tasks = self.read(columns).map(function).tasks(partial(_join_results, like))
        shapes = [(length, *like.shape[1:]) for length in self.lengths(columns)]
        return da.concatenate([da.from_delayed(*pair, meta=like) for pair in zip(tasks, shapes, strict=True)])

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        import dask.dataframe as dd

        schema = self.schema.append(pa.field(name, pa.int32()))
        tasks = (
            self.read(self.schema.names).map(_append_result, name, function, columns).tasks(partial(_to_pandas, schema))
        )
        return dd.from_delayed(tasks, meta=_to_pandas(schema, []), verify_meta=False)

    def without(self, digests: Collection[str]) -> Self:
        """A view of the files that are not among those known by their digests."""
        view = copy.copy(self)
        view.footers, view.surveys = [footer for footer in self.footers if footer.digest not in digests], {}
        return view

    @property
    def n_rows(self) -> int:
        return sum(sum(footer.group_rows) for footer in self.footers)

    def _is_small(self) -> bool:
        """Whether the data is so little that a graph would cost more than the work."""
        size = sum(sum(footer.group_rows) * sum(footer.row_bytes.values()) for footer in self.footers)
        return size < CHUNK_BYTES and scheduler.active_client() is None

    def _plan(self, columns: Sequence[str]) -> list[list[Span]]:
        """Group row groups into partitions of similar decoded size, whatever the sizes of the files."""
        widths = [max(sum(footer.row_bytes.get(name, 8) for name in columns), 8) for footer in self.footers]
        size = sum(sum(footer.group_rows) * width for footer, width in zip(self.footers, widths, strict=True))
        threads = scheduler.thread_count()
        target = max(size / (threads * np.ceil(size / threads / PARTITION_BYTES + 1)), CHUNK_BYTES)
        plan: dict[int, list[Span]] = {}
        done = 0.0
        for footer, width in zip(self.footers, widths, strict=True):
            groups: dict[int, list[int]] = {}
            for group, rows in enumerate(footer.group_rows):
                if rows:
                    groups.setdefault(int((done + rows * width / 2) / target), []).append(group)
                    done += rows * width
            # Tasks need neither the file's schema nor its sizes, and thousands of them would be shipped.
            light = footer._replace(schema=None, group_rows=[], row_bytes={})
            for partition, members in groups.items():
                n_rows = sum(footer.group_rows[group] for group in members)
                plan.setdefault(partition, []).append(Span(light, members, n_rows, int(CHUNK_BYTES / width) + 1))
        return list(plan.values()) or [[]]


def open_parquet(files: Sequence[File]) -> ParquetSource:
    size = FILES_PER_TASK if is_local(files[0].fs) else FILES_PER_TASK // 8
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    found = Partitions(batches, local=scheduler.active_client() is None).collect(_read_footers, "Reading footers")
    if footers := [footer for batch in found for footer in batch]:
        return ParquetSource(footers)
    raise InputError(f"the input has no rows: {listed(display(file.path) for file in files)} holds no bytes")


def _read_footers(files: Iterable[File]) -> list[Footer]:
    footers: list[Footer] = []
    for footer in filter(None, map(read_footer, files)):
        same = footers and footer.schema.equals(footers[-1].schema)  # One object is pickled once.
        footers.append(footer._replace(schema=footers[-1].schema) if same else footer)
    return footers


def _read_spans(schema: pa.Schema, spans: Iterable[Span]) -> Iterator[pa.Table]:
    """Tables of about one chunk's size, joining small files and cutting large row groups."""
    held: list[pa.Table] = []
    n_rows = 0
    for span in spans:
        for table in _read_span(schema, span):
            held.append(table)
            n_rows += len(table)
            if 2 * n_rows >= span.chunk_rows:
                yield pa.concat_tables(held)
                held, n_rows = [], 0
    if n_rows:
        yield pa.concat_tables(held)


def _read_span(schema: pa.Schema, span: Span) -> Iterator[pa.Table]:
    footer = span.footer
    check_unchanged(footer)
    try:
        with opened(footer.file) as handle:
            parquet = parquet_file(handle, footer.int96_unit, [field.name for field in schema if field.type == CODED])
            wanted = set(schema.names)
            leaves = [index for index, path in enumerate(parquet.reader.column_paths) if path[0] in wanted]
            # A batch that spans row groups fails on nested dictionaries, so each group is read by itself.
            for group in span.groups:
                for batch in parquet.reader.iter_batches(span.chunk_rows, [group], leaves, use_threads=False):
                    yield conform(batch, schema, footer)
    except Exception:
        check_unchanged(footer)  # A file that changes mid-read looks corrupt.
        raise
    check_unchanged(footer)


def _join_results(like: np.ndarray, results: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([like, *results])


def _append_result(table: pa.Table, name: str, function: RowFunction, columns: Sequence[str]) -> pa.Table:
    return table.append_column(name, pa.array(function(table.select(columns))))


def _to_pandas(schema: pa.Schema, tables: Iterable[pa.Table]) -> Any:
    """Columns stay in Arrow memory: NumPy types would turn an integer beside a null into a float."""
    import pandas as pd

    table = pa.concat_tables([schema.empty_table(), *tables])
    frame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return frame.astype({schema.names[-1]: np.int32})
