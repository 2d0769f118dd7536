"""Where clusters overlap, Lloyd needs dozens of passes. Most of them can do with far fewer rows."""

from dataclasses import dataclass, replace

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.sampling import rows_in_share
from daskclust.geometry.nearest import nearest
from daskclust.methods.kmeans.lloyd import Clustering, LloydSolver

# These were set on resampled real tables and overlapping blobs.
ROWS_PER_CENTRE, MAX_VALUES = 16_000, 4_000_000  # Of a rehearsal's sample. The second holds it to 32 MB.
MIN_ROWS_PER_CENTRE = 2000  # Fewer place a centre no better than the summary does.
MIN_SAVING = 4  # All the rows must be this many times those that stand for them.
NEAR_TIE, MIN_TIED = 1.1, 0.005  # Clusters overlap if this share of the rows has two centres within that ratio.
N_PARTS = 4  # Of a sample, for the threads. A fixed number, so that its sums are the same on any machine.


@dataclass(frozen=True, kw_only=True)
class ShortcutSolver(LloydSolver):
    n_distinct: float
    """An estimate. Unlike the rows or their weight, it is the same for a weight of four and for four copies."""

    def finish(self, centres: np.ndarray, cutoff: float, outlier_fraction: float) -> Clustering:
        k, width = centres.shape
        most = MAX_VALUES // width
        size = min(ROWS_PER_CENTRE * k, most)
        distinct_bytes = self.n_distinct * (self.sample.rows[0].nbytes + 8)
        is_mostly_copies = self.n_distinct <= most and MIN_SAVING * distinct_bytes <= self.blocks.n_bytes
        is_large = MIN_ROWS_PER_CENTRE * k <= size <= self.n_distinct / MIN_SAVING and not outlier_fraction
        if is_large and self._overlaps(centres):
            return self._after_rehearsal(centres, cutoff, size / self.n_distinct)
        if is_mostly_copies and self._overlaps(centres):  # The distinct rows, weighted, give the same sums.
            return LloydSolver.finish(replace(self, blocks=self._held(1)), centres, cutoff, outlier_fraction)
        return super().finish(centres, cutoff, outlier_fraction)

    def _overlaps(self, centres: np.ndarray) -> bool:
        _, closest_dist_sq, second_dist_sq = nearest(self.sample.rows, self._shaped(centres))
        return bool(np.mean(second_dist_sq < NEAR_TIE * closest_dist_sq) > MIN_TIED)

    def _held(self, share: float) -> Partitions[Block]:
        """That share of the distinct rows, in this process."""
        rows, weights = rows_in_share(self.blocks, share)
        pieces = zip(np.array_split(rows, N_PARTS), np.array_split(weights, N_PARTS), strict=True)
        return Partitions([[Block(*own)] for own in pieces], local=True, n_bytes=rows.nbytes)

    def _after_rehearsal(self, centres: np.ndarray, cutoff: float, share: float) -> Clustering:
        """Start from where the passes end on a sample, unless that misleads, as one with frequent rows may."""
        first, n_passes = replace(self, max_iter=1).run(centres, cutoff), 1
        on_sample = replace(self, blocks=self._held(share), floors=None, title="Refining centres on a sample")
        for start in (on_sample.run(centres, cutoff).centres, centres):
            if n_passes < self.max_iter and len(start) == len(centres):
                result = replace(self, max_iter=self.max_iter - n_passes).run(start, cutoff)
                n_passes += result.n_passes
                if result.cost <= first.cost and not self._breaks_floors(result):
                    return result._replace(n_passes=n_passes)
        return first._replace(n_passes=n_passes)
