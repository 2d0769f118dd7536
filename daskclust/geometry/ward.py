"""Ward's hierarchy of weighted points. Many are merged in rounds, each within groups of neighbours."""

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.engine.progress import watched
from daskclust.geometry.cells import pooled
from daskclust.geometry.nearest import rough_squared_distances
from daskclust.geometry.regions import compact_groups

GROUP = 1024  # Points among which all pairs are compared.
EXCESS_KEPT = 0.25  # Of the merges still due, those left for the next round, whose groups have other borders.
LAST_EXCESS = 0.2  # As a share of the count. So few merges are all made in one round.


def merged_to(points: Block, count: int) -> Block:
    return _merge(points, count)[0]


def ward_merges(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """All the pairs that join, in order. In each, the second point joins the first."""
    return _merge(Block(points, weights.astype(float)), 1)[1]


def cut_merges(merges: np.ndarray, k: int) -> np.ndarray:
    """Each point's group, once only k are left. A group goes by one of its points."""
    return _roots(merges[: max(len(merges) + 1 - k, 0)], len(merges) + 1)


def _merge(points: Block, count: int) -> tuple[Block, np.ndarray]:
    rng, names, merges = np.random.default_rng(0), np.arange(len(points.rows)), [np.empty((0, 2), np.int64)]
    while (excess := len(names) - count) > 0:
        groups = compact_groups(points.rows, GROUP, rng)
        pairs, costs = [], []
        for members in watched(groups, "Merging centres"):
            rows = points.rows[members].astype(float)
            own_pairs, own_costs = _chained_merges(rough_squared_distances(rows, rows), points.weights[members])
            pairs.append(members[own_pairs])
            costs.append(own_costs)
        if len(groups) > 1 and excess > LAST_EXCESS * count:
            excess = min(excess - int(EXCESS_KEPT * excess), len(names) // 2)
        cheapest = np.concatenate(pairs)[np.argsort(np.concatenate(costs), kind="stable")[:excess]]
        merges.append(names[cheapest])
        points, kept = pooled(points, _roots(cheapest, len(names)))
        names = names[kept]
    return points, np.concatenate(merges)


@kernel
def _chained_merges(squared: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The whole hierarchy, by the nearest-neighbour chain: pairs, of which the second joins the first, and costs."""
    n, weights = len(weights), weights.copy()
    costs = squared
    for a in range(n):
        for b in range(a):
            costs[a, b] = costs[b, a] = squared[a, b] / (1 / weights[a] + 1 / weights[b])
        costs[a, a] = np.inf
    pairs, paid = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    chain, depth, heights = np.zeros(n, np.int64), 1, np.zeros(n)
    for merge in range(n - 1):
        while True:
            a = chain[depth - 1]
            b = costs[a].argmin()
            if depth > 1 and not costs[a, b] < costs[a, chain[depth - 2]]:
                break
            chain[depth], depth = b, depth + 1
        a, b, cost = chain[depth - 2], a, costs[a, chain[depth - 2]]
        depth = max(depth - 2, 1)  # The foot of the chain stays, as the merged point if it was one of the pair.
        # Rounding must not put a merge before one that it builds on.
        pairs[merge, 0], pairs[merge, 1], paid[merge] = a, b, max(cost, heights[a], heights[b])
        heights[a] = paid[merge]
        for c in range(n):
            joined = (weights[a] + weights[c]) * costs[a, c] + (weights[b] + weights[c]) * costs[b, c]
            costs[a, c] = costs[c, a] = (joined - weights[c] * cost) / (weights[a] + weights[b] + weights[c])
            costs[c, b] = np.inf
        weights[a] += weights[b]
    return pairs, paid


@kernel
def _roots(pairs: np.ndarray, n_points: int) -> np.ndarray:
    """The point that each one ends up in, after merges that come in the order of the hierarchy."""
    roots = np.arange(n_points)
    for merge in range(len(pairs) - 1, -1, -1):
        roots[pairs[merge, 1]] = roots[pairs[merge, 0]]
    return roots
