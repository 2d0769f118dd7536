"""Search on a k-d tree. All distances here are squared.

Consecutive queries tend to lie close together. So a search starts at the last one's `home` node, and climbs from
there, taking in a sibling at each level. Indexes are cast to unsigned, which spares numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.neighbours.edges import EdgeQueries, Edges, Neighbours, PointComponents, writable
from daskclust.neighbours.kdtree import Axes, KDTree, axes_of

MIXED = -1  # The component of a node whose points are in several.
STACK_SIZE = 64  # A search stacks about one node a level, and no tree has half as many levels.
ROUNDING_MARGIN = 0.999999  # On a ball known to be clear, so that rounding skips no query at its rim.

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

    def improve_edges(self, best: Edges, queries: EdgeQueries, components: PointComponents, first_id: int = 0) -> None:
        tree, components = writable(self.tree), writable(components)
        nodes = PointComponents(*(np.empty(len(tree.boxes), field.dtype) for field in components))
        _summarise_nodes(nodes, components, tree.starts)
        _improve_edges(best, writable(queries), components, first_id, tree, nodes, self._scratch())

    def _scratch(self) -> Scratch:
        """A stack of nodes, their distances from the query, those of one leaf's points, and the axes."""
        leaf_size = len(self.points) // (len(self.tree.starts) - 1) + 1
        return np.empty(STACK_SIZE, np.int64), np.empty(STACK_SIZE), np.empty(leaf_size), axes_of(self.box.shape[1])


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
def _summarise_nodes(nodes: PointComponents, components: PointComponents, starts: np.ndarray) -> None:
    """Fill in each node's component, if it has just one, and its least core distance and scale."""
    node_component, node_core, node_scale = nodes
    component, core, scale = components
    first_leaf = len(starts) - 2
    for leaf in range(first_leaf + 1):
        first, differs, least_core, least_scale = component[starts[leaf]], False, np.inf, np.inf
        for point in range(starts[leaf], starts[leaf + 1]):
            at = np.uint64(point)
            differs |= component[at] != first
            least_core, least_scale = min(least_core, core[at]), min(least_scale, scale[at])
        node = first_leaf + leaf
        node_component[node], node_core[node], node_scale[node] = MIXED if differs else first, least_core, least_scale
    for node in range(first_leaf - 1, -1, -1):
        left, right = 2 * node + 1, 2 * node + 2
        node_component[node] = node_component[left] if node_component[left] == node_component[right] else MIXED
        node_core[node] = min(node_core[left], node_core[right])
        node_scale[node] = min(node_scale[left], node_scale[right])


@kernel
def _improve_edges(
    best: Edges,
    queries: EdgeQueries,
    components: PointComponents,
    first_id: int,
    tree: KDTree,
    nodes: PointComponents,
    scratch: Scratch,
) -> None:
    best_source, best_target, best_weight, best_distance = best
    points, query_ids, (query_component, query_core, query_scale), slots = queries
    component, core, scale = components
    columns, boxes, starts = tree
    node_component, node_core, node_scale = nodes
    stack, gaps, scanned, axes = scratch
    first_leaf, last, clear, home = len(starts) - 2, 0, 0.0, 0
    for i in range(len(points)):
        slot, own_component, own_core, own_scale = slots[i], query_component[i], query_core[i], query_scale[i]
        limit, limit_distance, depth = best_weight[slot], best_distance[slot], 1
        # The last search found no other component within `clear`, and this query may lie well inside that ball.
        apart = 0.0
        for j in range(len(axes)):
            apart += (points[i, j] - points[last, j]) * (points[i, j] - points[last, j])
        reach = np.sqrt(apart) + np.sqrt(limit / own_scale)
        if own_component == query_component[last] and reach < np.sqrt(clear) * ROUNDING_MARGIN:
            continue
        top, last, clear = _enclosing(points, i, boxes, home, axes), i, np.inf
        stack[0], gaps[0], home = top, _to_box(points, i, boxes, top, axes), top
        while depth or top:
            if depth:
                depth -= 1
                at, gap = np.uint64(stack[np.uint64(depth)]), gaps[np.uint64(depth)]
                home = int(np.int64(at)) if gap == 0 else home
            else:  # All under `top` is searched, so go on to its sibling, unless all else is too far.
                outside = _to_outside(points, i, boxes, top, axes)
                if outside * own_scale > limit:
                    clear = min(clear, outside)
                    break
                at, top = np.uint64(((top - 1) ^ 1) + 1), (top - 1) >> 1
                gap = _to_box(points, i, boxes, at, axes)
            if node_component[at] == own_component:
                continue
            node, floor = np.int64(at), max(max(own_core, node_core[at]), gap * max(own_scale, node_scale[at]))
            is_ruled_out = floor > limit or (floor == limit and gap > limit_distance) or floor == np.inf
            if node < first_leaf and not is_ruled_out:  # Stack both children, with the nearer on top.
                left = _to_box(points, i, boxes, 2 * node + 1, axes)
                right = _to_box(points, i, boxes, 2 * node + 2, axes)
                nearer, farther = 2 * node + 2 - (left <= right), 2 * node + 1 + (left <= right)
                stack[np.uint64(depth)], gaps[np.uint64(depth)] = farther, max(left, right)
                stack[np.uint64(depth + 1)], gaps[np.uint64(depth + 1)] = nearer, min(left, right)
                depth += 2
                continue
            clear = min(clear, gap)
            if is_ruled_out:
                continue
            start = starts[node - first_leaf]
            count = starts[node - first_leaf + 1] - start
            _scan(points, i, columns, start, count, scanned, axes)
            for t in range(count):
                point, distance = np.uint64(start + t), scanned[np.uint64(t)]
                if (distance * own_scale > limit) | (component[point] == own_component):
                    continue
                weight = max(max(own_core, core[point]), distance * max(own_scale, scale[point]))
                if weight > limit or weight == np.inf:
                    continue
                source, target = query_ids[i], first_id + start + t
                old_ids = min(best_source[slot], best_target[slot]), max(best_source[slot], best_target[slot])
                if (weight, distance, (min(source, target), max(source, target))) < (limit, limit_distance, old_ids):
                    best_source[slot], best_target[slot] = source, target
                    best_weight[slot], best_distance[slot] = limit, limit_distance = weight, distance
