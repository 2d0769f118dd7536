"""Writing every row back with more columns, one file for each partition."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Generic, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.errors import InputError, RunError
from daskclust.formatting import display, some
from daskclust.io.arrow_types import has_dictionary
from daskclust.io.output import StagedRun
from daskclust.io.parquet.logical_types import TypeKeeper
from daskclust.io.parquet.metadata import for_output
from daskclust.io.parquet.source import Chunk, ParquetSource
from daskclust.io.runs import LABELS
from daskclust.io.source import result_field
from daskclust.io.storage import Storage

R = TypeVar("R")

Labelling = Callable[[Chunk], tuple[dict[str, pa.Array], R]]
"""Gives the columns to add to a chunk, and whatever else the caller wants to know of it."""


class _Written(NamedTuple, Generic[R]):
    files: set[str]
    n_rows: int
    result: R


def write_rows(source: ParquetSource, run: StagedRun, label: Labelling[R], combine: Callable[[list[R]], R]) -> R:
    """The files go on the run's manifest, named so that any sort keeps the input's order."""
    chunks = source.with_origins(source.read, source.schema.names)
    digits = max(len(str(len(chunks))), 5)
    names = [f"{LABELS}/part-{number:0{digits}}.parquet" for number in range(len(chunks))]
    writer = _PartWriter(run.storage, run.folder, source.type_keeper, label)
    written = chunks.zip(names, writer.write).reduce(partial(_merge, combine), "Writing labels")
    if written.n_rows != source.n_rows:
        raise RunError(f"{written.n_rows:,} rows were written, but the input has {source.n_rows:,}")
    run.manifest.update(written.files)
    return written.result


@dataclass(frozen=True)
class _PartWriter(Generic[R]):
    storage: Storage
    folder: str
    type_keeper: TypeKeeper
    label: Labelling[R]

    def write(self, chunks: Iterable[Chunk], name: str) -> Iterator[_Written[R]]:
        path, writer = f"{self.folder}/{name}", None
        if self.storage.is_local and not os.path.isdir(os.path.dirname(path)):
            raise InputError(
                f"the workers cannot see the output folder {os.path.dirname(path)}. Use storage that every worker "
                "reaches at the same path, such as a shared mount or s3://"
            )
        with self.storage.open(path, "wb") as sink:
            try:
                for chunk in chunks:
                    table, result = self._labelled(chunk)
                    writer = writer or self._open(sink, for_output(table.schema))
                    # One row group holds one dictionary, and the union of several could outgrow its type of index.
                    for rows in table.to_batches() if any(map(has_dictionary, table.schema.types)) else [table]:
                        writer.write(rows)
                    yield _Written({name}, len(table), result)
            finally:
                if writer:
                    writer.close()

    def _labelled(self, chunk: Chunk) -> tuple[pa.Table, R]:
        try:
            columns, result = self.label(chunk)
        except InputError as error:
            files = some((display(origin.path) for origin in chunk.origins), 3)
            raise InputError(f"{error} (among the rows of {files})") from error
        table = chunk.table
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


def _merge(combine: Callable[[list[R]], R], parts: list[_Written[R]]) -> _Written[R]:
    files, counts, results = zip(*parts, strict=True)
    return _Written(set().union(*files), sum(counts), combine(list(results)))
