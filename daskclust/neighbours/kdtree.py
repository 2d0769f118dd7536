"""A k-d tree in flat arrays."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel

MAX_UNROLLED = 16
NARROW_WIDTH, LEAF_SIZE, WIDE_LEAF_SIZE = 3, 24, 64  # Up to that width, and above. Set on the benchmark sets.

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


def build_tree(points: np.ndarray, leaf_size: int | None = None) -> tuple[KDTree, np.ndarray]:
    """The tree, and the order that it puts the points in."""
    n, width = points.shape
    leaf_size = leaf_size or (LEAF_SIZE if width <= NARROW_WIDTH else WIDE_LEAF_SIZE)
    n_leaves = 1 << max(-(-n // leaf_size) - 1, 0).bit_length()
    starts = np.arange(n_leaves + 1) * n // n_leaves
    order, boxes = np.arange(n), np.empty((2 * n_leaves - 1, 2, width))
    _split_nodes(np.array(points, float, order="C"), order, np.empty(n), starts, boxes, axes_of(width))
    return KDTree(np.ascontiguousarray(points[order].T, float), boxes, starts), order


def axes_of(width: int) -> Axes:
    """Something of length `width`. A tuple's length is part of its type, so loops over it are unrolled."""
    return (0,) * width if width <= MAX_UNROLLED else np.empty(width)


@kernel
def _split_nodes(
    points: np.ndarray, order: np.ndarray, keys: np.ndarray, starts: np.ndarray, boxes: np.ndarray, axes: Axes
) -> None:
    span, first = len(starts) - 1, 0
    for node in range(len(boxes)):
        if node == 2 * first + 1:  # A new level, whose nodes span half as many leaves.
            span, first = span // 2, node
        leaf = (node - first) * span
        low, high, widest = starts[leaf], starts[leaf + span], 0
        for j in range(len(axes)):
            least = most = points[order[low], j]
            for i in range(low, high):
                value = points[np.uint64(order[np.uint64(i)]), j]
                least, most = min(least, value), max(most, value)
            boxes[node, 0, j], boxes[node, 1, j] = least, most
            widest = j if most - least > boxes[node, 1, widest] - boxes[node, 0, widest] else widest
        if span == 1:
            continue
        for i in range(low, high):
            keys[i] = points[order[i], widest]
        # Quickselect without branches. A round that moves nothing is followed by one that moves ties.
        middle, pivot, ties = starts[leaf + span // 2], 0.0, False
        while high - low > 1:
            a, b, c = keys[low + (high - low) // 4], keys[(low + high) // 2], keys[high - 1 - (high - low) // 4]
            pivot, border = pivot if ties else max(min(a, b), min(max(a, b), c)), np.uint64(low)
            for place in range(low, high):
                at = np.uint64(place)
                key, index = keys[at], order[at]
                keys[at], order[at] = keys[border], order[border]
                keys[border], order[border] = key, index
                border += np.uint64((key < pivot) | (ties & (key == pivot)))
            cut = np.int64(border)
            if ties and middle < cut:
                break
            ties = cut == low
            low, high = (low, cut) if middle < cut else (cut, high)
