"""Writing every row back with its label, and tallying the rows on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
from fsspec import AbstractFileSystem

from daskclust.engine.partitions import count_from, first_rows
from daskclust.errors import InputError, RunError
from daskclust.explain.tally import Tallier, Tally
from daskclust.formatting import display
from daskclust.io.parquet import ParquetSource
from daskclust.io.paths import is_local
from daskclust.io.schemas import has_dictionary


@dataclass(frozen=True)
class LabelWriter:
    fs: AbstractFileSystem
    folder: str
    tallier: Tallier
    label_column: str
    distance_column: str | None

    def write(self, source: ParquetSource) -> Tally:
        """Write one file for each partition, named so that any sort keeps the input's order."""
        columns = source.schema.names
        starts = first_rows(source.lengths(columns))
        digits = max(len(str(len(starts))), 5)
        places = [(f"part-{number:0{digits}}.parquet", start) for number, start in enumerate(starts)]
        tally = source.read(columns).zip(places, self._write_part).reduce(self.tallier.merge, "Writing labels")
        if len(self.fs.ls(self.folder, detail=False)) != len(places):
            raise RunError(f"the files that the workers wrote are not all in {display(self.folder)}")
        return tally

    def _write_part(self, tables: Iterable[pa.Table], place: tuple[str, int]) -> Iterator[Tally]:
        path, writer = f"{self.folder}/{place[0]}", None
        if is_local(self.fs) and not self.fs.isdir(self.folder):
            raise InputError(
                f"the workers cannot see the output folder {self.folder}. Use storage that every worker "
                "reaches at the same path, such as a shared mount or s3://"
            )
        with pa.OSFile(path, "w") if is_local(self.fs) else self.fs.open(path, "wb") as sink:
            try:
                for start, table in count_from(tables, place[1]):
                    placement = self.tallier.placer.place(table)
                    labelled = table.append_column(self.label_column, pa.array(placement.labels))
                    if self.distance_column:
                        distances = pa.array(placement.distances, from_pandas=True)
                        labelled = labelled.append_column(self.distance_column, distances)
                    writer = writer or _writer(sink, labelled.schema)
                    _write(writer, labelled)
                    yield self.tallier.tally(start, table, placement)
            finally:
                if writer:
                    writer.close()


def _writer(sink: object, schema: pa.Schema) -> pq.ParquetWriter:
    # Floats seldom repeat, and trying a dictionary on them is most of the cost of writing them.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    has_nested_text = any(pa.types.is_nested(field.type) and "string" in str(field.type) for field in schema)
    return pq.ParquetWriter(sink, schema, use_dictionary=has_nested_text or repeating)


def _write(writer: pq.ParquetWriter, table: pa.Table) -> None:
    if not any(map(has_dictionary, table.schema.types)):
        writer.write_table(table)
        return
    # One row group holds one dictionary, and the union of several could outgrow the type of its indexes.
    for batch in table.to_batches():
        writer.write_batch(batch)
