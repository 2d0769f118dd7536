"""The default extraction: keep the splits of the hierarchy whose sides are more stable than their union."""

from typing import NamedTuple

import numpy as np

from daskclust.methods.density.extraction.condensed import Condensed
from daskclust.methods.density.tree.spanning_tree import SpanningTree

TOO_FEW_TO_TEST = 200


class Splits(NamedTuple):
    edges: np.ndarray
    structured: bool
    """Whether any split is deeper than chance would make it."""


def stable_splits(tree: SpanningTree, nodes: Condensed) -> Splits:
    n_nodes, children = len(nodes.parent), nodes.children()
    if not children:
        return Splits(nodes.edge[:0], False)
    height = tree.log_weight(nodes.edge)
    own = [
        tree.sums(nodes.node_of, n_nodes, value)
        for value in (lambda _: 1, tree.log_core, tree.inverse_dimension.__getitem__)
    ]
    size, log_core, inverse_dimension = nodes.subtree_sums(np.column_stack(own)).T
    n_rows, overall = size[-1], inverse_dimension[-1] / size[-1]

    # On a lattice each copy is an observation of its own. Elsewhere a row is one observation, however often repeated.
    observed = size if tree.is_lattice() else nodes.subtree_sums(np.bincount(nodes.node_of, minlength=n_nodes))

    # A side's depth is the fall in log density from its rows to the edge that joins it to the other side.
    inverse_dimension = np.clip((inverse_dimension + 100 * overall) / (size + 100), 0.05, 1)
    depth = (height[nodes.parent] - log_core / size) / inverse_dimension
    surprise = depth / (1 + 6 * np.maximum(inverse_dimension - 0.7, 0)) - 2 / np.sqrt(observed)
    # A shallow side that is also far sparser than its union is a patch of background.
    is_background = (surprise < 0.5) & (log_core / size - (log_core / size)[nodes.parent] > 2 * inverse_dimension)
    is_distinct = (depth > np.clip(0.3 * np.log10(n_rows / 100), 0, 0.55)) & ~is_background

    # Chance opens wide gaps along a curve, so there a gap must last far longer to outweigh the whole.
    power = 1.5 * (0.5 / max(overall, 0.5)) ** 4
    floor = tree.log_weight(0)
    mass = tree.sums(nodes.node_of, n_nodes, lambda part: np.exp(-power * (nodes.log_entry(tree, part) - floor)))
    splits = _most_stable(children, is_distinct, mass, size, np.exp(-power * (height - floor)))

    sides = np.sort(surprise[[children[node] for node in splits]].reshape(-1, 2), axis=1)
    chance = 0.5 + 0.03 * np.log(max(len(splits), 1))  # The best of many splits is deeper by chance alone.
    structured = bool((sides[:, 0] + 0.15 * np.minimum(sides[:, 1] - sides[:, 0], 1) > chance).any())
    return Splits(nodes.edge[splits if structured or observed[-1] < TOO_FEW_TO_TEST else []], structured)


def _most_stable(
    children: dict[int, tuple[int, int]], is_distinct: np.ndarray, mass: np.ndarray, size: np.ndarray, level: np.ndarray
) -> list[int]:
    """HDBSCAN's excess of mass, except that a side which is not distinct is absorbed by the other."""
    best, top = np.zeros(len(mass)), np.full(len(mass), -1)
    kept_below: dict[int, list[int]] = {}
    for node, sides in children.items():
        minor, major = sorted(sides, key=lambda side: (top[side] >= 0 or is_distinct[side], size[side]))
        if top[minor] >= 0 or is_distinct[minor]:
            excess = {side: mass[side] - size[side] * level[node] for side in sides}
            kept_below[node] = [top[side] for side in sides if top[side] >= 0 and excess[side] <= best[side]]
            best[node], top[node] = sum(max(excess[side], best[side]) for side in sides), node
            mass[node] += (size[minor] + size[major]) * level[node]
        else:
            mass[node] += mass[major] + size[minor] * level[node]
            best[node], top[node] = best[major], top[major]
    splits = [top[-1]] if top[-1] >= 0 else []
    for split in splits:
        splits += kept_below[split]
    return splits
