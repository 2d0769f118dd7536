"""Which rows of a piece of the tree are dense enough to be its core."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from daskclust.methods.density.extraction.condensed import Condensed
from daskclust.methods.density.tree.spanning_tree import SpanningTree

BINS = 192
SPAN = (-3.0, 5.0)  # Of log K-dist, about a cluster's mean.
FENCE = 1.5
DETACHED = np.log(4)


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
    fence = high * step + FENCE * np.maximum((high - low) * step, 0.1)
    return means + SPAN[0] + np.minimum(fence, _valleys(counts, step) * step)


def is_core(tree: SpanningTree, nodes: Condensed, pieces: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Dense enough, and not in a small group far from the rest, unless the piece has no other core."""
    dense, attached = np.empty((2, tree.n_points), bool)
    for part in tree.slices():
        dense[part] = tree.log_core(part) <= limits[pieces[part]]
        attached[part] = nodes.log_entry(tree, part) <= limits[pieces[part]] + DETACHED
    attached &= dense
    is_small = (
        tree.sums(pieces, len(limits), attached.__getitem__) < tree.sums(pieces, len(limits), dense.__getitem__) / 2
    )
    return attached | (dense & is_small[pieces])


def _valleys(counts: np.ndarray, step: float) -> np.ndarray:
    """A blob's tail thins out steadily, but an even background makes a second peak of K-dists."""
    width = 0.12 / step
    smooth = gaussian_filter1d(counts, width, axis=1, mode="constant") * width * 2 * np.sqrt(np.pi)
    peak_after = np.maximum.accumulate(smooth[:, ::-1], axis=1)[:, ::-1]
    peak_before = np.maximum.accumulate(smooth, axis=1)
    peak = np.minimum(peak_before, peak_after)
    is_valley = (smooth < 0.7 * peak) & (peak - smooth > 2 * np.sqrt(peak + smooth))
    is_valley &= counts.cumsum(axis=1) > counts.sum(axis=1, keepdims=True) / 3
    return np.where(is_valley.any(axis=1), np.where(is_valley, smooth, np.inf).argmin(axis=1) + 1, np.inf)
