"""Joining the sets of points that lie within a bound of each other. All distances here are squared."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.neighbours.edges import writable
from daskclust.neighbours.kdtree import STACK_SIZE, Axes, KDTree, axes_of

NO_SET, MIXED = -1, -2  # Of a point or node that takes no part, and of a node not yet known to be of one set.


class LinkedSets(NamedTuple):
    """The set of each point of two searches, and a union-find of those sets in which no parent follows its child."""

    own: np.ndarray
    other: np.ndarray
    parent: np.ndarray

    def roots(self) -> np.ndarray:
        """For each set, the first of those that it has joined."""
        _flatten(self.parent)
        return self.parent


def link_trees(own: KDTree, other: KDTree, bound: float, sets: LinkedSets) -> None:
    is_same, own, other, sets = own is other, writable(own), writable(other), writable(sets)
    own_nodes = _node_sets(own.starts, sets.own, sets.parent)
    other_nodes = own_nodes if is_same else _node_sets(other.starts, sets.other, sets.parent)
    stack, axes = np.empty((2 * STACK_SIZE, 2), np.int64), axes_of(len(own.columns))
    near = np.empty(other.leaf_size, np.int64)
    _link_trees(own, other, is_same, bound, sets, (own_nodes, other_nodes), stack, near, axes)


@kernel
def _flatten(parent: np.ndarray) -> None:
    for member in range(len(parent)):
        parent[member] = parent[parent[member]]


@inlined
def _find(parent: np.ndarray, member: int) -> int:
    while parent[np.uint64(member)] != member:
        parent[np.uint64(member)] = parent[np.uint64(parent[np.uint64(member)])]
        member = parent[np.uint64(member)]
    return member


@inlined
def _join(parent: np.ndarray, root: int, member: int) -> int:
    other = _find(parent, member)
    parent[np.uint64(max(root, other))] = min(root, other)
    return min(root, other)


@inlined
def _common_set(parent: np.ndarray, a: int, b: int) -> int:
    root_a, root_b = _find(parent, max(a, 0)), _find(parent, max(b, 0))
    is_one = (a >= 0) & (b >= 0) & (root_a == root_b)
    return b if a == NO_SET else a if (b == NO_SET) | is_one else MIXED


@inlined
def _node_set(node: int, nodes: np.ndarray, starts: np.ndarray, sets: np.ndarray, parent: np.ndarray) -> int:
    """Sets only ever join, so a node needs another look only while it is mixed.

    These helpers have no early exit, since numba would then count references to their arrays in every call.
    """
    leaf = node - (len(starts) - 2)
    place, stop = (2 * node + 1, 2 * node + 3) if leaf < 0 else (starts[max(leaf, 0)], starts[max(leaf, 0) + 1])
    common, stop = (NO_SET, stop) if nodes[node] == MIXED else (nodes[node], place)
    while (place < stop) & (common != MIXED):
        common, place = _common_set(parent, common, nodes[place] if leaf < 0 else sets[place]), place + 1
    nodes[node] = common
    return common


@kernel
def _node_sets(starts: np.ndarray, sets: np.ndarray, parent: np.ndarray) -> np.ndarray:
    nodes = np.full(2 * len(starts) - 3, MIXED)
    for node in range(len(nodes) - 1, -1, -1):
        _node_set(node, nodes, starts, sets, parent)
    return nodes


@kernel
def _link_trees(
    own: KDTree,
    other: KDTree,
    is_same: bool,
    bound: float,
    sets: LinkedSets,
    nodes: tuple[np.ndarray, np.ndarray],
    stack: np.ndarray,
    near: np.ndarray,
    axes: Axes,
) -> None:
    """Walk both trees at once, past each pair of nodes that is too far apart or of one set already."""
    (own_columns, own_boxes, own_starts), (other_columns, other_boxes, other_starts) = own, other
    (own_sets, other_sets, parent), (own_nodes, other_nodes) = sets, nodes
    own_leaves, other_leaves = len(own_starts) - 2, len(other_starts) - 2
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        a, b, nearest = stack[depth, 0], stack[depth, 1], 0.0
        for j in range(len(axes)):
            gap = max(max(own_boxes[a, 0, j] - other_boxes[b, 1, j], other_boxes[b, 0, j] - own_boxes[a, 1, j]), 0.0)
            nearest += gap * gap
        if nearest > bound:
            continue
        set_a = _node_set(a, own_nodes, own_starts, own_sets, parent)
        set_b = _node_set(b, other_nodes, other_starts, other_sets, parent)
        if set_a == NO_SET or set_b == NO_SET or _common_set(parent, set_a, set_b) != MIXED:
            continue
        if a < own_leaves and is_same and a == b:  # Each child by itself first, which leaves less to do between them.
            stack[depth, 0], stack[depth + 1, 0], stack[depth + 2, 0] = 2 * a + 1, 2 * a + 2, 2 * a + 1
            stack[depth, 1], stack[depth + 1, 1], stack[depth + 2, 1] = 2 * a + 2, 2 * a + 2, 2 * a + 1
            depth += 3
            continue
        if a < own_leaves or b < other_leaves:
            splits_a = a < own_leaves and (a <= b or b >= other_leaves)
            for child in (1, 2):
                stack[depth, 0], stack[depth, 1] = (2 * a + child, b) if splits_a else (a, 2 * b + child)
                depth += 1
            continue

        start, stop = other_starts[b - other_leaves], other_starts[b - other_leaves + 1]
        for i in range(own_starts[a - own_leaves], own_starts[a - own_leaves + 1]):
            if own_sets[i] == NO_SET:
                continue
            root, nearest = _find(parent, own_sets[i]), 0.0
            for j in range(len(axes)):
                gap = own_columns[j, i] - min(max(own_columns[j, i], other_boxes[b, 0, j]), other_boxes[b, 1, j])
                nearest += gap * gap
            if nearest > bound or (set_b != MIXED and _find(parent, set_b) == root):
                continue
            first, n_near = i + 1 if is_same and a == b else start, 0
            for point in range(first, stop):  # List those that may need joining, without a branch.
                distance, member = 0.0, other_sets[np.uint64(point)]
                for j in range(len(axes)):
                    gap = own_columns[j, np.uint64(i)] - other_columns[j, np.uint64(point)]
                    distance += gap * gap
                near[np.uint64(n_near)] = member
                n_near += (distance <= bound) & (member != NO_SET) & (parent[np.uint64(max(member, 0))] != root)
            if not n_near:
                continue
            for place in range(n_near):
                root = _join(parent, root, near[place])
            set_b = _node_set(b, other_nodes, other_starts, other_sets, parent)
            set_a = set_b if is_same and a == b else set_a
            if _common_set(parent, set_a, set_b) != MIXED:
                break


@kernel
def link_block(
    own: np.ndarray,
    other: np.ndarray,
    bound: float,
    sets: LinkedSets,
    first_own: int,
    first_other: int,
    floors: np.ndarray,
) -> None:
    """For brute force. `floors` lie under the distances between a block of the `own` points and one of the `other`."""
    own_sets, other_sets, parent = sets
    for row in range(len(floors)):
        i, row_floors = first_own + row, floors[row]
        if own_sets[i] == NO_SET:
            continue
        root = _find(parent, own_sets[i])
        for column in range(len(row_floors)):
            j = first_other + column
            if row_floors[column] > bound or other_sets[j] == NO_SET or _find(parent, other_sets[j]) == root:
                continue
            distance = 0.0
            for axis in range(own.shape[1]):
                distance += (own[i, axis] - other[j, axis]) * (own[i, axis] - other[j, axis])
            if distance <= bound:
                root = _join(parent, root, other_sets[j])
