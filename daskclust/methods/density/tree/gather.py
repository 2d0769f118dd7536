"""Bringing the whole tree to the driver, for the published extraction and the OPTICS attributes."""

from bisect import bisect_left, bisect_right

import numpy as np

from daskclust.methods.density.tiling.tiles import Arrays, Tile
from daskclust.methods.density.tree.boruvka_local import Fragments
from daskclust.methods.density.tree.build import TiledTree
from daskclust.methods.density.tree.spanning_tree import STEP, Branches, SpanningTree
from daskclust.neighbours.edges import Edges


def gather_tree(tree: TiledTree) -> SpanningTree:
    """The driver's memory is the limit on rows here, so each array is filled in place and sorted by itself."""
    tiling, tasks, n = tree.tiling, tree.tiling.tasks, tree.tiling.n_points
    edges = [np.empty(n - 1, dtype) for dtype in (np.int32, np.int32, np.float64, np.float32)]
    points = [np.empty(n, dtype) for dtype in (np.float64, np.min_scalar_type(tiling.n_rows - n + 1))]
    filled = _fill(edges, 0, tasks.read(_unsquared, [tree.joins], "Collecting the tree")[0])
    parts = tiling.map(_export, [tree.fragments, tree.certain, tiling.starts[:-1]])
    for start, (certain, fields) in zip(tiling.starts, tasks.stream(parts, "Collecting the tree"), strict=False):
        filled = _fill(edges, filled, certain)
        _fill(points, start, fields)
    order = _merge_order(Branches(*edges))
    for position in range(len(edges)):
        edges[position] = edges[position][order]
    core, copies = points
    counts = copies if tree.cap is None else np.minimum(copies, min(tree.cap, int(copies.max())))
    return SpanningTree(Branches(*edges), core, copies, counts)


def _export(tile: Tile, fragments: Fragments, certain: Edges, first_id: int) -> tuple[Branches, Arrays]:
    return _unsquared(certain, int(first_id)), (np.sqrt(fragments.density.core), tile.counts)


def _unsquared(edges: Edges, first_id: int = 0) -> Branches:
    distances = np.sqrt(edges.distance).clip(max=np.finfo(np.float32).max).astype(np.float32)
    return Branches(edges.source + first_id, edges.target + first_id, np.sqrt(edges.weight), distances)


def _fill(arrays: list[np.ndarray], start: int, parts: tuple[np.ndarray, ...]) -> int:
    for array, part in zip(arrays, parts, strict=True):
        array[start : start + len(part)] = part
    return start + len(parts[0])


def _merge_order(edges: Branches) -> np.ndarray:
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
