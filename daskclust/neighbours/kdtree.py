"""A k-d tree in flat arrays."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel

MAX_UNROLLED = 16
NARROW_WIDTH, LEAF_SIZE, WIDE_LEAF_SIZE = 3, 32, 64  # Up to that width, and above. Set on the benchmark sets.
WIDTH_SAMPLE = 16  # A node is split across the widest column of about so many of its points.
STACK_SIZE = 64  # A search stacks about one node a level, and no tree has half as many levels.

Axes = tuple[int, ...] | np.ndarray


class KDTree(NamedTuple):
    """Node i has children 2i + 1 and 2i + 2. Leaves fill the last level, and own runs of the points.

    The boxes of two children overlap at most in a face.
    """

    columns: np.ndarray
    """The coordinates, one row for each dimension, so that a leaf is scanned with vector instructions."""
    boxes: np.ndarray
    """Each node's lowest and highest coordinates."""
    starts: np.ndarray

    @property
    def leaf_size(self) -> int:
        """At most."""
        return self.starts[-1] // (len(self.starts) - 1) + 1

    def smallest_nodes(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The starts and boxes of the deepest level whose nodes all have so many points, or else of the root."""
        starts = self.starts
        while len(starts) > 2 and starts[-1] // (len(starts) - 1) < size:
            starts = starts[::2]
        return starts, self.boxes[len(starts) - 2 : 2 * len(starts) - 3]


def build_kdtree(points: np.ndarray, leaf_size: int | None = None) -> tuple[KDTree, np.ndarray]:
    """The tree, and the order that it puts the points in."""
    n, width = points.shape
    leaf_size = leaf_size or (LEAF_SIZE if width <= NARROW_WIDTH else WIDE_LEAF_SIZE)
    n_leaves = 1 << max(-(-n // leaf_size) - 1, 0).bit_length()
    starts, columns = np.arange(n_leaves + 1) * n // n_leaves, np.array(points.T, float, order="C")
    order, boxes = np.arange(n), np.empty((2 * n_leaves - 1, 2, width))
    _split_nodes(columns, order, np.empty(n), starts)
    columns = columns.take(order, axis=1)
    _measure_nodes(boxes, columns, starts)
    return KDTree(columns, boxes, starts), order


def axes_of(width: int) -> Axes:
    """Something of length `width`. A tuple's length is part of its type, so loops over it are unrolled."""
    return (0,) * width if width <= MAX_UNROLLED else np.empty(width)


@kernel
def _split_nodes(columns: np.ndarray, order: np.ndarray, keys: np.ndarray, starts: np.ndarray) -> None:
    span, first = len(starts) - 1, 0
    for node in range(len(starts) - 2):
        if node == 2 * first + 1:  # A new level, whose nodes span half as many leaves.
            span, first = span // 2, node
        leaf = (node - first) * span
        low, high, widest, most_width = starts[leaf], starts[leaf + span], 0, 0.0
        for step in (max((high - low) // WIDTH_SAMPLE, 1), 1):  # The sample may be all copies of one point.
            for j in range(len(columns) if most_width == 0 else 0):
                least, most = np.inf, -np.inf
                for i in range(low, high, step):
                    value = columns[j, np.uint64(order[np.uint64(i)])]
                    least, most = min(least, value), max(most, value)
                widest, most_width = j if most - least > most_width else widest, max(most_width, most - least)
        for i in range(low, high):
            keys[np.uint64(i)] = columns[widest, np.uint64(order[np.uint64(i)])]

        # Quickselect without branches. A round that moves nothing is followed by one that moves ties.
        middle, pivot, ties = starts[leaf + span // 2], 0.0, False
        while low < middle < high:
            if ties:
                pivot = np.nextafter(pivot, np.inf)
            else:  # Of three keys, the one whose rank is likely to be nearest to the middle's.
                a, b, c = keys[low + (high - low) // 4], keys[(low + high) // 2], keys[high - 1 - (high - low) // 4]
                a, b, quarter = min(a, b), max(a, b), 4 * (middle - low) // (high - low)
                pivot = min(a, c) if quarter == 0 else max(b, c) if quarter == 3 else max(a, min(b, c))
            border = np.uint64(low)
            for place in range(low, high):
                at = np.uint64(place)
                key, index = keys[at], order[at]
                keys[at], order[at] = keys[border], order[border]
                keys[border], order[border] = key, index
                border += np.uint64(key < pivot)
            cut = np.int64(border)
            if ties and (middle < cut or cut == low):
                break
            ties = cut == low
            low, high = (low, cut) if middle < cut else (cut, high)


@kernel
def _measure_nodes(boxes: np.ndarray, columns: np.ndarray, starts: np.ndarray) -> None:
    first_leaf = len(starts) - 2
    for node in range(len(boxes) - 1, -1, -1):
        for j in range(len(columns)):
            least, most = np.inf, -np.inf
            if node >= first_leaf:
                for i in range(starts[node - first_leaf], starts[node - first_leaf + 1]):
                    least, most = min(least, columns[j, np.uint64(i)]), max(most, columns[j, np.uint64(i)])
            else:
                for child in (2 * node + 1, 2 * node + 2):
                    least, most = min(least, boxes[child, 0, j]), max(most, boxes[child, 1, j])
            boxes[node, 0, j], boxes[node, 1, j] = least, most
