"""Lloyd passes over all rows, which take centres from nearly right to a local optimum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.quantiles import column_quantiles
from daskclust.engine.records import join_records
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.incomplete import assign_with_gaps, pool_with_gaps
from daskclust.geometry.nearest import nearest, to_unit_length
from daskclust.geometry.seeding import farthest_first
from daskclust.methods.kmeans.predictor import NearestCentre

ROUNDING = 1e-4  # The share of a distance that is allowed for its rounding error.
# The rest were set on the benchmark sets.
BORDER_SHARE, BORDER_SAMPLE = 0.1, 4096  # The share of rows kept as near a border, as judged on this many.
MIN_SAMPLES = 4  # Data smaller than this many samples is not worth splitting.
MIN_STEPS = 1.5  # Nor is a split that the centres would outrun in fewer steps like their last.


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

    def finish(self, centres: np.ndarray, cutoff: float, outlier_fraction: float) -> Clustering:
        return self.run_trimmed(centres, outlier_fraction) if outlier_fraction else self.run(centres, cutoff)

    def run(self, centres: np.ndarray, cutoff: float = np.inf) -> Clustering:
        """Iterate until moving the centres would gain less than `tol` of the SSE."""
        k, centres, step = len(centres), self._shaped(centres), 0.0
        skipper, momentum = _RowSkipper(self.blocks, self.sample, cutoff), Momentum(self._shaped)
        result: Clustering | None = None
        for n_passes in range(1, self.max_iter + 1):
            totals = skipper.totals(centres, step).reduce(merge, f"Refining centres, pass {n_passes}")
            latest = Clustering.of(totals.rounded_reproducibly(), centres, cutoff, n_passes)
            if self._breaks_floors(latest):
                return result._replace(n_passes=n_passes) if result else latest
            result, (moved, sse, gain) = latest, self._step(latest)
            if len(refilled := self._refill(moved[latest.inliers.keys], k, cutoff)) > latest.inliers.count:
                moved, k = refilled, len(refilled)
                skipper, momentum = _RowSkipper(self.blocks, self.sample, cutoff), Momentum(self._shaped)
            elif np.array_equal(moved, centres) or (n_passes > 1 and gain <= self.tol * sse):
                break
            if n_passes < self.max_iter:
                following = momentum.overshoot(moved, sse) if self.momentum else moved
                centres, step = following, _farthest_move(centres, following)
        return latest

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
        sse = inliers.sse(result.centres[inliers.keys])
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


class _RowSkipper:
    """Sets aside the totals of the rows that are far from any border, so that later passes skip them.

    While no centre is farther than `reach` from its anchor, those rows cannot change cluster.
    """

    def __init__(self, blocks: Partitions[Block], sample: Block, cutoff: float) -> None:
        self.blocks, self.sample, self.cutoff = blocks, sample, cutoff
        self.split: Partitions[tuple[Cells, Block]] | None = None
        self.anchors, self.reach = np.empty(0), 0.0

    def totals(self, centres: np.ndarray, last_step: float) -> Partitions[Cells]:
        """Each chunk's rows pooled by cluster. Those beyond the cutoff have k added to their key."""
        if self.split is None or _farthest_move(self.anchors, centres) > self.reach:
            self._split_afresh(centres, last_step)
        if self.split is None:
            return self.blocks.map(_totals, centres, self.cutoff)
        return self.split.map(_totals_of_split, centres)

    def _split_afresh(self, centres: np.ndarray, last_step: float) -> None:
        self.split = None
        if self.cutoff < np.inf or self.blocks.n_bytes < MIN_SAMPLES * self.sample.rows.nbytes or len(centres) == 1:
            return
        _, margins = _margins(self.sample.rows[:BORDER_SAMPLE], centres)
        self.anchors, self.reach = centres, max(float(np.quantile(margins, BORDER_SHARE)) / 2, 0)
        if self.reach >= MIN_STEPS * last_step:
            chunks = self.blocks.map(_split, centres, self.reach)
            self.split = chunks.cache(BORDER_SHARE * self.blocks.n_bytes, "Finding borders")


def without_passes(cells: Cells, centres: np.ndarray, outlier_fraction: float, cutoff: float = np.inf) -> Clustering:
    """What the summary alone says of the centres. A `cutoff` that is known counts before the fraction."""
    labels, distances = NearestCentre(centres).nearest(cells.means)
    reach = distances + cells.variance
    if outlier_fraction and cutoff == np.inf:
        cutoff = float(np.quantile(reach, 1 - outlier_fraction, weights=cells.weights, method="inverted_cdf"))
    inliers, outliers = (cells.take(side).regroup(labels[side]) for side in (reach <= cutoff, reach > cutoff))
    return Clustering(centres, inliers, outliers, cutoff, 0)


def _totals(block: Block, centres: np.ndarray, cutoff: float) -> Cells:
    labels, distances, _ = found = assign_with_gaps(block.rows, centres)
    keys = labels if cutoff == np.inf else np.where(distances > cutoff, labels + len(centres), labels)
    return pool_with_gaps(keys, block, centres, found)


def _distances(block: Block, predictor: NearestCentre) -> Block:
    return Block(predictor.nearest(block.rows)[1][:, None], block.weights)


def _margins(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, closest_dist_sq, second_dist_sq = assign_with_gaps(rows, centres)
    return labels, np.sqrt(second_dist_sq) * (1 - ROUNDING) - np.sqrt(closest_dist_sq)


def _split(block: Block, centres: np.ndarray, reach: float) -> tuple[Cells, Block]:
    labels, margins = _margins(block.rows, centres)
    near_border = margins <= 2 * reach
    labels[near_border] = len(centres)
    cells = pool(labels, *block)
    return cells.take(cells.keys < len(centres)), block.take(near_border)


def _totals_of_split(chunk: tuple[Cells, Block], centres: np.ndarray) -> Cells:
    settled, near_border = chunk
    return merge([settled, _totals(near_border, centres, np.inf)])


def _farthest_move(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.linalg.norm(after - before, axis=1).max())
