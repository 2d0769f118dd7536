"""The K-dist curve and the reachability plot, from a model alone."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block, row_hashes, smallest
from daskclust.engine.partitions import Partitions
from daskclust.methods.density.extraction.density_levels import find_levels
from daskclust.methods.density.predictor import DensityPlacer
from daskclust.methods.density.tiling.tiles import make_tiles
from daskclust.methods.density.tree.build import spanning_tree
from daskclust.methods.density.tree.ordering import prim_order

SAMPLE = 4000


class DensityProfile(NamedTuple):
    """Of all distinct rows, or a uniform sample of 4,000 of them."""

    k_dists: np.ndarray
    """Sorted, and as in the whole dataset."""
    borders: np.ndarray
    """The K-dists between density levels."""
    reachability: np.ndarray
    """In OPTICS order, within the sample."""
    labels: np.ndarray
    is_sample: bool


def density_profile(placer: DensityPlacer, k: int, n_levels: int) -> DensityProfile:
    exemplars, from_chords = placer.exemplars, placer.embedding.from_chords
    hashes = row_hashes(exemplars.points)
    chosen = smallest(hashes, SAMPLE)
    chosen = chosen[np.argsort(hashes[chosen])]
    tiling = make_tiles(
        Partitions([[Block(exemplars.points[chosen], np.ones(len(chosen)))]], local=True), len(chosen), SAMPLE
    )
    chosen = chosen[np.searchsorted(hashes[chosen], row_hashes(tiling.tiles[0].points()))]
    tree, core = spanning_tree(tiling, k), exemplars.core[chosen]
    order, reachability = prim_order(tree)
    borders = find_levels(tree._replace(core=core), [1.0] * n_levels or None).borders
    k_dists, borders, reachability = map(from_chords, (np.sort(core), borders, reachability[order]))
    return DensityProfile(k_dists, borders, reachability, exemplars.labels[chosen][order], len(hashes) > SAMPLE)
