"""Lloyd passes over all rows, which take centres from nearly right to a local optimum."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.quantiles import column_quantiles
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.nearest import assign_rows, nearest, to_unit_length
from daskclust.geometry.seeding import farthest_first

FRONTIER_SHARE = 0.1


class Clustering(NamedTuple):
    centres: np.ndarray
    inliers: Cells
    """The rows within the cutoff, keyed by cluster."""
    outliers: Cells
    cutoff: float
    """The squared distance beyond which a row moves no centre."""
    n_passes: int


class _Frontier(NamedTuple):
    """Rows near a border between clusters, and the totals of the rest.

    While no centre is farther than `reach` from its anchor, the rest cannot change cluster.
    """

    anchors: np.ndarray
    reach: float
    chunks: Partitions[tuple[Cells, Block]]


@dataclass(frozen=True)
class LloydSolver:
    blocks: Partitions[Block]
    sample: Block
    max_iter: int
    tol: float
    spherical: bool = False
    momentum: bool = False
    """Whether to overshoot each step, which crosses the long flat stretches of overlapping clusters sooner."""

    def finish(self, centres: np.ndarray, cutoff: float, outlier_fraction: float) -> Clustering:
        return self.run_trimmed(centres, outlier_fraction) if outlier_fraction else self.run(centres, cutoff)

    def run(self, centres: np.ndarray, cutoff: float = np.inf) -> Clustering:
        """Iterate until moving the centres would gain less than `tol` of the SSE."""
        k, frontier = len(centres), None
        centres = self._shaped(centres)
        earlier, streak, last_sse, step = centres, 0, np.inf, 0.0
        for n_passes in range(1, self.max_iter + 1):
            if frontier is None or _farthest_move(frontier.anchors, centres) > frontier.reach:
                frontier = self._frontier(centres, step) if cutoff == np.inf else None
            chunks = (
                frontier.chunks.map(_add_frontier, centres) if frontier else self.blocks.map(_totals, centres, cutoff)
            )
            totals = chunks.reduce(merge, f"Refining centres, pass {n_passes}").rounded_reproducibly()
            inliers, outliers = totals.take(totals.keys < k), totals.take(totals.keys >= k)
            moved = centres.copy()
            moved[inliers.keys] = self._shaped(inliers.means)
            sse = inliers.sse(centres[inliers.keys])
            gain = sse - inliers.sse(moved[inliers.keys])
            if len(refilled := self._refill(moved[inliers.keys], k, cutoff)) > inliers.count:
                moved, frontier, k, last_sse = refilled, None, len(refilled), 0
            elif np.array_equal(moved, centres) or (n_passes > 1 and gain <= self.tol * sse):
                break
            if n_passes < self.max_iter:
                streak = streak + 1 if self.momentum and sse < last_sse and n_passes > 1 else 0
                ahead = self._shaped(moved + streak / (streak + 3) * (moved - earlier)) if streak else moved
                centres, earlier, last_sse, step = ahead, moved, sse, _farthest_move(centres, ahead)
        return Clustering(centres, inliers, outliers._replace(keys=outliers.keys - len(centres)), cutoff, n_passes)

    def run_trimmed(self, centres: np.ndarray, fraction: float) -> Clustering:
        """Ignore the `fraction` of the weight that is farthest from the centres."""
        sampled = nearest(self.sample.rows, self._shaped(centres)).first
        cutoff = np.quantile(sampled, 1 - fraction, weights=self.sample.weights, method="inverted_cdf")
        result, n_passes = self.run(centres, float(cutoff)), 0
        for passes in (self, self, replace(self, max_iter=1)):  # The cutoff and the centres shift each other.
            n_passes += result.n_passes
            exact = column_quantiles(self.blocks.map(_distances, result.centres), [1 - fraction]).item()
            if exact == result.cutoff:
                return result._replace(n_passes=n_passes)
            result = passes.run(result.centres, exact)
        return result._replace(n_passes=n_passes + 1)

    def _shaped(self, centres: np.ndarray) -> np.ndarray:
        return to_unit_length(centres) if self.spherical else centres

    def _refill(self, centres: np.ndarray, k: int, cutoff: float) -> np.ndarray:
        """Replace centres that lost all their rows with the sampled rows that are served worst."""
        if len(centres) == k:
            return centres
        rows = self.sample.rows[nearest(self.sample.rows, centres).first <= cutoff]
        return farthest_first(rows, centres, k).astype(float)

    def _frontier(self, centres: np.ndarray, step: float) -> _Frontier | None:
        """Make the next pass set aside the rows that are far from any border, so that later ones skip them."""
        if self.blocks.n_bytes < 4 * self.sample.rows.nbytes or len(centres) == 1:
            return None
        reach = max(float(np.quantile(_margins(self.sample.rows[:4096], centres)[1], FRONTIER_SHARE)) / 2, 0)
        if reach < 1.5 * step:
            return None
        chunks = self.blocks.map(_split, centres, reach)
        return _Frontier(centres, reach, chunks.cache(FRONTIER_SHARE * self.blocks.n_bytes, "Finding borders"))


def without_passes(cells: Cells, centres: np.ndarray, outlier_fraction: float) -> Clustering:
    """What the summary alone says of the centres, when the rows are not read again."""
    labels, distances, _ = assign_rows(cells.means, centres)
    reach, cutoff = distances + cells.variance, np.inf
    if outlier_fraction:
        cutoff = float(np.quantile(reach, 1 - outlier_fraction, weights=cells.weights, method="inverted_cdf"))
    inliers, outliers = (cells.take(side).regroup(labels[side]) for side in (reach <= cutoff, reach > cutoff))
    return Clustering(centres, inliers, outliers, cutoff, 0)


def _totals(block: Block, centres: np.ndarray, cutoff: float) -> Cells:
    labels, distances, _ = assign_rows(block.rows, centres)
    return pool(labels if cutoff == np.inf else labels + len(centres) * (distances > cutoff), *block)


def _distances(block: Block, centres: np.ndarray) -> Block:
    return Block(nearest(block.rows, centres).first[:, None], block.weights)


def _margins(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, first, second = assign_rows(rows, centres)
    return labels, np.sqrt(second) * (1 - 1e-4) - np.sqrt(first)  # The factor covers rounding.


def _split(block: Block, centres: np.ndarray, reach: float) -> tuple[Cells, Block]:
    labels, margins = _margins(block.rows, centres)
    near_border = margins <= 2 * reach
    labels[near_border] = len(centres)
    cells = pool(labels, *block)
    return cells.take(cells.keys < len(centres)), block.take(near_border)


def _add_frontier(chunk: tuple[Cells, Block], centres: np.ndarray) -> Cells:
    return merge([chunk[0], _totals(chunk[1], centres, np.inf)])


def _farthest_move(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.linalg.norm(after - before, axis=1).max())
