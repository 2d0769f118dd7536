"""A bounded sample of wide rows, and the spanning tree of its projection onto a few axes."""

from functools import cached_property

import numpy as np

from daskclust.engine.blocks import Block, HashIndex, row_hashes
from daskclust.engine.partitions import Partitions
from daskclust.geometry.projection import leading_components
from daskclust.methods.density.extraction.rules import STABILITY_MIN_SAMPLES, Cores, by_hierarchy
from daskclust.methods.density.tiling.sorting import make_tiles
from daskclust.methods.density.tree.build import TiledTree, build_tree, k_dist_rank
from daskclust.neighbours.search import MAX_TREE_WIDTH, find_nearest
from daskclust.neighbours.topic_graph import MAX_ROWS, MIN_ROWS, MIN_WIDTH, N_AXES, beats_chance, topic_graph

MAX_EXACT_ROWS = 100_000  # Where no k-d tree helps, comparing all pairs of more rows takes many minutes.
HANDFUL = 10  # So few rows together are still outliers. Every row has at least this many neighbours in the graph.
REMOTE, CENTRING_ROWS = 3, 1000  # A remote row is this many median radii from the median of so many rows.
# The rest were set on the benchmark sets and parts of them.
SMOOTHING_STEPS, TREE_AXES = 4, 10
FEW_DIMENSIONS = 5  # In fewer, density shows as it is, and smoothing would break an even shape into clumps.


def is_wide(n_rows: int, width: int) -> bool:
    """It must not depend on the workers, or the clusters would."""
    return (width >= MIN_WIDTH and n_rows >= MIN_ROWS) or (width > MAX_TREE_WIDTH and n_rows > MAX_EXACT_ROWS)


class Sample:
    def __init__(self, drawn: Block, total_weight: float, min_samples: int, tile_size: int | None) -> None:
        self.total_weight, self.tile_size = total_weight, tile_size
        self.is_whole = len(drawn.rows) < MAX_ROWS
        weights = drawn.weights if self.is_whole else drawn.weights * (total_weight / drawn.weights.sum())
        self.rows_per_count = 1 if self.is_whole else float(weights.min())
        """How many rows of the data one of `counts` stands for."""
        counted = Block(drawn.rows, (weights / self.rows_per_count).round())
        self.repeated = counted.take(counted.weights > 1)
        self.rows, self.counts = counted.take(~_is_stray(drawn.rows))
        self.min_samples = max(round(min_samples / self.rows_per_count), min(min_samples, STABILITY_MIN_SAMPLES))

        points = leading_components(self.rows, N_AXES)
        self.graph = topic_graph(points)
        self.is_smoothed = _effective_dimension(points) >= FEW_DIMENSIONS and beats_chance(points)
        if self.is_smoothed:  # Rows draw together on the peaks of density, which deepens the valleys between them.
            points = self.graph.smoothed(points, SMOOTHING_STEPS)
        self.points = leading_components(points, TREE_AXES).astype(float)

    @property
    def tree(self) -> TiledTree:
        return self._tree_and_point_of_row[0]

    def cores(self, min_size: int | None, n_clusters: int | None) -> tuple[np.ndarray, Cores]:
        """First, the label of each of `rows`."""
        tree, point_of_row = self._tree_and_point_of_row
        cores = by_hierarchy(tree, min_size, n_clusters, TREE_AXES)
        return tree.tiling.gather(cores.labels)[point_of_row], cores

    def points_near(self, rows: np.ndarray) -> np.ndarray:
        """The tree's point for the sampled row that is nearest to each of these."""
        return self._tree_and_point_of_row[1][find_nearest(self.rows, rows)[1]]

    def k_dists(self, k: int) -> np.ndarray:
        """In all columns, to each row's k-th neighbour in the graph, or to its last."""
        return np.linalg.norm(self.rows - self.rows[self.graph.neighbours[:, :k][:, -1]], axis=1)

    @cached_property
    def _tree_and_point_of_row(self) -> tuple[TiledTree, np.ndarray]:
        n = len(self.points)
        tiling = make_tiles(Partitions([[Block(self.points, self.counts)]], local=True), n, self.tile_size or n)
        dimension = TREE_AXES if tiling.n_points < tiling.n_rows else None
        tree = build_tree(tiling, k_dist_rank(self.min_samples), dimension)
        return tree, HashIndex(tiling.hashes()).find(row_hashes(self.points))


def _is_stray(rows: np.ndarray) -> np.ndarray:
    """Remote rows with no more than a handful near them. Each would take a principal axis for itself."""
    radii = np.linalg.norm(rows - np.median(rows[:CENTRING_ROWS], axis=0), axis=1)
    is_stray = radii > REMOTE * np.median(radii)
    if is_stray.sum() > HANDFUL:
        remote = rows[is_stray]
        is_stray[is_stray] = find_nearest(remote, remote, HANDFUL + 1)[0] > radii[is_stray] / 2
    return is_stray


def _effective_dimension(points: np.ndarray) -> float:
    """The participation ratio: the number of axes, if they all had one variance."""
    variances = points.var(axis=0)
    return float(variances.sum() ** 2 / (variances @ variances))
