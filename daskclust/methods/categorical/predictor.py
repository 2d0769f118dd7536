"""Labelling rows by their cheapest cluster."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from daskclust.features.layout import Layout
from daskclust.features.weights import block_of
from daskclust.methods.categorical.centres import Centres
from daskclust.model.predictor import Placement, padded, spread_over


@dataclass(frozen=True)
class CostPlacer:
    layout: Layout
    centres: Centres
    dtype = "float64"

    @property
    def encoder(self) -> Layout:
        return self.layout

    def place(self, table: pa.Table) -> Placement:
        rows, usable = self.layout.encode(table)
        return spread_over(usable, *self.centres.assign(rows))

    def to_centres(self, table: pa.Table) -> np.ndarray:
        rows, usable = self.layout.encode(table)
        return padded(usable, self.centres.costs(rows), np.nan)

    def total_cost(self, table: pa.Table) -> float:
        block = block_of(table, self.layout.encode)
        return float(block.weights @ self.centres.assign(block.rows)[1])
