"""Writing every row back with its label, and tallying the rows on the way."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.engine.partitions import count_from, first_rows
from daskclust.errors import InputError, RunError
from daskclust.explain.tally import Tallier, Tally
from daskclust.formatting import display
from daskclust.io.arrow_types import has_dictionary
from daskclust.io.parquet.logical_types import TypeKeeper
from daskclust.io.parquet.metadata import for_output
from daskclust.io.parquet.source import ParquetSource
from daskclust.io.source import result_field
from daskclust.io.storage import Storage
from daskclust.model.predictor import Placement


def write_labels(
    source: ParquetSource,
    storage: Storage,
    folder: str,
    tallier: Tallier,
    label_column: str,
    distance_column: str | None,
) -> Tally:
    """Write one file for each partition, named so that any sort keeps the input's order."""
    columns = source.schema.names
    starts = first_rows(source.lengths(columns))
    digits = max(len(str(len(starts))), 5)
    paths = [f"{folder}/part-{number:0{digits}}.parquet" for number in range(len(starts))]
    writer = _PartWriter(storage, tallier, source.type_keeper, label_column, distance_column)
    parts = source.read(columns).zip(list(zip(paths, starts, strict=True)), writer.write)
    tally = parts.reduce(tallier.merge, "Writing labels")
    if {entry.path for entry in storage.entries_if_any(folder)} != set(paths):
        raise RunError(f"the files that the workers wrote are not all in {display(folder)}")
    return tally


@dataclass(frozen=True)
class _PartWriter:
    storage: Storage
    tallier: Tallier
    type_keeper: TypeKeeper
    label_column: str
    distance_column: str | None

    def write(self, tables: Iterable[pa.Table], place: tuple[str, int]) -> Iterator[Tally]:
        (path, first_row), writer = place, None
        if self.storage.is_local and not os.path.isdir(os.path.dirname(path)):
            raise InputError(
                f"the workers cannot see the output folder {os.path.dirname(path)}. Use storage that every worker "
                "reaches at the same path, such as a shared mount or s3://"
            )
        with pa.OSFile(path, "w") if self.storage.is_local else self.storage.fs.open(path, "wb") as sink:
            try:
                for start, table in count_from(tables, first_row):
                    placement = self.tallier.placer.place(table)
                    labelled = self.type_keeper.typed(self._with_results(table, placement))
                    writer = writer or self._open(sink, for_output(labelled.schema))
                    _write(writer, labelled)
                    yield self.tallier.tally(start, table, placement)
            finally:
                if writer:
                    writer.close()

    def _with_results(self, table: pa.Table, placement: Placement) -> pa.Table:
        results = {self.label_column: pa.array(placement.labels)}
        if self.distance_column:
            results[self.distance_column] = pa.array(placement.distances, from_pandas=True)
        for name, values in results.items():
            table = table.append_column(result_field(name, values.type), values)
        return table

    def _open(self, sink: object, schema: pa.Schema) -> pq.ParquetWriter:
        # Floats seldom repeat, and trying a dictionary on them is most of the cost of writing them.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        has_nested_text = any(pa.types.is_nested(field.type) and "string" in str(field.type) for field in schema)
        return pq.ParquetWriter(sink, schema, use_dictionary=has_nested_text or repeating, **self.type_keeper.options)


def _write(writer: pq.ParquetWriter, table: pa.Table) -> None:
    if not any(map(has_dictionary, table.schema.types)):
        writer.write_table(table)
        return
    # One row group holds one dictionary, and the union of several could outgrow the type of its indexes.
    for batch in table.to_batches():
        writer.write_batch(batch)
