"""Writing every row back with more columns, a file for each partition and folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa

from daskclust.errors import InputError, RunError
from daskclust.formatting import display, some
from daskclust.io.arrow_types import STRING_TYPES
from daskclust.io.hive import by_folder
from daskclust.io.output import StagedRun
from daskclust.io.parquet.encoding import Encoding
from daskclust.io.parquet.logical_types import TypeKeeper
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
    # Each of many folders would pay for a whole dictionary.
    chunks = source.with_origins(source.read if keys else source.read_to_write, source.schema.names)
    digits = max(len(str(len(chunks))), 5)
    names = [f"part-{number:0{digits}}" for number in range(len(chunks))]
    kept = source.with_columns(columns)
    texts = {field.name: field.type for field in kept.schema if field.type in STRING_TYPES}
    writer = _PartWriter(run.storage, run.folder, kept.type_keeper, texts, label, columns, keys)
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
    texts: dict[str, pa.DataType]
    """The types of the columns that may come as dictionaries."""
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
        path, encoding, writer = f"{LABELS}/{name}.parquet", None, None
        with self.storage.open(f"{self.folder}/{path}", "wb") as sink:
            try:
                for table, result in chunks:
                    encoding = encoding or self._encoding(table)
                    writer = writer or encoding.open(sink)
                    encoding.write(writer, table)
                    yield _Written({path}, len(table), [result])
            finally:
                if writer:
                    writer.close()

    def _write_folders(self, chunks: Iterable[tuple[pa.Table, R]], name: str) -> Iterator[_Written[R]]:
        """Rows are held until there are enough to sort into folders. Then one file at a time is open."""
        for number, batch in enumerate(_batches(chunks)):
            tables, results = zip(*batch, strict=True)
            paths, encoding, n_rows = set(), None, 0
            for folder, table in by_folder(pa.concat_tables(tables), self.keys):
                paths.add(path := f"{LABELS}/{folder}/{name}-{number:05}.parquet")
                encoding, n_rows = encoding or self._encoding(table), n_rows + len(table)
                self.storage.make_folder(f"{self.folder}/{LABELS}/{folder}")
                with self.storage.open(f"{self.folder}/{path}", "wb") as sink, encoding.open(sink) as writer:
                    encoding.write(writer, table)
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

    def _encoding(self, table: pa.Table) -> Encoding:
        return Encoding.of(table, self.texts, self.type_keeper.options)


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
