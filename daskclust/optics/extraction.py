"""From the spanning tree to clusters of core points, by each of the four rules."""

from typing import NamedTuple

import numpy as np

from daskclust.geometry.placement import NOISE
from daskclust.optics.condensed import Condensed, condensed_tree
from daskclust.optics.levels import Levels, level_pieces
from daskclust.optics.noise import is_core, log_eps
from daskclust.optics.segments import splits_for
from daskclust.optics.spanning_tree import SpanningTree
from daskclust.optics.stability import stable_splits


class Cores(NamedTuple):
    labels: np.ndarray
    """Each point's cluster, if it is a core point, and otherwise -1."""
    eps: np.ndarray
    """For each cluster, how far from its core a row may lie and still belong to it."""
    structured: bool | None = None
    """Whether any split is deeper than chance would make it, if that was tested."""


def default_min_size(n_rows: int) -> int:
    return max(5, int(0.75 * n_rows**0.5))


def by_stability(tree: SpanningTree, min_size: int | None, n_clusters: int | None, dimension: int) -> Cores:
    n_rows = int(tree.counts.sum())
    if tree.n_points == 1:
        return Cores(np.zeros(1, np.int32), np.zeros(1), structured=False)
    nodes = condensed_tree(tree, min(min_size or default_min_size(n_rows), n_rows))
    edges, structured = stable_splits(tree, nodes)
    if n_clusters:
        edges = splits_for(tree, n_clusters, min_size)
    return _denoised(tree, nodes, tree.cut(edges), dimension)._replace(structured=structured)


def by_eps(tree: SpanningTree, eps: float, min_size: int | None) -> Cores:
    """DBSCAN's core clusters."""
    pieces = tree.cut(slice(np.searchsorted(tree.edges.weight, eps, side="right"), None))
    labels = _large_enough(tree, pieces, tree.core <= eps, min_size or 1)
    return Cores(labels, np.full(labels.max() + 1, eps))


def by_levels(tree: SpanningTree, levels: Levels, min_size: int | None) -> Cores:
    labels = _large_enough(tree, *level_pieces(tree, levels), min_size or default_min_size(int(tree.counts.sum())))
    sparsest = np.zeros(labels.max() + 2, np.int8)
    for part in tree.slices():
        np.maximum.at(sparsest, labels[part], levels.of_point[part])
    return Cores(labels, levels.eps[sparsest[:-1]])


def _denoised(tree: SpanningTree, nodes: Condensed, pieces: np.ndarray, dimension: int) -> Cores:
    limits = log_eps(tree, pieces)
    # The tree spreads copies out, which shortens its distances. Real rows are as far apart as ever.
    copies = tree.sizes(pieces) / tree.sums(pieces, len(limits), lambda part: 1 / tree.counts[part])
    pieces[~is_core(tree, nodes, pieces, limits)] = NOISE
    return Cores(pieces, np.exp(limits) * copies ** (1 / dimension))


def _large_enough(tree: SpanningTree, pieces: np.ndarray, core: np.ndarray, min_size: int) -> np.ndarray:
    is_cluster = tree.sums(pieces, pieces.max() + 1, core.__getitem__) >= min_size
    return np.where(is_cluster, is_cluster.cumsum(dtype=np.int32) - 1, np.int32(NOISE))[pieces]
