"""The two searches on a k-d tree: nearest neighbours, and lightest edges. All distances here are squared."""

from typing import Any

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.neighbours.edges import Lightest, PointComponents
from daskclust.neighbours.kdtree import Tree, axes_of

MIXED = -1


def find_neighbours(tree: Tree, queries: np.ndarray, bounds: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest points within its bound, nearest first. Unfilled places hold the bound and -1."""
    distances, indexes = np.repeat(bounds[:, None], k, axis=1), np.full((len(queries), k), -1, np.int32)
    _neighbours(*_owned([*tree, queries, distances, indexes]), *_scratch(tree))
    return distances, indexes


def find_lightest(
    tree: Tree,
    first_id: int,
    points: PointComponents,
    queries: np.ndarray,
    ids: np.ndarray,
    asking: PointComponents,
    slots: np.ndarray,
    best: Lightest,
) -> None:
    """Improve ``best[slots[i]]`` with the edges from query i to the tree's points of other components."""
    nodes = [np.empty(len(tree.boxes), field.dtype) for field in points]
    _colour_nodes(*_owned([tree.starts, *points]), *nodes)
    _lightest(first_id, *_owned([*tree, *points, *nodes, queries, ids, *asking, slots, *best]), *_scratch(tree))


def _owned(arrays: Any) -> list[np.ndarray]:
    """Arrays that came over the network may be read-only, which would compile each kernel once more."""
    return [np.require(array, requirements=["C", "W"]) for array in arrays]


def _scratch(tree: Tree) -> list[Any]:
    leaf_size = tree.size // (len(tree.starts) - 1) + 1
    return [np.empty(64, np.int64), np.empty(64), np.empty(leaf_size), axes_of(len(tree.columns))]


@inlined
def _to_box(queries: np.ndarray, i: int, boxes: np.ndarray, node: Any, axes: Any) -> float:
    total = 0.0
    for j in range(len(axes)):
        value = queries[np.uint64(i), j]
        gap = value - min(max(value, boxes[np.uint64(node), 0, j]), boxes[np.uint64(node), 1, j])
        total += gap * gap
    return total


@inlined
def _to_outside(queries: np.ndarray, i: int, boxes: np.ndarray, node: Any, axes: Any) -> float:
    """A floor under the distance to any point that the node lacks. It is zero unless the query is in its box."""
    least = np.inf
    for j in range(len(axes)):
        value = queries[np.uint64(i), j]
        least = min(least, min(value - boxes[np.uint64(node), 0, j], boxes[np.uint64(node), 1, j] - value))
    return max(least, 0.0) ** 2 if node else np.inf


@inlined
def _enclosing(queries: np.ndarray, i: int, boxes: np.ndarray, node: int, axes: Any) -> int:
    """Where a search starts, and climbs from: it meets the points in the same order as one from the root."""
    while not _to_outside(queries, i, boxes, node, axes):
        node = (node - 1) >> 1
    return node


@inlined
def _scan(queries: np.ndarray, i: int, columns: np.ndarray, start: int, count: int, out: np.ndarray, axes: Any) -> None:
    for t in range(count):
        total = 0.0
        for j in range(len(axes)):
            gap = queries[np.uint64(i), j] - columns[j, np.uint64(start + t)]
            total += gap * gap
        out[np.uint64(t)] = total


@kernel
def _neighbours(
    columns: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    queries: np.ndarray,
    distances: np.ndarray,
    indexes: np.ndarray,
    stack: np.ndarray,
    gaps: np.ndarray,
    scanned: np.ndarray,
    axes: Any,
) -> None:
    first_leaf, last, home = len(starts) - 2, distances.shape[1] - 1, 0
    for i in range(len(queries)):
        bound, depth, top = distances[i, last], 1, _enclosing(queries, i, boxes, home, axes)
        stack[0], gaps[0], home = top, _to_box(queries, i, boxes, top, axes), 0
        while depth or _to_outside(queries, i, boxes, top, axes) < bound:
            if depth:
                depth -= 1
                node, gap = stack[np.uint64(depth)], gaps[np.uint64(depth)]
            else:
                node, top = ((top - 1) ^ 1) + 1, (top - 1) >> 1
                gap = _to_box(queries, i, boxes, node, axes)
            while gap < bound and node < first_leaf:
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
def _colour_nodes(
    starts: np.ndarray,
    component: np.ndarray,
    core: np.ndarray,
    shrink: np.ndarray,
    node_component: np.ndarray,
    node_core: np.ndarray,
    node_shrink: np.ndarray,
) -> None:
    """Each node's component, if it has just one, and its least core distance and shrink."""
    first_leaf = len(starts) - 2
    for leaf in range(first_leaf + 1):
        first, differs, least_core, least_shrink = component[starts[leaf]], False, np.inf, np.inf
        for point in range(starts[leaf], starts[leaf + 1]):
            at = np.uint64(point)
            differs |= component[at] != first
            least_core, least_shrink = min(least_core, core[at]), min(least_shrink, shrink[at])
        node = first_leaf + leaf
        node_component[node], node_core[node], node_shrink[node] = MIXED if differs else first, least_core, least_shrink
    for node in range(first_leaf - 1, -1, -1):
        left, right = 2 * node + 1, 2 * node + 2
        node_component[node] = node_component[left] if node_component[left] == node_component[right] else MIXED
        node_core[node] = min(node_core[left], node_core[right])
        node_shrink[node] = min(node_shrink[left], node_shrink[right])


@kernel
def _lightest(
    first_id: int,
    columns: np.ndarray,
    boxes: np.ndarray,
    starts: np.ndarray,
    component: np.ndarray,
    core: np.ndarray,
    shrink: np.ndarray,
    node_component: np.ndarray,
    node_core: np.ndarray,
    node_shrink: np.ndarray,
    queries: np.ndarray,
    ids: np.ndarray,
    own_component: np.ndarray,
    own_core: np.ndarray,
    own_shrink: np.ndarray,
    slots: np.ndarray,
    best_weight: np.ndarray,
    best_distance: np.ndarray,
    best_source: np.ndarray,
    best_target: np.ndarray,
    stack: np.ndarray,
    gaps: np.ndarray,
    scanned: np.ndarray,
    axes: Any,
) -> None:
    first_leaf, last, clear, home = len(starts) - 2, 0, 0.0, 0
    for i in range(len(queries)):
        slot, mine, my_core, my_shrink = slots[i], own_component[i], own_core[i], own_shrink[i]
        limit, nearest, depth = best_weight[slot], best_distance[slot], 1
        # The last search found no other component within `clear`, and this query may lie well inside that ball.
        apart = 0.0
        for j in range(len(axes)):
            apart += (queries[i, j] - queries[last, j]) * (queries[i, j] - queries[last, j])
        if mine == own_component[last] and np.sqrt(apart) + np.sqrt(limit / my_shrink) < np.sqrt(clear) * 0.999999:
            continue
        top, last, clear = _enclosing(queries, i, boxes, home, axes), i, np.inf
        stack[0], gaps[0], home = top, _to_box(queries, i, boxes, top, axes), top
        while depth or top:
            if depth:
                depth -= 1
                at, gap = np.uint64(stack[np.uint64(depth)]), gaps[np.uint64(depth)]
                home = int(np.int64(at)) if gap == 0 else home
            else:
                outside = _to_outside(queries, i, boxes, top, axes)
                if outside * my_shrink > limit:
                    clear = min(clear, outside)
                    break
                at, top = np.uint64(((top - 1) ^ 1) + 1), (top - 1) >> 1
                gap = _to_box(queries, i, boxes, at, axes)
            if node_component[at] == mine:
                continue
            node, floor = np.int64(at), max(max(my_core, node_core[at]), gap * max(my_shrink, node_shrink[at]))
            is_ruled_out = floor > limit or (floor == limit and gap > nearest) or floor == np.inf
            if node < first_leaf and not is_ruled_out:
                left = _to_box(queries, i, boxes, 2 * node + 1, axes)
                right = _to_box(queries, i, boxes, 2 * node + 2, axes)
                stack[np.uint64(depth)], gaps[np.uint64(depth)] = 2 * node + 1 + (left <= right), max(left, right)
                stack[np.uint64(depth + 1)], gaps[np.uint64(depth + 1)] = (
                    2 * node + 2 - (left <= right),
                    min(left, right),
                )
                depth += 2
                continue
            clear = min(clear, gap)
            if is_ruled_out:
                continue
            start = starts[node - first_leaf]
            count = starts[node - first_leaf + 1] - start
            _scan(queries, i, columns, start, count, scanned, axes)
            for t in range(count):
                at, distance = np.uint64(start + t), scanned[np.uint64(t)]
                if (distance * my_shrink > limit) | (component[at] == mine):
                    continue
                weight = max(max(my_core, core[at]), distance * max(my_shrink, shrink[at]))
                if weight > limit or weight == np.inf or (weight == limit and distance > nearest):
                    continue
                source, target = ids[i], first_id + start + t
                if (
                    weight < limit
                    or distance < nearest
                    or _rank(source, target) < _rank(best_source[slot], best_target[slot])
                ):
                    limit, nearest = weight, distance
                    best_weight[slot], best_distance[slot] = weight, distance
                    best_source[slot], best_target[slot] = source, target


@inlined
def _rank(source: Any, target: Any) -> int:
    return (min(source, target) << 32) + max(source, target)


@kernel
def offer_neighbours(
    members: np.ndarray,
    distances: np.ndarray,
    indexes: np.ndarray,
    component: np.ndarray,
    core: np.ndarray,
    shrink: np.ndarray,
    best_weight: np.ndarray,
    best_distance: np.ndarray,
    best_source: np.ndarray,
    best_target: np.ndarray,
) -> int:
    """Offer each member's edges to its listed neighbours. Those with any left move to the front of `members`."""
    kept = 0
    for i in members:
        slot, is_border = component[i], False
        for place in range(indexes.shape[1]):
            j = indexes[i, place]
            if j < 0 or component[j] == slot:
                continue
            distance, is_border = distances[i, place], True
            weight = max(max(core[i], core[j]), distance * max(shrink[i], shrink[j]))
            if weight > best_weight[slot] or (weight == best_weight[slot] and distance > best_distance[slot]):
                continue
            is_tied = weight == best_weight[slot] and distance == best_distance[slot]
            if not is_tied or _rank(i, np.int64(j)) < _rank(best_source[slot], best_target[slot]):
                best_weight[slot], best_distance[slot], best_source[slot], best_target[slot] = weight, distance, i, j
        members[kept] = i
        kept += is_border
    return kept
