"""Search on a k-d tree. All distances here are squared.

Consecutive queries tend to lie close together. So a search starts at the last one's `home` node, and climbs from
there, taking in a sibling at each level. Indexes are cast to unsigned, which spares numba's check for negative ones.
"""

from typing import NamedTuple, Self

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.neighbours.edges import EdgeQueries, Edges, Neighbours, PointComponents, writable
from daskclust.neighbours.kdtree import STACK_SIZE, Axes, KDTree, axes_of
from daskclust.neighbours.kdtree_edges import improve_edges
from daskclust.neighbours.kdtree_nearest import nearest_by_packet
from daskclust.neighbours.links import LinkedSets, link_trees

Node = int | np.integer
Scratch = tuple[np.ndarray, np.ndarray, np.ndarray, Axes]


class KDTreeSearch(NamedTuple):
    tree: KDTree

    @property
    def points(self) -> np.ndarray:
        return self.tree.columns.T

    @property
    def box(self) -> np.ndarray:
        return self.tree.boxes[0]

    def find_neighbours(self, queries: np.ndarray, bounds: np.ndarray, k: int) -> Neighbours:
        found = Neighbours.unfilled(bounds, k)
        _find_neighbours(found, writable(queries), writable(self.tree), self._scratch())
        return found

    def nearest_to(self, queries: Self) -> tuple[np.ndarray, np.ndarray]:
        return nearest_by_packet(self.tree, queries.tree)

    def improve_edges(self, best: Edges, queries: EdgeQueries, components: PointComponents) -> None:
        improve_edges(best, queries, components, self.tree)

    def neighbour_bounds(self, k: int) -> np.ndarray:
        """The diagonal of the smallest node around each point that has so many."""
        starts, boxes = self.tree.smallest_nodes(k)
        diagonals = np.full(len(boxes), 0 if starts[-1] >= k else np.inf, float)
        with np.errstate(over="ignore"):
            for side in (boxes[:, 1] - boxes[:, 0]).T:  # Summed in the order of a distance, to round as that does.
                diagonals += side * side
        return diagonals.repeat(np.diff(starts))

    def count_within(self, queries: np.ndarray, bound: float, counts: np.ndarray, enough: int) -> np.ndarray:
        found = np.zeros(len(queries), np.int64)
        _count_within(found, writable(queries), bound, writable(counts), enough, writable(self.tree), self._scratch())
        return found

    def link_within(self, other: Self, bound: float, sets: LinkedSets) -> None:
        link_trees(self.tree, other.tree, bound, sets)

    def _scratch(self) -> Scratch:
        """A stack of nodes, their distances from the query, those of one leaf's points, and the axes."""
        scanned = np.empty(self.tree.leaf_size)
        return np.empty(STACK_SIZE, np.int64), np.empty(STACK_SIZE), scanned, axes_of(self.box.shape[1])


@inlined
def _to_box(queries: np.ndarray, i: int, boxes: np.ndarray, node: Node, axes: Axes) -> float:
    total = 0.0
    for j in range(len(axes)):
        value = queries[np.uint64(i), j]
        gap = value - min(max(value, boxes[np.uint64(node), 0, j]), boxes[np.uint64(node), 1, j])
        total += gap * gap
    return total


@inlined
def _to_outside(queries: np.ndarray, i: int, boxes: np.ndarray, node: Node, axes: Axes) -> float:
    """A floor under the distance to any point that the node lacks. It is zero unless the query is in its box."""
    least = np.inf
    for j in range(len(axes)):
        value = queries[np.uint64(i), j]
        least = min(least, min(value - boxes[np.uint64(node), 0, j], boxes[np.uint64(node), 1, j] - value))
    return max(least, 0.0) ** 2 if node else np.inf


@inlined
def _enclosing(queries: np.ndarray, i: int, boxes: np.ndarray, node: int, axes: Axes) -> int:
    """Where a search starts, and climbs from: it meets the points in the same order as one from the root."""
    while not _to_outside(queries, i, boxes, node, axes):
        node = (node - 1) >> 1
    return node


