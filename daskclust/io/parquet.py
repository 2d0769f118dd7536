"""Parquet datasets, planned from their row groups and read in Arrow."""

import copy
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from itertools import chain
from math import isclose
from typing import Any, Self

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.partitions import CHUNK_BYTES, Partitions
from daskclust.errors import InputError, listed
from daskclust.formatting import display
from daskclust.io.footers import Footer, read_footer
from daskclust.io.paths import File, is_local
from daskclust.io.schemas import common_schema
from daskclust.io.source import RowFunction, Source
from daskclust.io.spans import CODED, Span, plan_spans, read_spans

FILES_PER_TASK = 128
SMALL_FILE_BYTES = 1 << 20  # Opening a smaller one costs more than decoding it.
HELD_ROOM = 5  # Held files get a fifth of the features' room, and must fit beside them below Dask's spilling point.


class ParquetSource(Source):
    def __init__(self, footers: Sequence[Footer]) -> None:
        schema, keys = common_schema(footers)
        super().__init__(schema, keys=keys)
        self.footers = footers
        self._plans: dict[tuple[str, ...], list[list[Span]]] = {}
        self._held: Partitions[pa.Table] | None = None

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return self._read(pa.schema(map(self.schema.field, columns), self.schema.metadata))

    def read_values(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """Parquet stores repeated text as a dictionary already. Spelling it out and hashing it back is slow."""
        fields, texts = map(self.schema.field, columns), (pa.string(), pa.large_string())
        return self._read(pa.schema(field.with_type(CODED) if field.type in texts else field for field in fields))

    def lengths(self, columns: Sequence[str]) -> list[int]:
        if self._held:
            return super().lengths(columns)
        return [sum(span.n_rows for span in spans) for spans in self._plan(columns)]

    def map_rows(self, function: RowFunction, columns: Sequence[str], like: np.ndarray) -> Any:
        import dask.array as da

        tasks = self.read(columns).map(function).tasks(partial(_join_results, like), "Labelling rows")
        shapes = [(length, *like.shape[1:]) for length in self.lengths(columns)]
        return da.concatenate([da.from_delayed(*pair, meta=like) for pair in zip(tasks, shapes, strict=True)])

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        import dask.dataframe as dd

        schema = self.schema.append(pa.field(name, pa.int32()))
        labelled = self.read(self.schema.names).map(_append_result, name, function, columns)
        tasks = labelled.tasks(partial(_to_pandas, schema), "Labelling rows")
        return dd.from_delayed(tasks, meta=_to_pandas(schema, []), verify_meta=False)

    def without(self, digests: Collection[str]) -> Self:
        """A view of the files that are not among those known by their digests."""
        view = copy.copy(self)
        view.footers = [footer for footer in self.footers if footer.digest not in digests]
        view.surveys, view.repeats, view._plans, view._held = {}, {}, {}, None
        return view if len(view.footers) < len(self.footers) else self

    def hold_small_files(self) -> None:
        """Read the files just once, for a job that wants every column, if they are small and fit in memory."""
        if CHUNK_BYTES < (n_bytes := self._n_bytes()) < SMALL_FILE_BYTES * len(self.footers):
            tables = self.read(self.schema.names)
            if tables.fits(HELD_ROOM * n_bytes):
                self._held = tables.cache(n_bytes, "Loading small files")

    @property
    def n_rows(self) -> int:
        return sum(sum(footer.group_rows) for footer in self.footers)

    def _read(self, schema: pa.Schema) -> Partitions[pa.Table]:
        if self._held:
            return self._held.map(_select, schema.names)
        is_small = scheduler.active_client() is None and self._n_bytes() < CHUNK_BYTES  # Not worth a graph.
        return Partitions(self._plan(schema.names), partial(read_spans, schema), local=is_small)

    def _n_bytes(self) -> float:
        """With the nulls and keys that fill the columns that a file lacks."""
        widths = (sum(f.row_bytes.values()) + 8 * (len(self.schema) - len(f.row_bytes)) for f in self.footers)
        return sum(sum(footer.group_rows) * width for footer, width in zip(self.footers, widths, strict=True))

    def _plan(self, columns: Sequence[str]) -> list[list[Span]]:
        """Remembered, since a worker that came or went between `lengths` and `read` would change it."""
        if (key := tuple(columns)) not in self._plans:
            self._plans[key] = plan_spans(self.footers, columns, scheduler.thread_count())
        return self._plans[key]


def open_parquet(files: Sequence[File]) -> ParquetSource:
    footers = _gather_footers(files, "ns")
    if len({footer.int96_unit for footer in footers}) > 1:  # One file's far dates need the unit of all to be coarser.
        footers = _gather_footers(files, "us")
    if not footers:
        raise InputError(f"the input has no rows: {listed(display(file.path) for file in files)} holds no bytes")
    return ParquetSource(footers)


def _gather_footers(files: Sequence[File], int96_unit: str) -> list[Footer]:
    most = FILES_PER_TASK if is_local(files[0].fs) else FILES_PER_TASK // 8
    size = min(most, -(-len(files) // scheduler.thread_count()))
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    footers = Partitions(batches, local=scheduler.active_client() is None).batched().map(read_footer, int96_unit)
    return _sharing_details(chain(*footers.collect(_sharing_details, "Reading footers")))


def _sharing_details(footers: Iterable[Footer | None]) -> list[Footer]:
    """Files that are alike share one schema and one set of sizes, or the driver would hold files times columns."""
    shared: list[Footer] = []
    for footer in filter(None, footers):
        if shared and any((last := shared[-1]).group_rows) and footer.schema.equals(last.schema):
            is_alike = isclose(sum(footer.row_bytes.values()), sum(last.row_bytes.values()), rel_tol=0.1)
            footer = footer._replace(schema=last.schema, row_bytes=(last if is_alike else footer).row_bytes)
        shared.append(footer)
    return shared


def _select(table: pa.Table, columns: list[str]) -> pa.Table:
    return table.select(columns)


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
