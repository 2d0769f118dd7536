"""Labelling rows by their nearest centre."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from daskclust.features.pipeline import Space
from daskclust.features.weights import weights_of
from daskclust.geometry.nearest import assign_rows, squared_distances
from daskclust.model.predictor import NOISE, Placement, padded, spread_over


@dataclass(frozen=True)
class CentrePlacer:
    space: Space
    centres: np.ndarray
    cutoff: float = np.inf
    """The squared distance beyond which a row is noise."""

    @property
    def encoder(self) -> Space:
        return self.space

    @property
    def dtype(self) -> str:
        return self.space.dtype

    def place(self, table: pa.Table) -> Placement:
        rows, usable = self.space.encode(table)
        labels, squared, _ = assign_rows(rows, self.centres)
        labels[squared > self.cutoff] = NOISE
        return spread_over(usable, labels, np.sqrt(squared, dtype=float))

    def to_centres(self, table: pa.Table) -> np.ndarray:
        rows, usable = self.space.encode(table)
        return padded(usable, np.sqrt(squared_distances(rows, self.centres)).astype(rows.dtype), np.nan)

    def total_cost(self, table: pa.Table) -> float:
        labels, distances = self.place(table)
        return float(weights_of(table)[labels >= 0] @ distances[labels >= 0] ** 2)
