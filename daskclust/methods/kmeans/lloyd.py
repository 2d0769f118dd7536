"""Lloyd passes over all rows, which take centres from nearly right to a local optimum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.quantiles import column_quantiles
from daskclust.engine.records import join_records
from daskclust.geometry.cells import Cells, merge
from daskclust.geometry.nearest import nearest, to_unit_length
from daskclust.geometry.seeding import farthest_first
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.methods.kmeans.row_skipper import RowSkipper, moves


class Clustering(NamedTuple):
    centres: np.ndarray
    inliers: Cells
    """The rows within the cutoff, keyed by cluster."""
    outliers: Cells
    cutoff: float
    """The squared distance beyond which a row moves no centre."""
    n_passes: int
    keys: np.ndarray | None = None
    """Each row's cluster, plus k beyond the cutoff, if the rows are in memory and the passes kept that."""

    @classmethod
    def of(cls, totals: Cells, centres: np.ndarray, cutoff: float, n_passes: int) -> "Clustering":
        """From totals in which the rows beyond the cutoff have k added to their key."""
        k = len(centres)
        inliers, outliers = totals.take(totals.keys < k), totals.take(totals.keys >= k)
        return cls(centres, inliers, outliers._replace(keys=outliers.keys - k), cutoff, n_passes)

    @property
    def sizes(self) -> np.ndarray:
        """With the rows beyond the cutoff."""
        both = join_records([self.inliers, self.outliers])
        return np.bincount(both.keys, both.weights, len(self.centres))

    @property
    def sse(self) -> float:
        """Of the rows within the cutoff."""
        return self.inliers.sse(self.centres[self.inliers.keys])

    @property
    def cost(self) -> float:
        """What a pass lowers: the SSE, with the cutoff for each row beyond it."""
        return self.sse + float((self.outliers.weights * self.cutoff).sum())


@dataclass(frozen=True)
class LloydSolver:
    blocks: Partitions[Block]
    sample: Block
    max_iter: int
    tol: float
    spherical: bool = False
    momentum: bool = False
    """Whether to overshoot each step, which crosses the long flat stretches of overlapping clusters sooner."""
    floors: np.ndarray | None = None
    """The least weight of each cluster. The passes stop before one would fall below it."""
    title: str = "Refining centres"

    def finish(self, centres: np.ndarray, cutoff: float, outlier_fraction: float) -> Clustering:
        return self.run_trimmed(centres, outlier_fraction) if outlier_fraction else self.run(centres, cutoff)

    def run(self, centres: np.ndarray, cutoff: float = np.inf) -> Clustering:
        """Iterate until moving the centres would gain less than `tol` of the SSE."""
        k, centres, step = len(centres), self._shaped(centres), 0.0
        skipper, momentum = RowSkipper(self.blocks, self.sample, cutoff), Momentum(self._shaped)
        result: Clustering | None = None
        for n_passes in range(1, self.max_iter + 1):
            totals = skipper.totals(centres, step).reduce(merge, f"{self.title}, pass {n_passes}")
            latest = Clustering.of(totals.rounded_reproducibly(), centres, cutoff, n_passes)
            if self._breaks_floors(latest):
                break
            result, (moved, sse, gain) = latest, self._step(latest)
            if len(refilled := self._refill(moved[latest.inliers.keys], k, cutoff)) > latest.inliers.count:
                centres, k = refilled, len(refilled)
                skipper, momentum = RowSkipper(self.blocks, self.sample, cutoff), Momentum(self._shaped)
            elif np.array_equal(moved, centres) or (n_passes > 1 and gain <= self.tol * sse):
                break
            else:
                following = momentum.overshoot(moved, sse) if self.momentum else moved
                centres, step = following, moves(centres, following).max()
        return (result or latest)._replace(n_passes=n_passes)

    def run_trimmed(self, centres: np.ndarray, fraction: float) -> Clustering:
        """Ignore the `fraction` of the weight that is farthest from the centres."""
        sampled = nearest(self.sample.rows, self._shaped(centres)).closest_dist_sq
        cutoff = np.quantile(sampled, 1 - fraction, weights=self.sample.weights, method="inverted_cdf")
        result, n_passes = self.run(centres, float(cutoff)), 0
        for solver in (self, self, replace(self, max_iter=1)):  # The cutoff and the centres shift each other.
            n_passes += result.n_passes
            exact = column_quantiles(self.blocks.map(_distances, NearestCentre(result.centres)), [1 - fraction]).item()
            if exact == result.cutoff:
                return result._replace(n_passes=n_passes)
            result = solver.run(result.centres, exact)
        return result._replace(n_passes=n_passes + 1)

    def _step(self, result: Clustering) -> tuple[np.ndarray, float, float]:
        """The centres moved to their rows' means; the SSE before that, and how much the move lowers it."""
        inliers, moved = result.inliers, result.centres.copy()
        moved[inliers.keys] = self._shaped(inliers.means)
        sse = result.sse
        return moved, sse, sse - inliers.sse(moved[inliers.keys])

    def _breaks_floors(self, result: Clustering) -> bool:
        floors = self.floors
        return floors is not None and len(floors) == len(result.centres) and bool((result.sizes < floors).any())

    def _shaped(self, centres: np.ndarray) -> np.ndarray:
        return to_unit_length(centres) if self.spherical else centres

    def _refill(self, centres: np.ndarray, k: int, cutoff: float) -> np.ndarray:
        """Replace centres that lost all their rows with the sampled rows that are served worst."""
        if len(centres) == k:
            return centres
        rows = self.sample.rows[nearest(self.sample.rows, centres).closest_dist_sq <= cutoff]
        return farthest_first(rows, centres, k).astype(float)


@dataclass
class Momentum:
    """Nesterov's momentum, which starts again whenever the SSE fails to fall."""

    shaped: Callable[[np.ndarray], np.ndarray]
    streak: int = 0
    last_sse: float = -np.inf
    last_means: np.ndarray | float = 0

    def overshoot(self, means: np.ndarray, sse: float) -> np.ndarray:
        self.streak = self.streak + 1 if sse < self.last_sse else 0
        step, self.last_means, self.last_sse = means - self.last_means, means, sse
        return self.shaped(means + self.streak / (self.streak + 3) * step) if self.streak else means


def without_passes(cells: Cells, centres: np.ndarray, outlier_fraction: float, cutoff: float = np.inf) -> Clustering:
    """What the summary alone says of the centres. A `cutoff` that is known counts before the fraction."""
    labels, distances = NearestCentre(centres).nearest(cells.means)
    reach = distances + cells.variance
    if outlier_fraction and cutoff == np.inf:
        cutoff = float(np.quantile(reach, 1 - outlier_fraction, weights=cells.weights, method="inverted_cdf"))
    inliers, outliers = (cells.take(side).regroup(labels[side]) for side in (reach <= cutoff, reach > cutoff))
    return Clustering(centres, inliers, outliers, cutoff, 0)


def _distances(block: Block, predictor: NearestCentre) -> Block:
    return Block(predictor.nearest(block.rows)[1][:, None], block.weights)
