"""Each cluster's totals for a Lloyd pass, without measuring the rows that cannot have changed cluster."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.incomplete import assign_with_gaps, pool_with_gaps

ROUNDING = 1e-4  # The share of a distance that is allowed for its rounding error.
# The rest were set on the benchmark sets.
LEAST_SHARE, MOST_SHARE = 0.1, 0.45  # Of the rows, to keep as near a border.
AMPLE_REACH = 0.25  # Of a cluster's radius. Clusters that stand apart have so much with far fewer rows.
BORDER_SAMPLE = 4096  # Rows on which those shares are judged.
MIN_SAMPLES = 4  # Data smaller than this many samples is not worth splitting.
MIN_STEPS = 1.5  # Nor is a split that the centres would outrun in fewer steps like their last.
WANTED_STEPS = 6  # The border is made wide enough for so many, if the shares allow.


class _Split(NamedTuple):
    """A chunk, as it stood with the centres at their anchors."""

    settled: Cells
    """The totals of the rows that are far from any border."""
    border: Block
    labels: np.ndarray
    margins: np.ndarray
    """How much farther each row of the `border` was from its second centre than from its own."""


class RowSkipper:
    """Sets aside the totals of the rows that are far from any border, so that later passes skip them.

    While no centre is farther than `reach` from its anchor, those rows cannot change cluster.
    """

    def __init__(self, blocks: Partitions[Block], sample: Block, cutoff: float) -> None:
        self.blocks, self.sample, self.cutoff = blocks, sample, cutoff
        self.split: Partitions[_Split] | None = None
        self.anchors, self.reach = np.empty(0), 0.0

    def totals(self, centres: np.ndarray, last_step: float) -> Partitions[Cells]:
        """Each chunk's rows pooled by cluster. Those beyond the cutoff have k added to their key."""
        if self.split is None or moves(self.anchors, centres).max() > self.reach:
            self._split_afresh(centres, last_step)
        if self.split is None:
            return self.blocks.map(_totals, centres, self.cutoff)
        return self.split.map(_totals_of_split, centres, moves(self.anchors, centres))

    def _split_afresh(self, centres: np.ndarray, last_step: float) -> None:
        self.split, n_bytes = None, self.blocks.n_bytes
        if self.cutoff < np.inf or n_bytes < MIN_SAMPLES * self.sample.rows.nbytes or len(centres) == 1:
            return
        labels, margins = _margins(rows := self.sample.rows[:BORDER_SAMPLE], centres)
        shares = LEAST_SHARE, (MOST_SHARE if self.blocks.fits(2 * n_bytes) else LEAST_SHARE)
        least, most = np.maximum(np.quantile(margins, shares) / 2, 0)
        least = min(least, AMPLE_REACH * np.median(moves(centres[labels], rows)))
        self.anchors, self.reach = centres, float(np.clip(WANTED_STEPS * last_step, least, most))
        if self.reach >= MIN_STEPS * last_step:
            self.split = self.blocks.map(_split, centres, self.reach).cache(shares[1] * n_bytes, "Finding borders")


def moves(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.linalg.norm(after - before, axis=1)


def _totals(block: Block, centres: np.ndarray, cutoff: float = np.inf) -> Cells:
    labels, distances, _ = found = assign_with_gaps(block.rows, centres)
    keys = labels if cutoff == np.inf else np.where(distances > cutoff, labels + len(centres), labels)
    return pool_with_gaps(keys, block, centres, found)


def _margins(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, closest_dist_sq, second_dist_sq = assign_with_gaps(rows, centres)
    margins = np.sqrt(second_dist_sq, out=second_dist_sq)
    margins *= 1 - ROUNDING
    margins -= np.sqrt(closest_dist_sq, out=closest_dist_sq)
    return labels, margins


def _split(block: Block, centres: np.ndarray, reach: float) -> _Split:
    labels, margins = _margins(block.rows, centres)
    border = np.flatnonzero(margins <= 2 * reach)
    return _Split(pool(labels, *block, but=border), block.take(border), labels[border], margins[border])


def _totals_of_split(chunk: _Split, centres: np.ndarray, moved: np.ndarray) -> Cells:
    """A row keeps its centre unless that one's move and another's together use up its margin."""
    doubtful = np.flatnonzero(chunk.margins <= (moved + moved.max())[chunk.labels])
    kept = pool(chunk.labels, *chunk.border, but=doubtful)
    return merge([chunk.settled, kept, _totals(chunk.border.take(doubtful), centres)])
