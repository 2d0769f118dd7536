"""The default extraction: keep the splits of the hierarchy whose sides are more stable than their union."""

import numpy as np

from daskclust.methods.density.extraction.condensed import CondensedTree
from daskclust.methods.density.tree.spanning_tree import SpanningTree

# These have no derivation: they were set on the benchmark sets. Depths are falls in log density.
TOO_FEW_TO_TEST = 200
PRIOR_ROWS, MIN_INVERSE_DIMENSION = 100, 0.05  # A side's dimension leans to the whole's, and is at most 20.
CURVE_FROM, CURVE_DISCOUNT = 0.7, 6  # Above this inverse dimension, a depth counts for less.
SAMPLING_ERROR = 2  # Over the root of a side's observations, it is taken off the depth.
BACKGROUND_DEPTH, BACKGROUND_SPARSITY = 0.5, 2
DEPTH_PER_DECADE, DEPTH_FROM_ROWS, MAX_DEPTH_NEEDED = 0.3, 100, 0.55  # More rows need a deeper side.
DENSITY_POWER, POWER_DECAY = 1.5, 4  # Density is weight ** -1.5, and the power falls fast below two dimensions.
SURFACE = 0.5  # The inverse of those two dimensions.
CHANCE_DEPTH, CHANCE_PER_LOG_SPLITS = 0.5, 0.03  # The best of many splits is deeper by chance alone.
DEEPER_SIDE_CREDIT = 0.15  # A split is as deep as its shallower side, plus this share of the other's lead, up to 1.


def stable_splits(tree: SpanningTree, nodes: CondensedTree) -> tuple[np.ndarray, bool]:
    """The edges to cut, and whether any split is deeper than chance would make it."""
    n_nodes, children = len(nodes.parent), nodes.children()
    if not children:
        return nodes.edge[:0], False
    height = tree.log_weight(nodes.edge)
    values = (lambda _: 1, tree.log_core, tree.inverse_dimension.__getitem__)
    own = [tree.sums(nodes.node_of, n_nodes, value) for value in values]
    size, log_core_sum, inverse_dimension_sum = nodes.subtree_sums(np.column_stack(own)).T
    n_rows, overall, log_core = size[-1], inverse_dimension_sum[-1] / size[-1], log_core_sum / size

    # On a lattice each copy is an observation of its own. Elsewhere a row is one observation, however often repeated.
    observed = size if tree.is_lattice() else nodes.subtree_sums(np.bincount(nodes.node_of, minlength=n_nodes))

    # A side's depth is the fall in log density from its rows to the edge that joins it to the other side.
    inverse_dimension = (inverse_dimension_sum + PRIOR_ROWS * overall) / (size + PRIOR_ROWS)
    inverse_dimension = inverse_dimension.clip(MIN_INVERSE_DIMENSION, 1)
    depth = (height[nodes.parent] - log_core) / inverse_dimension
    discount = 1 + CURVE_DISCOUNT * np.maximum(inverse_dimension - CURVE_FROM, 0)
    sure_depth = depth / discount - SAMPLING_ERROR / np.sqrt(observed)
    # A shallow side that is also far sparser than its union is a patch of background.
    is_sparse = log_core - log_core[nodes.parent] > BACKGROUND_SPARSITY * inverse_dimension
    depth_needed = np.clip(DEPTH_PER_DECADE * np.log10(n_rows / DEPTH_FROM_ROWS), 0, MAX_DEPTH_NEEDED)
    is_distinct = (depth > depth_needed) & ~(is_sparse & (sure_depth < BACKGROUND_DEPTH))

    # Chance opens wide gaps along a curve, so there a gap must last far longer to outweigh the whole.
    power = DENSITY_POWER * (SURFACE / max(overall, SURFACE)) ** POWER_DECAY
    floor, entry_edge = tree.log_weight(0), nodes.entry_edge
    mass = tree.sums(nodes.node_of, n_nodes, lambda part: np.exp(-power * (tree.log_entry(entry_edge, part) - floor)))
    splits = _extract_eom_splits(children, is_distinct, mass, size, np.exp(-power * (height - floor)))

    shallower, deeper = np.sort(sure_depth[[children[node] for node in splits]].reshape(-1, 2), axis=1).T
    chance = CHANCE_DEPTH + CHANCE_PER_LOG_SPLITS * np.log(max(len(splits), 1))
    structured = bool((shallower + DEEPER_SIDE_CREDIT * np.minimum(deeper - shallower, 1) > chance).any())
    return nodes.edge[splits if structured or observed[-1] < TOO_FEW_TO_TEST else []], structured


def is_discrete(tree: SpanningTree, pile_size: int) -> bool:
    """Whether most rows lie in piles on a few points, which no rounding accounts for."""
    if tree.n_points >= TOO_FEW_TO_TEST or tree.is_lattice():
        return False
    return bool(tree.counts[tree.counts >= pile_size].sum() > tree.counts.sum() / 2)


def _extract_eom_splits(
    children: dict[int, tuple[int, int]], is_distinct: np.ndarray, mass: np.ndarray, size: np.ndarray, level: np.ndarray
) -> list[int]:
    """HDBSCAN's excess of mass, except that a side which is not distinct is absorbed by the other."""
    best, top = np.zeros(len(mass)), np.full(len(mass), -1)  # Under each node: its best excess and highest split.
    kept_below: dict[int, list[int]] = {}
    for node, sides in children.items():
        minor, major = sorted(sides, key=lambda side: (top[side] >= 0 or is_distinct[side], size[side]))
        if top[minor] >= 0 or is_distinct[minor]:  # A true split. A side keeps its own splits if they hold more.
            excess = {side: mass[side] - size[side] * level[node] for side in sides}
            kept_below[node] = [top[side] for side in sides if top[side] >= 0 and excess[side] <= best[side]]
            best[node], top[node] = sum(max(excess[side], best[side]) for side in sides), node
            mass[node] += (size[minor] + size[major]) * level[node]
        else:  # The minor side's rows just fall out of the major one.
            mass[node] += mass[major] + size[minor] * level[node]
            best[node], top[node] = best[major], top[major]
    splits = [top[-1]] if top[-1] >= 0 else []
    for split in splits:  # The list grows as it is read.
        splits += kept_below[split]
    return splits
