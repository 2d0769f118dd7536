"""Piles: points, or tight groups of points, with enough copies to be a cluster."""

import numpy as np

from daskclust.methods.density.extraction.stability import TOO_FEW_TO_TEST
from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.methods.density.tree.union_find import connected_components


def is_discrete(tree: SpanningTree, pile_size: int) -> bool:
    """Whether most rows lie in piles on a few points, which no rounding accounts for."""
    if tree.n_points >= TOO_FEW_TO_TEST or tree.is_lattice():
        return False
    return bool(tree.counts[tree.counts >= pile_size].sum() > tree.counts.sum() / 2)


def piles_in_noise(
    tree: SpanningTree, core: np.ndarray, pieces: np.ndarray, eps: np.ndarray, pile_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The points outside the cores whose group would be a pile but for the cap, and a number for each one's group.

    A group's points are linked within their piece's eps.
    """
    loose = np.flatnonzero(~core)
    source, target, _, distance = tree.edges.take(~core[tree.edges.source] & ~core[tree.edges.target])
    is_link = distance <= eps[pieces[source]]
    groups, _ = connected_components(len(loose), loose.searchsorted(source), loose.searchsorted(target), is_link)
    copies, counts = (np.bincount(groups, values[loose]) for values in (tree.copies, tree.counts))
    # Most of a pile's rows are above the cap. A stretch of background with a few copies in it is not one.
    is_pile = (copies >= pile_size) & (counts < copies / 2)
    return loose[is_pile[groups]], groups[is_pile[groups]]
