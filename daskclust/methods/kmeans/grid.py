"""The nested variable grid: a tree of cuts, built on a sample, that reduces any rows to weighted cells."""

import heapq
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.geometry.cells import Cells, pool
from daskclust.geometry.centre_index import EMBEDDING_WIDTH
from daskclust.methods.parameters import DEFAULT_MAX_K

SIMILARITY = 0.8  # The paper's: neighbouring intervals merge above this ratio. The sizes were set on the benchmarks.
INTERVALS = 16  # Equal-depth intervals among whose ends a leaf is cut.
SAMPLE_PER_CELL = 16  # Sampled rows for each leaf.
CELLS_PER_DONOR = 8  # That leaves five donors or more for each cluster, to fill the gaps of rows from.
MIN_WIDE_CELLS = 256
MIN_LEAVES, MAX_VALUES = 1024, 2_000_000  # The second is of leaves times columns.
FEWEST_PER_CLUSTER, MOST_PER_CLUSTER = 8, 40  # Leaves.
RING_RADII, RINGS = (3, 9, 27), 4  # In leaf radii. The last ring is all that lies beyond.
LANES = 16  # Rows that descend the tree together, so that their memory reads overlap.


class Grid(NamedTuple):
    """Node 0 is the root. A node's children are `child` and `child + 1`; a leaf is its own child."""

    column: np.ndarray
    cut: np.ndarray
    child: np.ndarray
    rank: np.ndarray
    """A leaf's place from left to right, so that cells with near keys are near in space."""
    mean: np.ndarray
    variance: np.ndarray


