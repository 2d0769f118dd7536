"""The minimum spanning tree under mutual reachability: built on the tiles, and merged on the driver."""

from bisect import bisect_left, bisect_right

import numpy as np

from daskclust.methods.density.tiling.tiles import Tile, Tiling
from daskclust.methods.density.tree.boruvka_global import join_fragments
from daskclust.methods.density.tree.boruvka_local import LocalTree, local_tree
from daskclust.methods.density.tree.k_distances import find_densities
from daskclust.methods.density.tree.spanning_tree import STEP, SpanningTree
from daskclust.neighbours.edges import Edges


def k_dist_rank(min_samples: int) -> int:
    """With `min_samples` of 1 the nearest other row gives the same tree, and unlike zero it measures density."""
    return max(min_samples - 1, 1)


def spanning_tree(tiling: Tiling, k: int, dimension: int | None = None) -> SpanningTree:
    tasks, n = tiling.tasks, tiling.n_points
    neighbours, densities, cap = find_densities(tiling, k, dimension)
    trees = tasks.keep(tiling.map(local_tree, [neighbours, densities]), "Building each tile's tree")
    del neighbours, densities  # The workers may now free them.
    across = join_fragments(tiling, trees)

    # The driver's memory is the limit on rows, so each array is filled in place and sorted by itself.
    edges = [np.empty(n - 1, dtype) for dtype in (np.int32, np.int32, np.float64, np.float32)]
    points = [np.empty(n, dtype) for dtype in (np.float64, np.min_scalar_type(tiling.n_rows - n + 1), np.float16)]
    filled = _fill(edges, 0, _unsquared(across.take(across.argsort()), 0))
    parts = tiling.map(_export, [trees, tiling.starts[:-1]])
    for start, (certain, fields) in zip(tiling.starts, tasks.stream(parts, "Collecting the tree"), strict=False):
        filled = _fill(edges, filled, certain)
        _fill(points, start, fields)
    order = _merge_order(Edges(*edges))
    for position in range(len(edges)):
        edges[position] = edges[position][order]
    core, copies, inverse_dimension = points
    counts = copies if cap is None else np.minimum(copies, min(cap, int(copies.max())))
    return SpanningTree(Edges(*edges), core, copies, counts, inverse_dimension)


def _export(tile: Tile, tree: LocalTree, first_id: int) -> tuple[Edges, tuple[np.ndarray, ...]]:
    point_fields = np.sqrt(tree.density.core), tile.counts, tree.density.inverse_dimension
    return _unsquared(tree.certain, int(first_id)), point_fields


def _unsquared(edges: Edges, first_id: int) -> Edges:
    distances = np.sqrt(edges.distance).clip(max=np.finfo(np.float32).max).astype(np.float32)
    return Edges(edges.source + first_id, edges.target + first_id, np.sqrt(edges.weight), distances)


def _fill(arrays: list[np.ndarray], start: int, parts: tuple[np.ndarray, ...]) -> int:
    for array, part in zip(arrays, parts, strict=True):
        array[start : start + len(part)] = part
    return start + len(parts[0])


def _merge_order(edges: Edges) -> np.ndarray:
    """Merge the tiles' sorted runs. Only the few ties between runs still need their distances compared."""
    weight, distance = edges.weight, edges.distance
    order = np.argsort(weight, kind="stable").astype(np.int32)
    for start in range(0, len(order), STEP):
        part = order[start : start + STEP + 1]
        weights, distances = weight[part], distance[part]
        for tie in np.unique(weights[1:][(weights[1:] == weights[:-1]) & (distances[1:] < distances[:-1])]):
            first = bisect_left(order, tie, key=weight.__getitem__)
            run = order[first : bisect_right(order, tie, key=weight.__getitem__)]
            run[:] = run[np.argsort(distance[run], kind="stable")]
    return order
