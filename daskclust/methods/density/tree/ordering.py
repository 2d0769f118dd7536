"""The OPTICS ordering: the spanning tree walked in Prim's order."""

import heapq

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.methods.density.tree.spanning_tree import SpanningTree


def prim_order(tree: SpanningTree) -> tuple[np.ndarray, np.ndarray]:
    """The points in order from the densest, and each point's reachability, which is infinite for the first."""
    ends = np.concatenate([tree.edges.source, tree.edges.target]).astype(np.int64)
    by_point = np.argsort(ends, kind="stable")
    starts = np.searchsorted(ends[by_point], np.arange(tree.n_points + 1))
    order, entry = np.empty(tree.n_points, np.int64), np.full(tree.n_points, -1)
    _walk(int(tree.core.argmin()), starts, by_point % max(tree.n_points - 1, 1), ends.reshape(2, -1), order, entry)
    return order, np.append(tree.edges.weight, np.inf)[entry]


@kernel
def _walk(
    first: int, starts: np.ndarray, edges: np.ndarray, ends: np.ndarray, order: np.ndarray, entry: np.ndarray
) -> None:
    point, frontier = first, [first][:0]  # An empty list whose type numba can tell.
    for place in range(len(order)):
        order[place] = point
        for edge in edges[starts[point] : starts[point + 1]]:
            if edge != entry[point]:
                heapq.heappush(frontier, edge)  # Edges are sorted, so the lowest number is the lightest.
        if frontier:
            edge = heapq.heappop(frontier)
            is_new = entry[ends[0, edge]] < 0 and ends[0, edge] != first
            point = ends[0, edge] if is_new else ends[1, edge]
            entry[point] = edge
