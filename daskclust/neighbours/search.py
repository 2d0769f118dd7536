"""Choosing between the k-d tree and brute force."""

from types import ModuleType

import numpy as np

from daskclust.neighbours import brute_search as blocked
from daskclust.neighbours import kdtree
from daskclust.neighbours import kdtree_search as pruned

MAX_TREE_WIDTH = 16


def searcher(width: int) -> ModuleType:
    return pruned if width <= MAX_TREE_WIDTH else blocked


def index_points(points: np.ndarray) -> tuple[kdtree.Tree, np.ndarray]:
    """A tree to search, and the order that it puts the points in. For brute force it is a single leaf."""
    return kdtree.build_tree(points, None if points.shape[1] <= MAX_TREE_WIDTH else len(points))