def cell_budget(k: int, width: int) -> int:
    """How many leaves summarise data for k clusters. Very wide cells are costly, so they are fewer."""
    if k <= DEFAULT_MAX_K and width >= EMBEDDING_WIDTH:  # These are a codebook's, which lie better than a grid's.
        return max(MIN_WIDE_CELLS, FEWEST_PER_CLUSTER * k)
    if k <= DEFAULT_MAX_K:  # One summary then serves both to choose k and to fit it.
        return MIN_LEAVES
    return max(MIN_LEAVES, FEWEST_PER_CLUSTER * k, min(MOST_PER_CLUSTER * k, MAX_VALUES // width))


def sweep_budget(top: int) -> int:
    """How many leaves it takes to choose k up to `top`. That needs less detail than placing the centres does."""
    return max(MIN_LEAVES, MIN_LEAVES * top // DEFAULT_MAX_K)


def build_grid(sample: Block, n_leaves: int) -> Grid:
    """Split the leaf of largest scatter on its column of largest variance, until there are `n_leaves`."""
    rows = np.ascontiguousarray(sample.rows, float)
    size = 2 * min(n_leaves, len(rows))
    grid = Grid(
        column=np.zeros(size, np.int64), cut=np.full(size, np.inf), child=np.arange(size),
        rank=np.zeros(size, np.int64), mean=np.zeros((size, rows.shape[1])), variance=np.zeros(size),
    )  # fmt: skip
    # The queue and the sorts stay in Python: compiling them would add seconds to every run with no cache.
    columns, weights, order = np.ascontiguousarray(rows.T), sample.weights, np.arange(len(rows))
    queue: list[tuple[float, int, int, int, int]] = []
    starts = [0]

    def add_leaf(node: int, start: int, stop: int) -> None:
        column, total, weight = _measure(rows, weights, order[start:stop], grid.mean[node])
        grid.column[node], grid.variance[node] = column, total / weight
        if stop - start > 1 and total > 0:
            heapq.heappush(queue, (-total, node, column, start, stop))

    add_leaf(0, 0, len(rows))
    while queue and (child := len(starts)) + 2 < size:
        _, node, column, start, stop = heapq.heappop(queue)
        values, members = columns[column], order[start:stop]
        members[:] = members[values[members].argsort(kind="stable")]
        left, grid.cut[node] = best_cut(values[members], weights[members])
        grid.child[node] = child
        starts += [start, start + left]
        add_leaf(child, start, start + left)
        add_leaf(child + 1, start + left, stop)

    leaves = np.flatnonzero(grid.child[: len(starts)] == np.arange(len(starts)))
    grid.rank[leaves] = np.argsort(np.argsort(np.array(starts)[leaves]))
    spread = grid.variance[leaves][grid.variance[leaves] > 0]
    floor = np.median(spread) if len(spread) else grid.variance[0] * 1e-12
    return grid._replace(variance=np.maximum(grid.variance, floor))


def summarise(block: Block, grid: Grid) -> Cells:
    """Pool rows by leaf and ring. Rings keep apart far groups that were too rare to be sampled."""
    return pool(_cell_keys(block.rows, grid), *block)


def in_grid_order(block: Block, grid: Grid) -> Block:
    """Rows that are near in space side by side, so that a pass can skip most centres for each run of them."""
    return block.take(np.argsort(_cell_keys(block.rows, grid)))


@kernel
def _measure(rows: np.ndarray, weights: np.ndarray, members: np.ndarray, mean: np.ndarray) -> tuple[int, float, float]:
    """Fill in the members' mean. Give their widest column, their scatter and their weight."""
    width, anchor, weight = len(mean), rows[members[0]], 0.0
    offset, scatter = np.zeros(width), np.zeros(width)
    for i in members:
        weight += weights[i]
        for j in range(width):
            offset[j] += weights[i] * (rows[i, j] - anchor[j])
    for j in range(width):
        mean[j] = anchor[j] + offset[j] / weight
    for i in members:
        for j in range(width):
            scatter[j] += weights[i] * (rows[i, j] - mean[j]) * (rows[i, j] - mean[j])
    widest, total = 0, 0.0
    for j in range(width):
        total += scatter[j]
        widest = j if scatter[j] > scatter[widest] else widest
    return widest, total, weight


@kernel
def best_cut(values: np.ndarray, weights: np.ndarray) -> tuple[int, float]:
    """Cut sorted values into equal-depth intervals, merge similar neighbours, and keep the best cut left.

    Gives the number of values on the left, and the cut. If all neighbours are similar, none is merged.
    """
    n, total, moment = len(values), 0.0, 0.0
    for i in range(n):
        total += weights[i]
        moment += weights[i] * (values[i] - values[0])
    mean = values[0] + moment / total

    best, best_gain, best_is_distinct = 0, -1.0, False
    cut, gain, cut_at, cut_weight, sparseness = 0, 0.0, values[0], 0.0, 0.0
    weight = deviation = 0.0
    for i in range(1, n + 1):
        weight += weights[i - 1]
        deviation += weights[i - 1] * (values[i - 1] - mean)
        if i < n:
            is_deep = int(INTERVALS * weight / total) > int(INTERVALS * cut_weight / total)
            is_last_chance = cut == 0 and values[i] == values[n - 1]
            if values[i] == values[i - 1] or not (is_deep or is_last_chance):
                continue
        edge = (values[i - 1] + values[min(i, n - 1)]) / 2
        before, sparseness = sparseness, (edge - cut_at) / (weight - cut_weight)
        if cut:  # Both intervals around the previous cut are now known.
            is_distinct = min(before, sparseness) <= SIMILARITY * max(before, sparseness)
            if best == 0 or (is_distinct > best_is_distinct or (is_distinct == best_is_distinct and gain > best_gain)):
                best, best_gain, best_is_distinct = cut, gain, is_distinct
        cut, cut_at, cut_weight = i, edge, weight
        gain = deviation * deviation / (weight * (total - weight))
    middle = (values[best - 1] + values[best]) / 2
    return best, middle if middle < values[best] else values[best - 1]


@kernel
def _cell_keys(rows: np.ndarray, grid: Grid) -> np.ndarray:
    """Each row's leaf and ring, as one number."""
    column, cut, child, rank, mean, variance = grid
    keys, nodes = np.empty(len(rows), np.int64), np.empty(LANES, np.int64)
    for start in range(0, len(rows), LANES):
        n_lanes, moved = min(LANES, len(rows) - start), 1
        nodes[:] = 0
        while moved:
            moved = 0
            for lane in range(n_lanes):
                i, node = np.uint64(start + lane), np.uint64(nodes[lane])  # Spares numba's check for negative indexes.
                following = child[node] + (rows[i, np.uint64(column[node])] > cut[node])
                moved |= following ^ nodes[lane]
                nodes[lane] = following
        for lane in range(n_lanes):
            i, leaf, distance = np.uint64(start + lane), np.uint64(nodes[lane]), 0.0
            for j in range(rows.shape[1]):
                distance += (rows[i, j] - mean[leaf, j]) * (rows[i, j] - mean[leaf, j])
            ring = 0
            for radius in RING_RADII:
                ring += distance > radius**2 * variance[leaf]
            keys[i] = RINGS * rank[leaf] + ring
    return keys
