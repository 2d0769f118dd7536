"""Which rows of a piece of the tree are its core: those dense enough, and those in piles.

A pile is a point, or a tight group of points, with enough copies to be a cluster.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.methods.density.tree.union_find import connected_components

FENCE = 1.5  # Tukey's, in interquartile ranges.
# The rest were set on the benchmark sets. Spans and widths are of log K-dist.
BINS, SPAN = 192, (-3.0, 5.0)  # About a cluster's mean.
MIN_QUARTILE_RANGE, SMOOTHING_WIDTH = 0.1, 0.12
DETACHED = np.log(4)  # A group that joins its piece only at four times its eps is not part of its core.
VALLEY_OVER_PEAK, VALLEY_DEVIATIONS = 0.7, 2  # A valley is this low, and deeper than chance in the counts.


def log_eps(tree: SpanningTree, pieces: np.ndarray) -> np.ndarray:
    """Each piece's largest core K-dist: Tukey's fence, or the valley before a background of noise."""
    sizes = tree.sizes(pieces)
    means = tree.sums(pieces, len(sizes), tree.log_core) / sizes
    step = (SPAN[1] - SPAN[0]) / BINS
    counts = np.zeros((len(sizes), BINS))
    for part in tree.slices():
        bins = np.clip((tree.log_core(part) - means[pieces[part]] - SPAN[0]) / step, 0, BINS - 1).astype(int)
        np.add.at(counts.ravel(), pieces[part] * BINS + bins, tree.counts[part].astype(float))
    low, high = ((counts.cumsum(axis=1) < share * sizes[:, None]).sum(axis=1) + 1 for share in (0.25, 0.75))
    fence = high * step + FENCE * np.maximum((high - low) * step, MIN_QUARTILE_RANGE)
    return means + SPAN[0] + np.minimum(fence, _valleys(counts, step) * step)


def is_core(tree: SpanningTree, entry_edge: np.ndarray, pieces: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Dense enough, and not in a small group far from the rest, unless the piece has no other core."""
    dense, attached = np.empty((2, tree.n_points), bool)
    for part in tree.slices():
        dense[part] = tree.log_core(part) <= limits[pieces[part]]
        attached[part] = tree.log_entry(entry_edge, part) <= limits[pieces[part]] + DETACHED
    attached &= dense
    n_attached, n_dense = (tree.sums(pieces, len(limits), mask.__getitem__) for mask in (attached, dense))
    return attached | (dense & (n_attached < n_dense / 2)[pieces])


def piles_in_noise(
    tree: SpanningTree, core: np.ndarray, pieces: np.ndarray, eps: np.ndarray, pile_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The points outside the cores whose group would be a pile but for the cap, and a number for each one's group.

    A group's points are linked within their piece's eps.
    """
    loose = np.flatnonzero(~core)
    source, target, _, distance = tree.edges.take(~core[tree.edges.source] & ~core[tree.edges.target])
    is_link = distance <= eps[pieces[source]]
    groups, _ = connected_components(len(loose), loose.searchsorted(source), loose.searchsorted(target), is_link)
    copies, counts = (np.bincount(groups, values[loose]) for values in (tree.copies, tree.counts))
    # Most of a pile's rows are above the cap. A stretch of background with a few copies in it is not one.
    is_pile = (copies >= pile_size) & (counts < copies / 2)
    return loose[is_pile[groups]], groups[is_pile[groups]]


def _valleys(counts: np.ndarray, step: float) -> np.ndarray:
    """A blob's tail thins out steadily, but an even background makes a second peak of K-dists."""
    width = SMOOTHING_WIDTH / step
    smooth = gaussian_filter1d(counts, width, axis=1, mode="constant") * width * 2 * np.sqrt(np.pi)
    peak_after = np.maximum.accumulate(smooth[:, ::-1], axis=1)[:, ::-1]
    peak_before = np.maximum.accumulate(smooth, axis=1)
    peak = np.minimum(peak_before, peak_after)
    is_valley = (smooth < VALLEY_OVER_PEAK * peak) & (peak - smooth > VALLEY_DEVIATIONS * np.sqrt(peak + smooth))
    is_valley &= counts.cumsum(axis=1) > counts.sum(axis=1, keepdims=True) / 3  # The cluster keeps a third.
    return np.where(is_valley.any(axis=1), np.where(is_valley, smooth, np.inf).argmin(axis=1) + 1, np.inf)
