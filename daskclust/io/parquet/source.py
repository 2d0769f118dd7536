"""Parquet datasets, planned from their row groups and read in Arrow."""

import copy
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from math import ceil, isclose
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.partitions import CHUNK_BYTES, Partitions, count_from, first_rows
from daskclust.errors import InputError, listed
from daskclust.formatting import display
from daskclust.io.arrow_types import STRING_TYPES
from daskclust.io.files import Dataset
from daskclust.io.geometry_columns import with_marks
from daskclust.io.parquet.decoding import Int96Unit
from daskclust.io.parquet.footers import Footer, read_footer
from daskclust.io.parquet.logical_types import INT96, TIMESTAMP, TypeKeeper, common_types, native_systems
from daskclust.io.parquet.schemas import common_schema, with_rows
from daskclust.io.parquet.spans import CODED, Span, plan_spans, read_spans
from daskclust.io.source import Known, RowFunction, Source
from daskclust.io.tables.table import File

if TYPE_CHECKING:
    from daskclust.io.filters.filtering import Where

F = TypeVar("F", File, Footer)

SCATTERED = 2  # Rows decoded for each one wanted.
LOCAL_FILES_PER_TASK, REMOTE_FILES_PER_TASK = 128, 16  # A task waits for each remote footer in turn.
SMALL_FILE_BYTES = 1 << 20  # Opening a smaller one costs more than decoding it.
HELD_ROOM = 5  # Held files get a fifth of the features' room, and must fit beside them below Dask's spilling point.


class Origin(NamedTuple):
    """A run of rows from one file."""

    path: str
    first_row: int
    """Among the rows that are read of that file."""
    n_rows: int


class Chunk(NamedTuple):
    table: pa.Table
    first_row: int
    """Among all the rows."""
    origins: list[Origin]


