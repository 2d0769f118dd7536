"""Labelling rows by their cheapest cluster."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from daskclust.geometry.placement import Placement, padded, spread_over
from daskclust.kmodes.centres import Centres
from daskclust.kmodes.layout import Layout


@dataclass(frozen=True)
class CostPlacer:
    layout: Layout
    centres: Centres

    @property
    def columns(self) -> list[str]:
        return self.layout.columns

    def place(self, table: pa.Table) -> Placement:
        rows, usable = self.layout.encode(table)
        return spread_over(usable, *self.centres.assign(rows))

    def gaps(self, table: pa.Table) -> dict[str, int]:
        return self.layout.gaps(table)

    def costs(self, table: pa.Table) -> np.ndarray:
        rows, usable = self.layout.encode(table)
        return padded(usable, self.centres.costs(rows), np.nan)

    def total_cost(self, table: pa.Table) -> float:
        block = self.layout.block(table)
        return float(block.weights @ self.centres.assign(block.rows)[1])
