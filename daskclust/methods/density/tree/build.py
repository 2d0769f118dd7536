"""The minimum spanning tree under mutual reachability, which is built on the tiles and stays there."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task, Tasks
from daskclust.methods.density.tiling.tiles import Tiling
from daskclust.methods.density.tree.boruvka_global import join_fragments
from daskclust.methods.density.tree.boruvka_local import Fragments, local_tree
from daskclust.methods.density.tree.k_distances import find_spread, list_neighbours, near_walls
from daskclust.neighbours.edges import Edges


class TiledTree(NamedTuple):
    tiling: Tiling
    centre: Tasks
    """For the steps that merge what many tiles send."""
    fragments: list[Task[Fragments]]
    certain: list[Task[Edges]]
    """The edges within each tile's fragments, in order."""
    joins: Task[Edges]
    """The few between fragments, in order. Their ends are points' ids."""
    cap: int | None
    """The most copies of one row that count towards density, if copies are spread out."""
    n_counted: int
    """The rows that count."""

    def k_dists_of(self, ids: np.ndarray) -> np.ndarray:
        return np.sqrt(self.tiling.values_at(self.fragments, "density.core", ids))


def k_dist_rank(min_samples: int) -> int:
    """With `min_samples` of 1 the nearest other row gives the same tree, and unlike zero it measures density."""
    return max(min_samples - 1, 1)


def build_tree(tiling: Tiling, k: int, dimension: int | None = None, on_driver: bool = False) -> TiledTree:
    """`k` counts other rows. Given a `dimension`, copies are spread out in so many dimensions.

    With `on_driver`, what the tiles send is merged there, for want of room on a worker.
    """
    centre = replace(tiling.tasks, eager=True) if on_driver else tiling.tasks
    spread = find_spread(tiling, k, dimension) if dimension else None
    rims = list_neighbours(tiling, tiling.map(near_walls, [], k), k)
    trees = tiling.map(local_tree, [rims], min(k, tiling.n_rows - 1), spread)
    fragments, certain, uncertain = tiling.tasks.keep_fields(trees, 3, "Building each tile's tree")
    del rims, trees  # The workers may now free them.
    joins, cap = join_fragments(tiling, centre, fragments, uncertain), spread.cap if spread else None
    n_counted = tiling.total(partial(np.minimum, cap)) if cap else tiling.n_rows
    return TiledTree(tiling, centre, fragments, certain, joins, cap, n_counted)
