import numpy as np
import pytest

from daskclust.methods.density.extraction.condensed import condensed_tree
from tests.methods.density.tree.test_build import build, dataset


@pytest.mark.parametrize("min_size", [1, 4, 30])
def test_nodes_equal_a_plain_sweep(min_size):
    _, tree, _ = build(dataset("duplicates", seed=0), 100, 5, dimension=2)
    nodes = condensed_tree(tree, min_size)
    component, entry, meetings = np.arange(tree.n_points), np.where(tree.counts >= min_size, -1, -9), []
    for edge, ends in enumerate(zip(tree.edges.source, tree.edges.target, strict=True)):
        sides = [component == component[end] for end in ends]
        sizes = [tree.counts[side].sum() for side in sides]
        if min(sizes) >= min_size:
            meetings.append((edge, sum(sizes)))
        union = sides[0] | sides[1]
        component[union] = component[ends[0]]
        if sum(sizes) >= min_size:
            entry[union & (entry == -9)] = edge
    sizes = nodes.subtree_sums(np.bincount(nodes.node_of, tree.counts, len(nodes.parent)))
    assert np.array_equal(nodes.entry_edge, entry)
    assert [(nodes.edge[node], sizes[list(pair)].sum()) for node, pair in nodes.children().items()] == meetings
