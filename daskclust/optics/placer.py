"""Labelling rows by their nearest exemplar."""

from dataclasses import dataclass

import pyarrow as pa

from daskclust.geometry.placement import Placement, spread_over
from daskclust.optics.exemplars import Exceptions, Exemplars
from daskclust.optics.metric import Embedding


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
