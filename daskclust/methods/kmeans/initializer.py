"""The centres that the passes start from, for a given k, found on the summary."""

from dataclasses import dataclass

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.breathing import Solution, grow, lloyd, search
from daskclust.geometry.cells import Cells
from daskclust.geometry.centre_index import MANY_CENTRES
from daskclust.geometry.regions import by_region
from daskclust.geometry.seeding import densest, density, density_seeds
from daskclust.geometry.ward import merged_to
from daskclust.methods.kmeans.network import network_seeds
from daskclust.methods.kmeans.parameters import KMeansParameters, Seeding, Similarity

SPARSE_SHARE = 0.05  # The least dense share of the weight, which may be outliers. Set on the benchmark sets.
ROUGH_NEIGHBOURHOOD = 320  # Cells. Density among so few is enough for seeds that a search will move.
BREATH_STEPS = 3  # Of Lloyd's, over all of many centres, where only a rough result is needed.


@dataclass(frozen=True)
class Initializer:
    init: Seeding | np.ndarray = "grid"
    similarity: Similarity = "inverse-distance"
    search: bool = True
    outlier_fraction: float = 0

    @classmethod
    def of(cls, parameters: KMeansParameters, init: Seeding | np.ndarray) -> "Initializer":
        return cls(init, parameters.similarity, parameters.search, parameters.outlier_fraction)

    def centres(self, cells: Cells, k: int) -> np.ndarray:
        if cells.count <= k:
            return cells.means
        if not isinstance(self.init, str) and not self.search:
            return self.init
        # Cells with no scatter are a few rows, and all their pairs would take a quarter of so short a fit.
        is_rough = self.search and not self.outlier_fraction and not cells.scatter.any()
        scores = density(cells, k, ROUGH_NEIGHBOURHOOD) if is_rough else density(cells, k)
        kept = densest(cells, scores, self.outlier_fraction, k)
        dense, starts = cells.take(kept), self._seeds(cells, scores, kept, k)
        if self.search and k <= MANY_CENTRES:  # Seeds that settle on the same clusters would repeat one search.
            settled = (lloyd(dense, seeds) for seeds in starts)
            starts = list({solution.cost: solution.centres for solution in settled}.values())
        solutions = [self.improve(dense, seeds) for seeds in starts]
        return min(solutions, key=lambda solution: solution.cost).centres

    def improve(self, cells: Cells, centres: np.ndarray, breath: int | None = None) -> Solution:
        if not self.search or len(centres) <= MANY_CENTRES:
            return search(cells, centres, breath) if self.search else lloyd(cells, centres)
        # A search of all the centres together would take time in the square of their number.
        # So one large breath shares them out, and then each region is searched by itself.
        grown = lloyd(cells, grow(cells, lloyd(cells, centres, BREATH_STEPS), len(centres)), BREATH_STEPS)
        clusters = cells.regroup(grown.labels)
        merged = merged_to(Block(clusters.means, clusters.weights), len(centres)).rows
        settled = lloyd(cells, merged if len(merged) == len(centres) else centres, BREATH_STEPS)
        centres = settled.centres.copy()
        for members, (own,) in by_region(centres, [settled.labels], "Searching the summary"):
            if len(own) > len(members):
                centres[members] = search(cells.take(own), centres[members], breath).centres
        return lloyd(cells, centres)

    def _seeds(self, cells: Cells, scores: np.ndarray, kept: np.ndarray, k: int) -> list[np.ndarray]:
        if not isinstance(self.init, str):
            return [self.init]
        if self.init == "network":
            return [network_seeds(cells.take(kept), k, self.similarity)]
        # Outliers mislead a start that sees all cells, and small clusters escape one that sees only dense ones.
        masks = [kept, densest(cells, scores, SPARSE_SHARE, k)] if self.outlier_fraction < SPARSE_SHARE else [kept]
        return [density_seeds(cells.take(mask), scores[mask], k) for mask in masks]
