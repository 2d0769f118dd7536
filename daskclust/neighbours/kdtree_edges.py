"""The lightest edge from each component to another, on a k-d tree. All distances here are squared.

Consecutive queries tend to lie close together, so a packet of them goes down the tree as one, and a node is tested
against all its lanes in one vector loop. Indexes are cast to unsigned, which spares numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents, writable
from daskclust.neighbours.kdtree import STACK_SIZE, Axes, KDTree, axes_of

MIXED = -1  # The component of a node whose points are in several.
LANES = 32  # Queries in a packet. Fewer fill the vectors badly, and more spread over too many leaves.


class _Nodes(NamedTuple):
    """Each node's component, if it has just one, and its least core distance and scale."""

    component: np.ndarray
    core: np.ndarray
    distance_scale: np.ndarray


class _Scratch(NamedTuple):
    stack: np.ndarray
    columns: np.ndarray
    """Of the packet's queries."""
    limits: np.ndarray
    """Two rows: the weight and the distance of each lane's best edge."""
    wants_node: np.ndarray
    scanned: np.ndarray
    """The distances to one leaf's points."""


def improve_edges(best: Edges, queries: EdgeQueries, components: PointComponents, tree: KDTree) -> None:
    tree, components, width = writable(tree), writable(components), len(tree.columns)
    nodes = _Nodes(*(np.empty(len(tree.boxes), field.dtype) for field in components[:3]))
    _summarise_nodes(nodes, components, tree.starts)
    lanes = np.empty((width, LANES)), np.empty((2, LANES)), np.empty(LANES, np.int64)
    scratch = _Scratch(np.empty(STACK_SIZE, np.int64), *lanes, np.empty(tree.leaf_size))
    _improve_edges(best, writable(queries), components, tree, nodes, scratch, axes_of(width))


@kernel
def _summarise_nodes(nodes: _Nodes, components: PointComponents, starts: np.ndarray) -> None:
    node_component, node_core, node_scale = nodes
    component, core, scale, _ = components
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
    tree: KDTree,
    nodes: _Nodes,
    scratch: _Scratch,
    axes: Axes,
) -> None:
    best_source, best_target, best_weight, best_distance, best_hash = best
    points, query_ids, (query_component, query_core, query_scale, query_hashes), slots = queries
    component, core, scale, hashes = components
    columns, boxes, starts = tree
    stack, lanes, limits, wants_node, scanned = scratch
    first_leaf = len(starts) - 2
    for first in range(0, len(points), LANES):
        n_lanes = min(LANES, len(points) - first)
        for lane in range(n_lanes):
            for j in range(len(axes)):
                lanes[j, lane] = points[np.uint64(first + lane), j]
        stack[0], depth, has_improved = 0, 1, True
        while depth:
            for lane in range(n_lanes if has_improved else 0):  # Lanes may share a slot.
                slot = np.uint64(slots[np.uint64(first + lane)])
                limits[0, lane], limits[1, lane] = best_weight[slot], best_distance[slot]
            depth, has_improved = depth - 1, False
            node = stack[depth]
            node_component, node_core, node_scale = nodes.component[node], nodes.core[node], nodes.distance_scale[node]
            n_wanting = 0
            for lane in range(n_lanes if node_core < np.inf else 0):
                i, gap = np.uint64(first + lane), 0.0
                for j in range(len(axes)):
                    side = lanes[j, lane] - min(max(lanes[j, lane], boxes[node, 0, j]), boxes[node, 1, j])
                    gap += side * side
                floor = max(max(query_core[i], node_core), gap * max(query_scale[i], node_scale))
                may_win = (floor < limits[0, lane]) | ((floor == limits[0, lane]) & (gap <= limits[1, lane]))
                wants_node[lane] = may_win & (query_component[i] != node_component)
                n_wanting += may_win & (query_component[i] != node_component)
            if not n_wanting:
                continue

            if node < first_leaf:  # Stack both children, with the one nearer to the middle lane on top.
                left = right = 0.0
                for j in range(len(axes)):
                    middle = lanes[j, n_lanes // 2]
                    left += (middle - min(max(middle, boxes[2 * node + 1, 0, j]), boxes[2 * node + 1, 1, j])) ** 2
                    right += (middle - min(max(middle, boxes[2 * node + 2, 0, j]), boxes[2 * node + 2, 1, j])) ** 2
                stack[depth], stack[depth + 1] = 2 * node + 1 + (left <= right), 2 * node + 2 - (left <= right)
                depth += 2
                continue

            start, stop, n_wanting = starts[node - first_leaf], starts[node - first_leaf + 1], 0
            for lane in range(n_lanes):  # List the lanes that want the leaf, in place and without a branch.
                wants, wants_node[np.uint64(n_wanting)] = wants_node[lane], lane
                n_wanting += wants
            for place in range(n_wanting):
                at = np.uint64(wants_node[place])
                i = np.uint64(first) + at
                slot, own_component, own_core, own_scale = slots[i], query_component[i], query_core[i], query_scale[i]
                limit = best_weight[slot]
                for t in range(stop - start):
                    point, distance = np.uint64(start + t), 0.0
                    for j in range(len(axes)):
                        distance += (lanes[j, at] - columns[j, point]) * (lanes[j, at] - columns[j, point])
                    scanned[np.uint64(t)] = distance
                for t in range(stop - start):
                    point, distance = np.uint64(start + t), scanned[np.uint64(t)]
                    weight = max(max(own_core, core[point]), distance * max(own_scale, scale[point]))
                    if (weight > limit) | (weight == np.inf) | (component[point] == own_component):
                        continue
                    edge_hash = query_hashes[i] + hashes[point]
                    if (weight, distance, edge_hash) < (limit, best_distance[slot], best_hash[slot]):
                        best_source[slot], best_target[slot], best_hash[slot] = query_ids[i], point, edge_hash
                        best_weight[slot], best_distance[slot], limit, has_improved = weight, distance, weight, True
