"""Writing every row back with more columns, a file for each partition and folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import IO, Generic, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.errors import InputError, RunError
from daskclust.formatting import display, some
from daskclust.io.arrow_types import has_dictionary
from daskclust.io.hive import by_folder
from daskclust.io.output import StagedRun
from daskclust.io.parquet.logical_types import TypeKeeper
from daskclust.io.parquet.metadata import for_output
from daskclust.io.parquet.source import Chunk, ParquetSource
from daskclust.io.runs import LABELS
from daskclust.io.source import result_field
from daskclust.io.storage import Storage

R = TypeVar("R")

# Of rows that wait to be sorted into folders. More would give larger files, and need more memory.
HELD_BYTES = 48 << 20

Labelling = Callable[[Chunk], tuple[dict[str, pa.Array], R]]
"""Gives the columns to add to a chunk, and whatever else the caller wants to know of it."""


class _Written(NamedTuple, Generic[R]):
    files: set[str]
    n_rows: int
    results: list[R]


def write_rows(
    source: ParquetSource,
    run: StagedRun,
    label: Labelling[R],
    combine: Callable[[list[R]], R],
    columns: Sequence[str],
    keys: Sequence[str] = (),
) -> R:
    """Write those of the source's columns, and the added ones, in a hive folder for each value of the `keys`.

    The files go on the run's manifest, named so that any sort keeps the input's order.
    """
    chunks = source.with_origins(source.read, source.schema.names)
    digits = max(len(str(len(chunks))), 5)
    names = [f"part-{number:0{digits}}" for number in range(len(chunks))]
    writer = _PartWriter(run.storage, run.folder, source.with_columns(columns).type_keeper, label, columns, keys)
    written = chunks.zip(names, writer.write).reduce(partial(_merge, combine), "Writing labels")
    if written.n_rows != source.n_rows:
        raise RunError(f"{written.n_rows:,} rows were written, but the input has {source.n_rows:,}")
    run.manifest.update(written.files)
    return combine(written.results)


@dataclass(frozen=True)
class _PartWriter(Generic[R]):
    storage: Storage
    folder: str
    type_keeper: TypeKeeper
    label: Labelling[R]
    columns: Sequence[str]
    keys: Sequence[str]

    def write(self, chunks: Iterable[Chunk], name: str) -> Iterator[_Written[R]]:
        if self.storage.is_local and not os.path.isdir(f"{self.folder}/{LABELS}"):
            raise InputError(
                f"the workers cannot see the output folder {self.folder}/{LABELS}. Use storage that every worker "
                "reaches at the same path, such as a shared mount or s3://"
            )
        return (self._write_folders if self.keys else self._write_file)(map(self._labelled, chunks), name)

    def _write_file(self, chunks: Iterable[tuple[pa.Table, R]], name: str) -> Iterator[_Written[R]]:
        path, writer = f"{LABELS}/{name}.parquet", None
        with self.storage.open(f"{self.folder}/{path}", "wb") as sink:
            try:
                for table, result in chunks:
                    writer = writer or self._open(sink, for_output(table.schema))
                    _write_table(writer, table)
                    yield _Written({path}, len(table), [result])
            finally:
                if writer:
                    writer.close()

    def _write_folders(self, chunks: Iterable[tuple[pa.Table, R]], name: str) -> Iterator[_Written[R]]:
        """Rows are held until there are enough to sort into folders. Then one file at a time is open."""
        for number, batch in enumerate(_batches(chunks)):
            tables, results = zip(*batch, strict=True)
            paths, schema, n_rows = set(), None, 0
            for folder, table in by_folder(pa.concat_tables(tables), self.keys):
                paths.add(path := f"{LABELS}/{folder}/{name}-{number:05}.parquet")
                schema, n_rows = schema or for_output(table.schema), n_rows + len(table)
                self.storage.make_folder(f"{self.folder}/{LABELS}/{folder}")
                with self.storage.open(f"{self.folder}/{path}", "wb") as sink, self._open(sink, schema) as writer:
                    _write_table(writer, table)
            yield _Written(paths, n_rows, list(results))

    def _labelled(self, chunk: Chunk) -> tuple[pa.Table, R]:
        try:
            columns, result = self.label(chunk)
        except InputError as error:
            files = some((display(origin.path) for origin in chunk.origins), 3)
            raise InputError(f"{error} (among the rows of {files})") from error
        table = chunk.table.select(self.columns)
        for name, values in columns.items():
            table = table.append_column(result_field(name, values.type), values)
        return self.type_keeper.typed(table), result

    def _open(self, sink: IO[bytes], schema: pa.Schema) -> pq.ParquetWriter:
        # Floats seldom repeat, and trying a dictionary on them is most of the cost of writing them.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        has_nested_text = any(
            pa.types.is_nested(kind) and re.search("string|binary", str(kind)) for kind in schema.types
        )
        return pq.ParquetWriter(sink, schema, use_dictionary=has_nested_text or repeating, **self.type_keeper.options)


def _write_table(writer: pq.ParquetWriter, table: pa.Table) -> None:
    # One row group holds one dictionary, and the union of several could outgrow its type of index.
    for rows in table.to_batches() if any(map(has_dictionary, table.schema.types)) else [table]:
        writer.write(rows)


def _batches(chunks: Iterable[tuple[pa.Table, R]]) -> Iterator[list[tuple[pa.Table, R]]]:
    batch: list[tuple[pa.Table, R]] = []
    for chunk in chunks:
        batch.append(chunk)
        if sum(table.nbytes for table, _ in batch) >= HELD_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _merge(combine: Callable[[list[R]], R], parts: list[_Written[R]]) -> _Written[R]:
    files, counts, results = zip(*parts, strict=True)
    return _Written(set().union(*files), sum(counts), [combine(list(chain(*results)))])
