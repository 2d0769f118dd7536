"""The columns that a job adds to each chunk, and the tallies that it takes on the way."""

from dataclasses import dataclass

import pyarrow as pa

from daskclust.explain.tally import Tallier, Tally
from daskclust.io.arrays import to_arrow
from daskclust.io.parquet.source import Chunk
from daskclust.model.levels import MAIN
from daskclust.model.names import name_column, name_rows


@dataclass(frozen=True)
class Labelling:
    """Talliers, columns and tallies all go by level."""

    talliers: dict[str, Tallier]
    columns: dict[str, str]
    distance_column: str | None
    names: pa.Array | None
    """Of the main level, for each label from -2 upwards."""

    def label(self, chunk: Chunk) -> tuple[dict[str, pa.Array], dict[str, Tally]]:
        located = self.talliers[MAIN].labeller.locate(chunk.table)
        predictions = {level: tallier.labeller.label(*located) for level, tallier in self.talliers.items()}
        added = {self.columns[level]: to_arrow(own.labels) for level, own in predictions.items()}
        if self.names is not None:
            added[name_column(self.columns[MAIN])] = name_rows(self.names, predictions[MAIN].labels)
        if self.distance_column:
            added[self.distance_column] = pa.array(predictions[MAIN].distances, from_pandas=True)
        return added, {
            level: self.talliers[level].tally(chunk.first_row, chunk.table, own) for level, own in predictions.items()
        }

    def merge(self, chunks: list[dict[str, Tally]]) -> dict[str, Tally]:
        return {level: tallier.merge([own[level] for own in chunks]) for level, tallier in self.talliers.items()}
