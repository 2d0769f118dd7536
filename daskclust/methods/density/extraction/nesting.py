"""The coarse and the fine level: fewer and more cuts of the hierarchy that gave the clusters."""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskclust.methods.density.extraction.merging import Hierarchy
from daskclust.methods.density.tree.union_find import connected_components
from daskclust.methods.parameters import Count


class SegmentTree(NamedTuple):
    ends: np.ndarray
    """The two segments of each link, in the order of cutting."""
    counts: Hierarchy
    segments_of: Callable[[np.ndarray], np.ndarray]
    """Of the points with given ids."""

    def groups(self, count: int) -> np.ndarray:
        """Each segment's, when there are so many."""
        return connected_components(len(self.ends) + 1, *self.ends[count - 1 :].T.copy())[0]


def join_clusters(
    tree: SegmentTree, labels: np.ndarray, segments: np.ndarray, n_clusters: int, wanted: Count
) -> np.ndarray:
    """Each cluster's group, from the labels and segments of its exemplars. It goes with its commonest segment."""
    if wanted != "auto" and wanted >= n_clusters:
        return np.arange(n_clusters)
    home = _commonest(labels, segments, n_clusters)
    return _cut(tree, tree.counts.n_coarse, wanted, lambda groups: groups[home])


def divide_clusters(tree: SegmentTree, labels: np.ndarray, segments: np.ndarray, wanted: Count) -> np.ndarray:
    """A number for each exemplar's part of its cluster. It is -1 for one whose segment is mostly of another cluster."""
    is_own, parts = _commonest(segments, labels, len(tree.ends) + 1)[segments] == labels, np.full(len(labels), -1)
    if wanted != "auto":  # A cluster that has no segment of its own stays whole.
        wanted -= len(np.setdiff1d(labels, labels[is_own]))
    firsts = labels[is_own].astype(np.int64) * (len(tree.ends) + 1)
    parts[is_own] = _cut(tree, tree.counts.n_fine, wanted, lambda groups: firsts + groups[segments[is_own]])
    return parts


def _cut(tree: SegmentTree, automatic: int, wanted: Count, keys_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Number the keys that the segments' groups give, at the most cuts that leave no more keys than are wanted."""

    def numbers(count: int) -> np.ndarray:
        return np.unique_inverse(keys_of(tree.groups(count))).inverse_indices

    if wanted == "auto":
        return numbers(automatic)
    counts = range(1, len(tree.ends) + 2)
    return numbers(max(bisect_right(counts, wanted, key=lambda count: numbers(count).max(initial=-1) + 1), 1))


def _commonest(keys: np.ndarray, values: np.ndarray, n_keys: int) -> np.ndarray:
    """Each key's commonest value. Of equally common ones it is that which comes first."""
    pairs = keys.astype(np.int64) * (values.max(initial=0) + 1) + values
    _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
    firsts = firsts[np.lexsort((firsts, -counts))]
    distinct, best = np.unique(keys[firsts], return_index=True)
    commonest = np.zeros(n_keys, values.dtype)
    commonest[distinct] = values[firsts[best]]
    return commonest
