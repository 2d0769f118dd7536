"""The hierarchy of the components that are large enough to be clusters."""

from typing import NamedTuple

import numpy as np

from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.methods.density.tree.union_find import condense_tree


class CondensedTree(NamedTuple):
    """Nodes in order of birth. A leaf is born on reaching the minimum size, and any other when two meet."""

    parent: np.ndarray
    edge: np.ndarray
    """The edge at which each node was born."""
    node_of: np.ndarray
    """For each point, the first node that it was part of."""
    entry_edge: np.ndarray
    """For each point, the edge that took it there, or -1 if its own copies did."""

    def subtree_sums(self, values: np.ndarray) -> np.ndarray:
        """Add to each node's own values those of all the nodes below it."""
        sums = values.copy()
        for node, parent in enumerate(self.parent[:-1].tolist()):
            sums[parent] += sums[node]
        return sums

    def children(self) -> dict[int, tuple[int, int]]:
        """The two children of each node that has any, in order of birth."""
        pairs = np.argsort(self.parent[:-1], kind="stable").reshape(-1, 2).tolist()
        return {int(self.parent[left]): (left, right) for left, right in pairs}


def condensed_tree(tree: SpanningTree, min_size: int) -> CondensedTree:
    """`min_size` must not exceed the number of rows."""
    n = tree.n_points
    limit = 2 * min(int(tree.counts.sum()) // min_size, n)
    # Sizes matter only until they reach `min_size`, so no sum of two exceeds twice that.
    size_type = np.int32 if 2 * min_size < 2**31 else np.int64
    size = tree.counts.clip(max=min(min_size, tree.counts.max())).astype(size_type)
    nodes = CondensedTree(np.full(limit, -1), np.full(limit, -1), np.full(n, -1, np.int32), np.full(n, -1, np.int32))
    parent, newest = np.arange(n, dtype=np.int32), np.arange(limit, dtype=np.int32)
    count = condense_tree(tree.edges, min_size, parent, size, newest, nodes)
    return nodes._replace(parent=nodes.parent[:count], edge=nodes.edge[:count])
