"""Lloyd passes over all rows, which take centres from nearly right to a local optimum."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from daskclust.engine.partitions import Partitions
from daskclust.engine.quantiles import column_quantiles
from daskclust.engine.sampling import Block
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.nearest import nearest
from daskclust.geometry.seeding import farthest_first

FRONTIER_SHARE = 0.15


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
class Passes:
    blocks: Partitions[Block]
    sample: Block
    max_iter: int
    tol: float
    spherical: bool = False

    def run(self, centres: np.ndarray, cutoff: float = np.inf) -> Clustering:
        """Iterate until moving the centres would gain less than `tol` of the SSE."""
        k, frontier = len(centres), None
        centres = self._shaped(centres)
        for n_passes in range(1, self.max_iter + 1):
            title = f"Refining centres, pass {n_passes}"
            if frontier and _farthest_move(frontier.anchors, centres) <= frontier.reach:
                totals = frontier.chunks.map(_add_frontier, centres).reduce(merge, title).steadied()
            else:
                totals, frontier = self.blocks.map(_totals, centres, cutoff).reduce(merge, title).steadied(), None
            inliers, outliers = totals.take(totals.keys < k), totals.take(totals.keys >= k)
            moved = centres.copy()
            moved[inliers.keys] = self._shaped(inliers.means)
            sse = inliers.sse(centres[inliers.keys])
            gain = sse - inliers.sse(moved[inliers.keys])
            if len(refilled := self._refill(moved[inliers.keys], k, cutoff)) > inliers.count:
                moved, frontier, k = refilled, None, len(refilled)
            elif np.array_equal(moved, centres) or (n_passes > 1 and gain <= self.tol * sse):
                break
            elif frontier is None and cutoff == np.inf and gain > 20 * self.tol * sse and n_passes > 1:
                frontier = self._frontier(moved, _farthest_move(centres, moved), inliers.weights.sum())
            if n_passes < self.max_iter:
                centres = moved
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

    def _frontier(self, centres: np.ndarray, step: float, weight: float) -> _Frontier | None:
        reach = float(np.quantile(_margins(self.sample.rows, centres)[1], FRONTIER_SHARE)) / 2
        if not 3 * step < reach < np.inf or weight == self.sample.weights.sum():
            return None
        chunks = self.blocks.map(_split, centres, reach)
        return _Frontier(centres, reach, chunks.cache(FRONTIER_SHARE * self.blocks.n_bytes, "Finding borders"))


def to_unit_length(centres: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(centres, axis=1, keepdims=True)
    return centres / np.where((lengths > 0) & (np.abs(lengths - 1) > 1e-15), lengths, 1)


def assign_rows(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`nearest`, with ties going by the centres' coordinates, so that renumbering them moves no row."""
    order = np.lexsort(centres.T[::-1])
    labels, first, second = nearest(rows, centres[order])
    return order[labels], first, second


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
    cells = pool(np.where(near_border, len(centres), labels), *block)
    return cells.take(cells.keys < len(centres)), block.take(near_border)


def _add_frontier(chunk: tuple[Cells, Block], centres: np.ndarray) -> Cells:
    return merge([chunk[0], _totals(chunk[1], centres, np.inf)])


def _farthest_move(before: np.ndarray, after: np.ndarray) -> float:
    return float(np.linalg.norm(after - before, axis=1).max())
