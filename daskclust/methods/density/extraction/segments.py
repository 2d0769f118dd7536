"""Extraction of a given number of clusters: cut the tree into small segments, and merge them back."""

import numpy as np

from daskclust.methods.density.extraction.condensed import condensed_tree
from daskclust.methods.density.tree.spanning_tree import SpanningTree

# Set on the benchmark sets.
SIZE_PER_ROOT, SEGMENTS_PER_CLUSTER = 0.375, 8  # A segment's rows: half the default cluster size, or fewer to get 8.
MIN_FIRST_SIZE = 3  # Smaller segments are tried only if these are too few.
MIN_CONTRAST = 0.005  # Where density does not fall at all, size still decides.


def splits_for(tree: SpanningTree, n_clusters: int, min_size: int | None) -> np.ndarray:
    """The edges to cut. Fewer than ``n_clusters - 1`` only if there are too few distinct or large groups."""
    n_rows = int(tree.counts.sum())
    usual_size = int(min(SIZE_PER_ROOT * n_rows**0.5, n_rows / n_clusters / SEGMENTS_PER_CLUSTER))
    size = max(usual_size, min_size or MIN_FIRST_SIZE)
    while True:
        nodes = condensed_tree(tree.uncapped(), min(size, tree.n_rows))
        edges = nodes.edge[list(nodes.children())]
        del nodes  # Two at once would raise the driver's peak memory.
        if len(edges) >= n_clusters - 1 or size == (min_size or 1):
            break
        size = max(size // 2, min_size or 1)

    segments = tree.cut(edges)
    sizes, log_core = tree.sizes(segments), tree.sums(segments, len(edges) + 1, tree.log_core)
    ends = np.column_stack([segments[tree.edges.source[edges]], segments[tree.edges.target[edges]]])
    heights = tree.log_weight(edges)

    def cost(index: np.ndarray) -> np.ndarray:
        """Ward's size factor, times how much sparser the link is than the denser of the two segments."""
        pairs = ends[index]
        contrast = heights[index] - (log_core[pairs] / sizes[pairs]).min(axis=1)
        return np.maximum(contrast, MIN_CONTRAST) / (1 / sizes[pairs]).sum(axis=1)

    costs = cost(np.arange(len(edges)))
    touching: list[set[int]] = [set() for _ in sizes]
    for link, pair in enumerate(ends.tolist()):
        for segment in pair:
            touching[segment].add(link)
    for _ in range(len(edges) - n_clusters + 1):
        link = int(costs.argmin())
        kept, absorbed = ends[link]
        sizes[kept] += sizes[absorbed]
        log_core[kept] += log_core[absorbed]
        touching[kept] ^= touching[absorbed]  # All their links but the one between them.
        changed = np.fromiter(touching[kept], int)
        ends[changed] = np.where(ends[changed] == absorbed, kept, ends[changed])
        costs[changed], costs[link] = cost(changed), np.inf
    return edges[costs < np.inf]
