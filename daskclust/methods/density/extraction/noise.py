"""Which rows of a piece of the tree are dense enough to be its core."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from daskclust.engine.tasks import Task, Tasks
from daskclust.geometry.cells import distinct_slots
from daskclust.methods.density.extraction.segments import Placed, Segmentation
from daskclust.model.predictor import NOISE

FENCE = 1.5  # Tukey's, in interquartile ranges.
# The rest were set on the benchmark sets. Spans and widths are of log K-dist.
BINS, SPAN = 192, (-3.0, 5.0)  # About a cluster's mean.
MIN_QUARTILE_RANGE, SMOOTHING_WIDTH = 0.1, 0.12
DETACHED = np.log(4)  # A group that joins its piece only at four times its eps is not part of its core.
VALLEY_OVER_PEAK, VALLEY_DEVIATIONS = 0.7, 2  # A valley is this low, and deeper than chance in the counts.

STEP = (SPAN[1] - SPAN[0]) / BINS
BATCH_PIECES = 4096  # At a time, so that a small minimum size does not fill the driver with temporaries.


class Pieces(NamedTuple):
    """What the cuts leave of the tree."""

    of_segment: np.ndarray
    log_eps: np.ndarray
    """The largest K-dist of each one's core."""
    log_entry: np.ndarray
    """The latest that a row of its core may have joined it."""

    def cores(self, placed: Placed) -> np.ndarray:
        """A tile's labels, with noise for all but the core points."""
        piece = self.of_segment.take(placed.segment)
        is_core = (placed.log_core <= self.log_eps.take(piece)) & (placed.log_entry <= self.log_entry.take(piece))
        return np.where(is_core, piece, np.int32(NOISE))


def measure_pieces(tasks: Tasks, found: Segmentation, of_segment: np.ndarray) -> Pieces:
    """A piece's eps is Tukey's fence on its K-dists, or the valley before a background of noise."""
    floors = np.bincount(of_segment, found.log_core) / np.bincount(of_segment, found.segments.sizes) + SPAN[0]
    histograms = _add_up(tasks, found.placed, of_segment, floors)
    batches = np.array_split(histograms, len(floors) // BATCH_PIECES + 1, axis=1)
    limits, is_scattered = map(np.concatenate, zip(*(_limits(*own) for own in batches), strict=True))
    log_eps = floors + limits * STEP
    # A small group far from the rest is no part of the core, unless the piece has little else.
    return Pieces(of_segment, log_eps, np.where(is_scattered, np.inf, log_eps + DETACHED))


def _limits(counts: np.ndarray, late_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each piece's log eps in bins, and whether most of the rows within it are detached."""
    below = counts.cumsum(axis=1)
    low, high = ((below < share * below[:, -1:]).sum(axis=1) + 1 for share in (0.25, 0.75))
    limits = np.minimum(high + FENCE * np.maximum(high - low, MIN_QUARTILE_RANGE / STEP), _valleys(counts))
    n_dense, n_attached = (own.sum(axis=1, where=np.arange(BINS) < limits[:, None]) for own in (counts, late_counts))
    return limits, n_attached < n_dense / 2


def _add_up(tasks: Tasks, placed: list[Task[Placed]], of_segment: np.ndarray, floors: np.ndarray) -> np.ndarray:
    shared, total = (tasks.share(of_segment), tasks.share(floors)), np.zeros((2, len(floors), BINS))
    for present, counts in tasks.stream(
        [tasks.call(_histograms, own, *shared) for own in placed], "Measuring clusters"
    ):
        total[:, present] += counts
    return total


def _histograms(placed: Placed, of_segment: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tile's pieces, and two of each: of log K-dist, and of the least log eps that would make a row core."""
    present, slots = distinct_slots(of_segment.take(placed.segment))
    own_floors, histograms = floors[present].take(slots), []
    for values in (placed.log_core, np.maximum(placed.log_core, placed.log_entry - DETACHED)):
        bins = np.clip((values - own_floors) / STEP, 0, BINS - 1).astype(int)
        histograms.append(np.bincount(slots * BINS + bins, placed.counts, len(present) * BINS).reshape(-1, BINS))
    return present, np.array(histograms)


def _valleys(counts: np.ndarray) -> np.ndarray:
    """A blob's tail thins out steadily, but an even background makes a second peak of K-dists."""
    width = SMOOTHING_WIDTH / STEP
    smooth = gaussian_filter1d(counts, width, axis=1, mode="constant") * width * 2 * np.sqrt(np.pi)
    peak_after = np.maximum.accumulate(smooth[:, ::-1], axis=1)[:, ::-1]
    peak_before = np.maximum.accumulate(smooth, axis=1)
    peak = np.minimum(peak_before, peak_after)
    is_valley = (smooth < VALLEY_OVER_PEAK * peak) & (peak - smooth > VALLEY_DEVIATIONS * np.sqrt(peak + smooth))
    is_valley &= counts.cumsum(axis=1) > counts.sum(axis=1, keepdims=True) / 3  # The cluster keeps a third.
    return np.where(is_valley.any(axis=1), np.where(is_valley, smooth, np.inf).argmin(axis=1) + 1, np.inf)
