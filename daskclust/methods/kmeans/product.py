"""The grid as published: the product of every column's merged equal-depth intervals."""

import numpy as np

from daskclust.engine.blocks import Block, row_hashes
from daskclust.engine.partitions import Partitions
from daskclust.engine.quantiles import column_quantiles
from daskclust.errors import InputError
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.seeding import farthest_first, widest_start
from daskclust.methods.kmeans.grid import SIMILARITY

INTERVALS = (10, 20, 40, 80, 160)  # The paper's ten, doubled while there are fewer than k dense cells.
MAX_VALUES = 8_000_000  # Occupied cells times columns. Wide data gives nearly every row a cell of its own.


def product_seeds(blocks: Partitions[Block], sample: Block, k: int) -> np.ndarray:
    """Start at the densest cell and add the farthest dense cell, refining the grid until there are k."""
    # The finest cuts include the coarser ones, so the quantiles are found once.
    cuts = column_quantiles(blocks, np.arange(INTERVALS[-1] + 1) / INTERVALS[-1])
    for count in INTERVALS:
        edges = [merged_edges(column) for column in cuts[:: INTERVALS[-1] // count].T]
        cells = blocks.map(occupied_cells, edges).reduce(_merge_bounded, "Counting grid cells").rounded_reproducibly()
        densities = cell_densities(cells, edges)
        if (dense := densities > densities.mean()).sum() >= k:
            break
    else:
        dense = np.ones(cells.count, bool)
    points = cells.means[dense]
    seeds = widest_start(densities[dense], lambda first: farthest_first(points, points[[first]], k))
    return farthest_first(sample.rows, seeds, k).astype(float)


def merged_edges(quantiles: np.ndarray) -> np.ndarray:
    """Drop each cut whose two intervals have a ratio of lengths, shorter over longer, above the threshold."""
    edges = np.unique(quantiles)
    lengths = np.diff(edges)
    differs = np.minimum(lengths[1:], lengths[:-1]) <= SIMILARITY * np.maximum(lengths[1:], lengths[:-1])
    return np.concatenate([edges[:1], edges[1:-1][differs], edges[-1:]])


def occupied_cells(block: Block, edges: list[np.ndarray]) -> Cells:
    return _bounded(pool(row_hashes(_intervals(block.rows, edges)).view(np.int64), *block))


def cell_densities(cells: Cells, edges: list[np.ndarray]) -> np.ndarray:
    """Count over volume, relative to the densest cell. Logarithms keep wide volumes from underflowing."""
    log_density = np.log(cells.weights)
    for intervals, column in zip(_intervals(cells.means, edges).T, edges, strict=True):
        if column[-1] > column[0]:
            log_density -= np.log(np.diff(column))[intervals]
    return np.exp(log_density - log_density.max())


def _intervals(points: np.ndarray, edges: list[np.ndarray]) -> np.ndarray:
    return np.column_stack([np.searchsorted(cuts[1:-1], x) for x, cuts in zip(points.T, edges, strict=True)])


def _merge_bounded(parts: list[Cells]) -> Cells:
    return _bounded(merge(parts))


def _bounded(cells: Cells) -> Cells:
    if cells.means.size > MAX_VALUES:
        raise InputError(
            f"the product grid of {cells.means.shape[1]} columns has over {MAX_VALUES // cells.means.shape[1]:,} "
            "occupied cells, too many to hold. Use the nested grid, or fewer columns"
        )
    return cells
