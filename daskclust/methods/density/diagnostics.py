"""The K-dist curve and the reachability plot, from a model alone."""

import numpy as np

from daskclust.engine.blocks import Block, row_hashes, smallest
from daskclust.engine.partitions import Partitions
from daskclust.explain.method_charts import DensityProfile
from daskclust.methods.density.extraction.density_levels import find_levels
from daskclust.methods.density.predictor import NearestExemplar
from daskclust.methods.density.tiling.sorting import make_tiles
from daskclust.methods.density.tree.build import build_tree
from daskclust.methods.density.tree.gather import gather_tree

SAMPLE = 4000  # Points: more than a chart has pixels across, and few enough for a tree on the spot.


def density_profile(predictor: NearestExemplar, k: int, n_levels: int) -> DensityProfile:
    exemplars, from_chords = predictor.exemplars, predictor.metric.from_chords
    hashes = row_hashes(exemplars.points)
    chosen = smallest(hashes, SAMPLE)
    chosen = chosen[np.argsort(hashes[chosen])]
    sample = Block(exemplars.points[chosen], np.ones(len(chosen)))
    tiling = make_tiles(Partitions([[sample]], local=True), len(chosen), SAMPLE)
    chosen = chosen[np.searchsorted(hashes[chosen], tiling.hashes())]
    tree, core = gather_tree(build_tree(tiling, k)), exemplars.core[chosen]
    order, reachability = tree.prim_order()
    any_eps = [1.0] * n_levels if n_levels else None  # Only their number bears on the borders.
    borders = find_levels(tree._replace(core=core), any_eps).borders
    k_dists, borders, reachability = map(from_chords, (np.sort(core), borders, reachability[order]))
    return DensityProfile(k_dists, borders, reachability, exemplars.labels[chosen][order], len(hashes) > SAMPLE)
