"""Lloyd passes for wide rows or many centres. An exact pass lists each row's near centres, for the next to try."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.geometry.centre_index import NONE, CentreIndex, nearest_listed
from daskclust.geometry.deviations import Deviations
from daskclust.geometry.incomplete import shortlists_with_gaps
from daskclust.methods.kmeans.lloyd import Clustering, LloydSolver, Momentum

LENGTH = 8  # Of a shortlist. This and the next two were set on the benchmarks.
SLACK = 3.0  # Over the root of the width, since distances differ less in more dimensions: 15% at 384.
TOL_SHARE = 0.3  # Shortlist passes go on to this share of `tol`, so that the next exact pass is likely the last.
SHORTLIST_BYTES = 4 * LENGTH

Listed = Partitions[tuple[Block, np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class ShortlistSolver(LloydSolver):
    n_rows: int
    keeps_labels: bool = True
    """Whether to give each row's cluster too, if the rows are in this process."""

    def run(self, centres: np.ndarray, cutoff: float = np.inf) -> Clustering:
        """Iterate until an exact pass shows that moving the centres would gain less than `tol` of the SSE."""
        centres, n_passes = self._shaped(centres), 0
        result: Clustering | None = None
        while True:
            n_passes += 1
            search = partial(_shortlists, CentreIndex(centres, self.sample.rows.dtype), cutoff)
            title = f"Searching all centres, pass {n_passes}"
            listed = self.blocks.beside(search, self.n_rows * SHORTLIST_BYTES, title)
            latest = self._pass(listed, centres, cutoff, n_passes, is_exact=True)
            if self._breaks_floors(latest):
                return result._replace(n_passes=n_passes) if result else latest
            result, (moved, sse, gain) = latest, self._step(latest)
            if n_passes == self.max_iter:
                break
            is_settled = gain <= self.tol * sse
            if not is_settled:
                latest, moved = self._descend(listed, result, moved)
                n_passes, is_settled = latest.n_passes, moved is result.centres
            used = latest.inliers.keys
            if len(refilled := self._refill(moved[used], len(centres), cutoff)) > len(used):
                moved = self._shaped(refilled)
            elif is_settled:
                break
            centres = moved
        parts = listed.collect(_first_listed, "Keeping the labels") if self.keeps_labels and listed.local else None
        return result._replace(n_passes=n_passes, keys=np.concatenate(list(chain(*parts))) if parts else None)

    def _descend(self, listed: Listed, exact: Clustering, centres: np.ndarray) -> tuple[Clustering, np.ndarray]:
        """Passes over the lists, which leave one for an exact pass. Gives the last sound one, and the next centres."""
        momentum, kept = Momentum(self._shaped), exact
        for n_passes in range(exact.n_passes + 1, self.max_iter):
            latest = self._pass(listed, centres, exact.cutoff, n_passes, is_exact=False)
            if self._breaks_floors(latest):
                return kept._replace(n_passes=n_passes), kept.centres
            kept, (moved, sse, gain) = latest, self._step(latest)
            if gain <= TOL_SHARE * self.tol * sse:
                return kept, moved if self.floors is None or not self.floors.any() else kept.centres
            centres = momentum.overshoot(moved, sse) if self.momentum else moved
        return kept, centres

    def _pass(self, listed: Listed, centres: np.ndarray, cutoff: float, n_passes: int, is_exact: bool) -> Clustering:
        sums = listed.stream(partial(_deviations, centres, cutoff < np.inf, is_exact))
        totals = sums.reduce(Deviations.merge, f"Refining centres, pass {n_passes}", fan_in=2).as_cells(centres)
        return Clustering.of(totals, centres, cutoff, n_passes)


def _shortlists(index: CentreIndex, cutoff: float, block: Block) -> np.ndarray:
    """A row beyond the cutoff lists only its centre, with k added."""
    listed, dist_sq = shortlists_with_gaps(block.rows, index, LENGTH, SLACK / block.rows.shape[1] ** 0.5)
    is_far = dist_sq[:, 0] > cutoff
    listed[is_far, 0] += len(index.centres)
    listed[is_far, 1:] = NONE
    return listed


def _deviations(
    centres: np.ndarray, has_cutoff: bool, is_exact: bool, chunks: Iterable[tuple[Block, np.ndarray]]
) -> Iterator[Deviations]:
    sums, typed = Deviations.zeros(len(centres) * (1 + has_cutoff), centres.shape[1]), centres
    for block, listed in chunks:
        if not is_exact:
            typed = typed.astype(block.rows.dtype, copy=False)
        keys = listed[:, 0].astype(np.int64) if is_exact else nearest_listed(block.rows, typed, listed)
        sums = sums.added(keys, block, centres)
    yield sums


def _first_listed(chunks: Iterable[tuple[Block, np.ndarray]]) -> list[np.ndarray]:
    return [listed[:, 0] for _, listed in chunks]
