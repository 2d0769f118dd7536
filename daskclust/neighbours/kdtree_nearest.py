"""The nearest point for each of many queries that lie in a k-d tree themselves. All distances here are squared.

A packet of neighbouring queries goes down the tree together, so that every step is one vector loop over them.
"""

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.neighbours.edges import writable
from daskclust.neighbours.kdtree import STACK_SIZE, Axes, KDTree, axes_of

PACKET_SIZE = 48  # At least. Smaller ones fill the vectors badly, and larger ones spread over too many leaves.


def nearest_by_packet(tree: KDTree, queries: KDTree) -> tuple[np.ndarray, np.ndarray]:
    """Each query's distance and the point's index. Of equally near points it is the first."""
    n, (starts, boxes) = queries.starts[-1], queries.smallest_nodes(PACKET_SIZE)
    distances, indexes = np.full(n, np.inf), np.zeros(n, np.int64)
    packets = writable(KDTree(queries.columns, boxes, starts))
    _nearest(distances, indexes, packets, writable(tree), np.empty(STACK_SIZE, np.int64), axes_of(len(tree.columns)))
    return distances, indexes


@kernel
def _nearest(
    distances: np.ndarray, indexes: np.ndarray, packets: KDTree, tree: KDTree, stack: np.ndarray, axes: Axes
) -> None:
    (queries, packet_boxes, packet_starts), (columns, boxes, starts) = packets, tree
    first_leaf = len(starts) - 2
    for packet in range(len(packet_boxes)):
        first, stop = np.uint64(packet_starts[packet]), np.uint64(packet_starts[packet + 1])
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node, is_wanted = stack[depth], False
            for i in range(first, stop):
                total = 0.0
                for j in range(len(axes)):
                    gap = queries[j, i] - min(max(queries[j, i], boxes[node, 0, j]), boxes[node, 1, j])
                    total += gap * gap
                is_wanted |= total <= distances[i]
            if not is_wanted:
                continue
            if node < first_leaf:  # Stack both children, with the one nearer to the packet's middle on top.
                left = right = 0.0
                for j in range(len(axes)):
                    middle = packet_boxes[packet, 0, j] / 2 + packet_boxes[packet, 1, j] / 2
                    left += (middle - min(max(middle, boxes[2 * node + 1, 0, j]), boxes[2 * node + 1, 1, j])) ** 2
                    right += (middle - min(max(middle, boxes[2 * node + 2, 0, j]), boxes[2 * node + 2, 1, j])) ** 2
                stack[depth], stack[depth + 1] = 2 * node + 1 + (left <= right), 2 * node + 2 - (left <= right)
                depth += 2
                continue
            for point in range(starts[node - first_leaf], starts[node - first_leaf + 1]):
                for i in range(first, stop):
                    total = 0.0
                    for j in range(len(axes)):
                        gap = queries[j, i] - columns[j, np.uint64(point)]
                        total += gap * gap
                    is_nearer = (total < distances[i]) | ((total == distances[i]) & (point < indexes[i]))
                    indexes[i] += (point - indexes[i]) & -np.int64(is_nearer)
                    distances[i] = min(distances[i], total)