class ParquetSource(Source):
    def __init__(self, footers: Sequence[Footer], dataset: Dataset, ruled_out: Sequence[File] = ()) -> None:
        schema, keys = common_schema(footers, ruled_out)
        self._types = common_types({id(own.logical_types): own.logical_types for own in with_rows(footers)}.values())
        super().__init__(with_marks(schema, native_systems(self._types, schema)), keys=keys)
        self.footers, self.lakehouse_tables = footers, dataset.tables
        self.dataset = dataset
        self.where: Where | None = None
        """The filter that the footers' rows have passed."""
        self.type_keeper = TypeKeeper.plan(self._types, schema, footers[0].int96_unit)
        self._plans: dict[tuple[str, ...], list[list[Span]]] = {}
        self._held: Partitions[pa.Table] | None = None

    def read(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        return self._read(self._schema_of(columns))

    def read_values(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """Parquet stores repeated text as a dictionary already. Spelling it out and hashing it back is slow."""
        return self._read(self._schema_of(columns, coded=set(columns)))

    def read_to_write(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """The same for text of few values only, which is then quicker to write too."""
        half = self.n_rows / 2
        coded = {name for name in columns if sum(f.n_rows for f in self.footers if name in f.few_valued) > half}
        return self._read(self._schema_of(columns, coded))

    def read_in_order(self, columns: Sequence[str]) -> Partitions[pa.Table]:
        """Like `read`, in one partition."""
        schema = self._schema_of(columns)
        spans = list(chain(*plan_spans(self.footers, columns, threads=1)))
        return Partitions([spans], partial(read_spans, schema), local=scheduler.active_client() is None)

    def with_origins(
        self, read: Callable[[Sequence[str]], Partitions[pa.Table]], columns: Sequence[str]
    ) -> Partitions[Chunk]:
        """The tables of ``read(columns)``, each with the files that its rows came from."""
        files = [Origin(own.file.path, 0, own.n_rows) for own in self.footers if own.n_rows]
        lengths = self.lengths(columns)
        by_partition = map(partial(_take_rows, deque(files)), lengths)
        return read(columns).zip(list(zip(first_rows(lengths), by_partition, strict=True)), _as_chunks)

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

    def with_footers(self, footers: Sequence[Footer]) -> Self:
        """A view, under the same schema, of some of the files or of some of their rows."""
        view = copy.copy(self)
        view.footers = footers
        view.known, view._plans, view._held = Known(), {}, None
        return view

    def filtered(self, where: "Where", footers: Sequence[Footer]) -> Self:
        view = self.with_footers(footers)
        view.where = where
        return view

    def with_columns(self, columns: Collection[str]) -> Self:
        """A view that has no others."""
        view = copy.copy(self)
        view.schema = pa.schema([field for field in self.schema if field.name in columns], self.schema.metadata)
        types = {name: own for name, own in self._types.items() if name in columns}
        view.type_keeper = TypeKeeper.plan(types, view.schema, self.footers[0].int96_unit)
        return view

    def hold_small_files(self) -> None:
        """For a job that wants every column: read the rows just once, if they fit and are costly to get at.

        They are if the files are small, or if a filter leaves them scattered among the others.
        """
        n_bytes, n_files = self._n_bytes(), sum(footer.n_rows > 0 for footer in self.footers)
        n_decoded = 8 * sum(len(mask) for footer in self.footers for mask in footer.group_masks.values())
        if CHUNK_BYTES < n_bytes < SMALL_FILE_BYTES * n_files or n_decoded > SCATTERED * self.n_rows:
            tables = self.read(self.schema.names)
            if tables.fits(HELD_ROOM * n_bytes):
                self._held = tables.cache(n_bytes, "Loading small files")

    @property
    def n_rows(self) -> int:
        return sum(footer.n_rows for footer in self.footers)

    def _schema_of(self, columns: Sequence[str], coded: Collection[str] = ()) -> pa.Schema:
        """With a dictionary for each of the `coded` columns that is text."""
        fields = (
            field.with_type(CODED) if field.name in coded and field.type in STRING_TYPES else field
            for field in map(self.schema.field, columns)
        )
        return pa.schema(fields, self.schema.metadata)

    def _read(self, schema: pa.Schema) -> Partitions[pa.Table]:
        if self._held:
            return self._held.map(pa.Table.select, schema.names)
        is_small = scheduler.active_client() is None and self._n_bytes() < CHUNK_BYTES  # Not worth a graph.
        return Partitions(self._plan(schema.names), partial(read_spans, schema), local=is_small)

    def _n_bytes(self) -> float:
        """With the nulls and keys that fill the columns that a file lacks."""
        widths = (sum(f.row_bytes.values()) + 8 * (len(self.schema) - len(f.row_bytes)) for f in self.footers)
        return sum(footer.n_rows * width for footer, width in zip(self.footers, widths, strict=True))

    def _plan(self, columns: Sequence[str]) -> list[list[Span]]:
        """Remembered, since a worker that came or went between `lengths` and `read` would change it."""
        if (key := tuple(columns)) not in self._plans:
            self._plans[key] = plan_spans(self.footers, columns, scheduler.thread_count())
        return self._plans[key]


def open_parquet(dataset: Dataset, wanted: Sequence[File] = ()) -> ParquetSource:
    """Only the `wanted` files are opened, if there are any."""
    if not (footers := read_footers(wanted or dataset.files)):
        raise InputError(f"the input has no rows: {listed(display(f.path) for f in dataset.files)} holds no bytes")
    paths = {file.path for file in wanted}
    return ParquetSource(footers, dataset, [file for file in dataset.files if file.path not in paths] if wanted else ())


def read_footers(files: Sequence[File]) -> list[Footer]:
    """INT96 is read as nanoseconds and written back as INT96, unless it must be microseconds in every file."""
    footers = _gather_footers(files, "ns")
    types = {kind for footer in footers for own in footer.logical_types.values() for kind in own}
    is_out_of_range = any(footer.int96_unit == "us" for footer in footers)
    # Arrow writes either all of a file's timestamps as INT96 or none, and Spark cannot read the other nanoseconds.
    if INT96 not in types or not (is_out_of_range or TIMESTAMP in types):
        return footers
    coarser = footers if all(footer.int96_unit == "us" for footer in footers) else _gather_footers(files, "us")
    if not (too_fine := [footer for footer in coarser if footer.has_nanoseconds]):
        return coarser
    if is_out_of_range:
        raise InputError(
            f"{display(too_fine[0].file.path)} has INT96 timestamps with nanoseconds, and the input has dates outside "
            "1678 to 2262. No Arrow type holds both: round the first, or set the second to null"
        )
    return footers


def for_each_file(files: Sequence[F]) -> Partitions[F]:
    """In batches that suit a look at each one's footer."""
    first = files[0] if isinstance(files[0], File) else files[0].file
    most = LOCAL_FILES_PER_TASK if first.storage.is_local else REMOTE_FILES_PER_TASK
    size = min(most, ceil(len(files) / scheduler.thread_count()))
    batches = [files[start : start + size] for start in range(0, len(files), size)]
    return Partitions[F](batches, local=scheduler.active_client() is None).batched()


def _gather_footers(files: Sequence[File], int96_unit: Int96Unit) -> list[Footer]:
    footers = for_each_file(files).map(read_footer, int96_unit)
    return _sharing_details(chain(*footers.collect(_sharing_details, "Reading footers")))


def _sharing_details(footers: Iterable[Footer | None]) -> list[Footer]:
    """Files that are alike share one copy of their details, or the driver would hold files times columns."""
    shared: list[Footer] = []
    for footer in filter(None, footers):
        if shared and (last := shared[-1]).n_rows and footer.schema.equals(last.schema):
            is_alike = isclose(sum(footer.row_bytes.values()), sum(last.row_bytes.values()), rel_tol=0.1)
            details = ("metadata", "logical_types", "stored_names", "few_valued")
            same = {name: getattr(last, name) for name in details if getattr(last, name) == getattr(footer, name)}
            footer = footer._replace(schema=last.schema, row_bytes=(last if is_alike else footer).row_bytes, **same)
        shared.append(footer)
    return shared


def _take_rows(pending: deque[Origin], n_rows: int) -> list[Origin]:
    """Remove that many rows from the front."""
    taken = []
    while n_rows:
        origin = pending.popleft()
        taken.append(origin._replace(n_rows=min(origin.n_rows, n_rows)))
        if origin.n_rows > n_rows:
            pending.appendleft(origin._replace(first_row=origin.first_row + n_rows, n_rows=origin.n_rows - n_rows))
        n_rows -= taken[-1].n_rows
    return taken


def _as_chunks(tables: Iterable[pa.Table], place: tuple[int, list[Origin]]) -> Iterator[Chunk]:
    first_row, origins = place
    pending = deque(origins)
    for start, table in count_from(tables, first_row):
        yield Chunk(table, start, _take_rows(pending, len(table)))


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
