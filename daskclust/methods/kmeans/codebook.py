"""The grid's stand-in for wide rows. Ten cuts of single columns say little among hundreds, so cells go by centres."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.records import rows_by_group
from daskclust.geometry.cells import Cells
from daskclust.geometry.deviations import Deviations
from daskclust.methods.kmeans.grid import RING_RADII, RINGS
from daskclust.methods.kmeans.oversplit import find_regions, split_region
from daskclust.methods.kmeans.predictor import NearestCentre


class Codebook(NamedTuple):
    regions: NearestCentre
    parts: list[NearestCentre]
    """The centres within each region."""
    variance: float
    """The typical squared distance of a row from its centre, by which the rings go."""

    @classmethod
    def of(cls, sample: Block, n_cells: int) -> "Codebook":
        # The root makes the two searches for a row equally long; half of it gives fewer borders at little cost.
        regions = find_regions(sample, round(n_cells**0.5 / 2))
        labels, _ = regions.nearest(sample.rows)
        used, labels = np.unique_inverse(labels)
        members = [sample.take(own) for own in rows_by_group(labels, len(used))]
        parts = [NearestCentre(split_region(own, n_cells * len(own.rows) / len(sample.rows)).rows) for own in members]
        dist_sq = np.concatenate([part.nearest(own.rows)[1] for part, own in zip(parts, members, strict=True)])
        variance = float(np.median(dist_sq[dist_sq > 0])) if dist_sq.any() else 0
        return cls(NearestCentre(regions.centres[used]), parts, variance)

    @property
    def centres(self) -> np.ndarray:
        return np.vstack([part.centres for part in self.parts], dtype=float)

    def summarise(self, blocks: Partitions[Block]) -> tuple[Cells, int]:
        """The cells of all rows, and the number of those. A cell's scatter is spread evenly over the columns."""
        sums, centres = blocks.stream(self._sum).reduce(Deviations.merge, "Summarising rows", fan_in=2), self.centres
        cells, width = sums.as_cells(centres), centres.shape[1]
        return cells._replace(scatter=np.repeat(cells.scatter / width, width, axis=1)), sums.n_rows

    def _sum(self, blocks: Iterable[Block]) -> Iterator[Deviations]:
        centres, starts = self.centres, np.cumsum([0, *(len(part.centres) for part in self.parts)])
        sums, limits = Deviations.zeros(RINGS * len(centres), centres.shape[1]), np.square(RING_RADII) * self.variance
        for block in blocks:
            keys = np.empty(len(block.rows), np.int64)
            members = rows_by_group(self.regions.nearest(block.rows)[0], len(self.parts))
            for part, start, own in zip(self.parts, starts, members, strict=False):
                labels, dist_sq = part.nearest(block.rows[own])
                keys[own] = start + labels + len(centres) * np.searchsorted(limits, dist_sq)
            sums = sums.added(keys, block, centres)
        yield sums
