"""From the spanning tree to clusters of core points, by each of the four rules."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskclust.methods.density.extraction.condensed import condensed_tree
from daskclust.methods.density.extraction.density_levels import Levels, find_levels, level_pieces
from daskclust.methods.density.extraction.noise import DETACHED, is_core, log_eps, piles_in_noise
from daskclust.methods.density.extraction.segments import splits_for
from daskclust.methods.density.extraction.stability import is_discrete, stable_splits
from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.methods.parameters import as_rows
from daskclust.model.predictor import NOISE

DBSCAN_MIN_SAMPLES, STABILITY_MIN_SAMPLES = 5, 6  # As scikit-learn has it, and as set on the benchmark sets.
MIN_DEFAULT_SIZE, SIZE_PER_ROOT = 5, 0.75  # A cluster's rows, over the root of all rows. Set on the benchmark sets.


class Cores(NamedTuple):
    labels: np.ndarray
    """Each point's cluster, if it is a core point, and otherwise -1."""
    eps: np.ndarray
    """For each cluster, how far from its core a row may lie and still belong to it."""
    structured: bool | None = None
    """Whether any split is deeper than chance would make it, if that was tested."""


@dataclass(frozen=True)
class Rule:
    """Which of the four the parameters ask for."""

    is_by_levels: bool
    eps: list[float] | None
    n_clusters: int | None
    min_size: float | None
    """Rows, or a share of them."""
    dimension: int

    @property
    def spreads_copies(self) -> bool:
        """A given eps is a distance between real rows, and so needs the exact tree."""
        return self.eps is None

    @property
    def default_min_samples(self) -> int:
        return DBSCAN_MIN_SAMPLES if self.eps or self.is_by_levels else STABILITY_MIN_SAMPLES

    def levels(self, tree: SpanningTree) -> Levels:
        return find_levels(tree, self.eps if self.is_by_levels else None)

    def cores(self, tree: SpanningTree) -> Cores:
        min_size = math.ceil(as_rows(self.min_size, tree.n_rows)) if self.min_size else None
        if self.is_by_levels:
            return by_levels(tree, self.levels(tree), min_size, self.dimension if self.spreads_copies else None)
        return by_stability(tree, min_size, self.n_clusters, self.dimension)


def core_distances(tree: SpanningTree, min_samples: int) -> np.ndarray:
    """As DBSCAN has them: with `min_samples` of 1, each row is a full neighbourhood by itself."""
    return np.zeros(tree.n_points) if min_samples == 1 else tree.core


def default_min_size(n_rows: int) -> int:
    return max(MIN_DEFAULT_SIZE, int(SIZE_PER_ROOT * n_rows**0.5))


def by_stability(tree: SpanningTree, min_size: int | None, n_clusters: int | None, dimension: int) -> Cores:
    if tree.n_points == 1:
        return Cores(np.zeros(1, np.int32), np.zeros(1), structured=False)
    n_counted = int(tree.counts.sum())
    usual_size = default_min_size(n_counted)
    # Before `nodes`, since two hierarchies at once would raise the driver's peak memory.
    given_edges = splits_for(tree, n_clusters, min_size) if n_clusters else None
    if min_size:  # A size that is given is in rows, whatever the cap.
        nodes = condensed_tree(tree.uncapped(), min(min_size, tree.n_rows))
    else:
        nodes = condensed_tree(tree, min(usual_size, n_counted))
    edges, structured = stable_splits(tree, nodes)
    entry_edge = nodes.entry_edge
    del nodes  # The rest of it makes room for the cut.
    pile_size = max(min_size or 0, usual_size)
    if given_edges is not None:
        edges = given_edges
    elif not structured and is_discrete(tree, pile_size):
        is_pile = tree.copies >= pile_size
        return Cores(_numbered(is_pile), np.zeros(is_pile.sum()), structured=bool(is_pile.sum() > 1))

    pieces = tree.cut(edges)
    limits = log_eps(tree, pieces)
    eps = np.exp(limits) * tree.stretch(pieces, len(limits), dimension)
    core = is_core(tree, entry_edge, pieces, limits)

    # The cap keeps a pile from setting its cluster's density, but so many rows are never noise.
    points, piles = piles_in_noise(tree, core, pieces, eps, pile_size)
    core[points] = True
    if not n_clusters:
        is_remote = tree.log_entry(entry_edge, points) > limits[pieces[points]] + DETACHED
        remote = points[is_remote]
        _, firsts, numbers = np.unique(piles[is_remote], return_index=True, return_inverse=True)
        eps = np.append(eps, eps[pieces[remote[firsts]]])
        pieces[remote] = len(limits) + numbers
    return Cores(np.where(core, pieces, np.int32(NOISE)), eps, structured)


def by_levels(tree: SpanningTree, levels: Levels, min_size: int | None, dimension: int | None) -> Cores:
    """`dimension` is that in which the tree's copies were spread, if they were."""
    spans = levels.eps * (tree.stretch(levels.of_point, len(levels.eps), dimension) if dimension else 1)
    min_size = min_size or default_min_size(int(tree.counts.sum()))
    labels = _large_enough(tree, *level_pieces(tree, levels, spans), min_size)
    sparsest = np.zeros(labels.max() + 2, np.int8)
    for part in tree.slices():
        np.maximum.at(sparsest, labels[part], levels.of_point[part])
    return Cores(labels, spans[sparsest[:-1]])


def _large_enough(tree: SpanningTree, pieces: np.ndarray, core: np.ndarray, min_size: int) -> np.ndarray:
    sizes = tree.uncapped().sums(pieces, pieces.max() + 1, core.__getitem__)
    return _numbered(sizes >= min_size)[pieces]


def _numbered(is_cluster: np.ndarray) -> np.ndarray:
    return np.where(is_cluster, is_cluster.cumsum(dtype=np.int32) - 1, np.int32(NOISE))
