"""From the tiles to clusters of core points, by each of the four rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task
from daskclust.methods.density.extraction.dbscan import core_clusters
from daskclust.methods.density.extraction.density_levels import Levels, find_levels, level_clusters
from daskclust.methods.density.extraction.merging import TOO_FEW_TO_TEST, hierarchy
from daskclust.methods.density.extraction.nesting import SegmentTree
from daskclust.methods.density.extraction.noise import measure_pieces
from daskclust.methods.density.extraction.piles import cores_with_piles
from daskclust.methods.density.extraction.segments import find_segments
from daskclust.methods.density.tiling.tiles import Tiling
from daskclust.methods.density.tree.build import TiledTree, k_dist_rank
from daskclust.methods.density.tree.gather import gather_tree
from daskclust.methods.density.tree.k_distances import k_dists_of
from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.methods.density.tree.union_find import numbered
from daskclust.methods.parameters import as_rows

DBSCAN_MIN_SAMPLES, STABILITY_MIN_SAMPLES = 5, 6  # As scikit-learn has it, and as set on the benchmark sets.
MIN_DEFAULT_SIZE, SIZE_PER_ROOT = 5, 0.75  # A pile's rows, or a cluster's by levels. Set on the benchmark sets.


class Cores(NamedTuple):
    labels: list[Task[np.ndarray]]
    """For each tile, each point's cluster if it is a core point, and otherwise -1."""
    eps: np.ndarray
    """For each cluster, how far from its core a row may lie and still belong to it."""
    k_dists_of: Callable[[np.ndarray], np.ndarray]
    """Of the points with given ids."""
    structured: bool | None = None
    """Whether any cut is deeper than chance would make it, if that was tested."""
    segments: SegmentTree | None = None
    """What the clusters were cut from, if there is a hierarchy."""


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

    def min_rows(self, tiling: Tiling) -> int | None:
        return math.ceil(as_rows(self.min_size, tiling.n_rows)) if self.min_size else None

    def levels(self, tree: SpanningTree) -> Levels:
        return find_levels(tree, self.eps if self.is_by_levels else None)


def core_distances(tree: SpanningTree, min_samples: int) -> np.ndarray:
    """As DBSCAN has them: with `min_samples` of 1, each row is a full neighbourhood by itself."""
    return np.zeros(tree.n_points) if min_samples == 1 else tree.core


def default_min_size(n_rows: int) -> int:
    return max(MIN_DEFAULT_SIZE, int(SIZE_PER_ROOT * n_rows**0.5))


def by_eps(tiling: Tiling, eps: float, min_samples: int, min_size: int | None) -> Cores:
    labels, n_clusters = core_clusters(tiling, eps, min_samples, min_size or 1)
    return Cores(labels, np.full(n_clusters, eps, float), partial(k_dists_of, tiling, k=k_dist_rank(min_samples)))


def by_levels(tiling: Tiling, tree: SpanningTree, rule: Rule) -> Cores:
    min_size = rule.min_rows(tiling) or default_min_size(int(tree.counts.sum()))
    labels, eps = level_clusters(tree, rule.levels(tree), min_size, rule.dimension if rule.spreads_copies else None)
    return Cores(tiling.share(labels), eps, partial(np.take, tree.core))


def by_hierarchy(tree: TiledTree, min_size: int | None, n_clusters: int | None, dimension: int) -> Cores:
    """The default, and that for a given number of clusters."""
    tiling = tree.tiling
    if tiling.n_points == 1:
        return Cores(tiling.share(np.zeros(1, np.int32)), np.zeros(1), tree.k_dists_of, structured=False)
    found = find_segments(tree, n_clusters, min_size)
    ranked = hierarchy(found.segments, dimension, n_clusters, is_size_given=bool(min_size))
    pile_size = max(min_size or 0, default_min_size(tree.n_counted))
    segments = SegmentTree(
        found.segments.ends[ranked.links], ranked, partial(tiling.values_at, found.placed, "segment")
    )
    if not n_clusters and not ranked.structured and (is_pile := _discrete_piles(tree, pile_size)).any():
        labels, n_piles = tiling.share(numbered(is_pile)), int(is_pile.sum())
        return Cores(labels, np.zeros(n_piles), tree.k_dists_of, n_piles > 1, segments)

    of_segment = segments.groups(ranked.n_clusters)
    pieces = measure_pieces(tiling.tasks, found, of_segment)
    # Spreading copies out shortens distances, so a piece's real rows are farther apart.
    stretch = np.bincount(of_segment, found.segments.sizes) / np.bincount(of_segment, found.segments.n_points)
    eps = np.exp(pieces.log_eps) * stretch ** (1 / dimension)
    labels, eps = cores_with_piles(tree, found, pieces, eps, pile_size, may_stand_alone=not n_clusters)
    return Cores(labels, eps, tree.k_dists_of, ranked.structured, segments)


def _discrete_piles(tree: TiledTree, pile_size: int) -> np.ndarray:
    """Which points are piles, if most rows lie in piles on a few points that no rounding accounts for."""
    if tree.tiling.n_points >= TOO_FEW_TO_TEST or (whole := gather_tree(tree)).is_lattice():
        return np.zeros(0, bool)
    return (whole.copies >= pile_size) & (whole.counts[whole.counts >= pile_size].sum() > tree.n_counted / 2)