@inlined
def _scan(queries: np.ndarray, i: int, columns: np.ndarray, start: int, n: int, out: np.ndarray, axes: Axes) -> None:
    """The distances to `n` points from `start` on."""
    for t in range(n):
        total = 0.0
        for j in range(len(axes)):
            gap = queries[np.uint64(i), j] - columns[j, np.uint64(start + t)]
            total += gap * gap
        out[np.uint64(t)] = total


@kernel
def _find_neighbours(found: Neighbours, queries: np.ndarray, tree: KDTree, scratch: Scratch) -> None:
    distances, indexes = found
    columns, boxes, starts = tree
    stack, gaps, scanned, axes = scratch
    first_leaf, last, home = len(starts) - 2, distances.shape[1] - 1, 0
    for i in range(len(queries)):
        bound, depth, top = distances[i, last], 1, _enclosing(queries, i, boxes, home, axes)
        stack[0], gaps[0], home = top, _to_box(queries, i, boxes, top, axes), 0
        while depth or _to_outside(queries, i, boxes, top, axes) < bound:
            if depth:
                depth -= 1
                node, gap = stack[np.uint64(depth)], gaps[np.uint64(depth)]
            else:  # All under `top` is searched, so go on to its sibling.
                node, top = ((top - 1) ^ 1) + 1, (top - 1) >> 1
                gap = _to_box(queries, i, boxes, node, axes)
            while gap < bound and node < first_leaf:  # Descend to the nearer child, and stack the farther.
                left = _to_box(queries, i, boxes, 2 * node + 1, axes)
                right = _to_box(queries, i, boxes, 2 * node + 2, axes)
                stack[np.uint64(depth)], gaps[np.uint64(depth)] = 2 * node + 1 + (left <= right), max(left, right)
                depth += max(left, right) < bound
                node, gap = 2 * node + 2 - (left <= right), min(left, right)
            if gap >= bound:
                continue
            start, home = starts[node - first_leaf], home or node
            count = starts[node - first_leaf + 1] - start
            _scan(queries, i, columns, start, count, scanned, axes)
            for t in range(count):
                distance = scanned[np.uint64(t)]
                if distance < bound:
                    place, one = np.uint64(last), np.uint64(1)
                    while place and distances[i, place - one] > distance:
                        distances[i, place], indexes[i, place] = distances[i, place - one], indexes[i, place - one]
                        place -= one
                    distances[i, place], indexes[i, place] = distance, start + t
                    bound = distances[i, last]


@kernel
def _count_within(
    found: np.ndarray,
    queries: np.ndarray,
    bound: float,
    counts: np.ndarray,
    enough: int,
    tree: KDTree,
    scratch: Scratch,
) -> None:
    columns, boxes, starts = tree
    stack, _, scanned, axes = scratch
    first_leaf, home = len(starts) - 2, 0
    for i in range(len(queries)):
        total, depth, top = 0, 1, _enclosing(queries, i, boxes, home, axes)
        stack[0], home = top, 0
        while total < enough and (depth or (top and _to_outside(queries, i, boxes, top, axes) <= bound)):
            if depth:
                depth -= 1
                node = stack[np.uint64(depth)]
            else:
                node, top = ((top - 1) ^ 1) + 1, (top - 1) >> 1
            gap = _to_box(queries, i, boxes, node, axes)
            while gap <= bound and node < first_leaf:
                left = _to_box(queries, i, boxes, 2 * node + 1, axes)
                right = _to_box(queries, i, boxes, 2 * node + 2, axes)
                stack[np.uint64(depth)] = 2 * node + 1 + (left <= right)
                depth += max(left, right) <= bound
                node, gap = 2 * node + 2 - (left <= right), min(left, right)
            if gap <= bound:
                start, home = starts[node - first_leaf], home or node
                count = starts[node - first_leaf + 1] - start
                _scan(queries, i, columns, start, count, scanned, axes)
                for t in range(count):
                    total += counts[np.uint64(start + t)] * (scanned[np.uint64(t)] <= bound)
        found[i] = total
