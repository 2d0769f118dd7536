"""Labelling rows by their nearest exemplar."""

from dataclasses import dataclass

import pyarrow as pa

from daskclust.methods.density.extraction.exemplars import Exceptions, Exemplars
from daskclust.methods.density.metric import Embedding
from daskclust.model.predictor import Placement, spread_over


@dataclass(frozen=True)
class DensityPlacer:
    embedding: Embedding
    exemplars: Exemplars
    exceptions: Exceptions | None = None
    """With these, the fitted rows get their exact labels, in whatever order they are read."""

    @property
    def encoder(self) -> Embedding:
        return self.embedding

    def place(self, table: pa.Table) -> Placement:
        rows, usable = self.embedding.encode(table)
        labels, reachability = self.exemplars.classify(rows)
        if self.exceptions:
            self.exceptions.correct(rows, labels)
        return spread_over(usable, labels, self.embedding.from_chords(reachability))
