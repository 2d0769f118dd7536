"""Merging any number of weighted points down to a count, by Ward's cost, in time that grows with their number."""

from collections.abc import Iterator

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.engine.progress import watched
from daskclust.geometry.cells import group_sums, rows_by_cluster
from daskclust.geometry.nearest import rough_squared_distances

GROUP = 1024  # Points among which all pairs are compared.
REGION = 128  # Centres that are searched together.
EXCESS_KEPT = 0.25  # Of the merges still due, those left for the next round, whose groups have other borders.
LAST_EXCESS = 0.2  # As a share of the count. So few merges are all made in one round.
CUT_SAMPLE, CUT_STEPS = 512, 4  # Points and Lloyd steps that find where to halve a group.


def merged_to(points: Block, count: int) -> Block:
    rng = np.random.default_rng(0)
    while (excess := len(points.rows) - count) > 0:
        groups = compact_groups(points.rows, GROUP, rng)
        pairs, costs = [], []
        for members in watched(groups, "Merging centres"):
            own = points.take(members)
            rows = own.rows.astype(float)
            own_pairs, own_costs = _ward_merges(rough_squared_distances(rows, rows), own.weights)
            pairs.append(members[own_pairs])
            costs.append(own_costs)
        is_last = len(groups) == 1 or excess <= LAST_EXCESS * count
        cheapest = np.argsort(np.concatenate(costs), kind="stable")[
            : excess if is_last else excess - int(EXCESS_KEPT * excess)
        ]
        points, _ = pooled(points, _roots(np.concatenate(pairs)[cheapest], len(points.rows)))
    return points


def pooled(points: Block, keys: np.ndarray) -> tuple[Block, np.ndarray]:
    """The mean and the weight of each key's points, in the points' own precision; and those keys."""
    distinct, slots = np.unique_inverse(keys)
    weights = np.bincount(slots, points.weights)
    means = group_sums(slots, len(weights), points.weights / weights[slots], points.rows)
    return Block(means.astype(points.rows.dtype), weights), distinct


def by_region(
    centres: np.ndarray, labellings: list[np.ndarray], title: str
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Groups of neighbouring centres: their numbers, rising, and where each labelling has one of them."""
    groups, regions = compact_groups(centres, REGION, np.random.default_rng(0)), np.empty(len(centres), int)
    for region, members in enumerate(groups):
        regions[members] = region
    places = [rows_by_cluster(regions[labels], len(groups)) for labels in labellings]
    for region, members in enumerate(watched(groups, title)):
        yield np.sort(members), [own[region] for own in places]


def compact_groups(points: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Groups of at most `size`. Each cut is a 2-means, so it follows the gaps, in any number of columns."""
    groups, pending = [], [np.arange(len(points))]
    while pending:
        members = pending.pop()
        if len(members) <= size:
            groups.append(members)
            continue
        sample = points[rng.choice(members, CUT_SAMPLE)].astype(float)
        middle = sample.mean(axis=0)
        sample = (sample - middle) / (np.abs(sample - middle).max() or 1)
        axis, cut = sample[0], 0.0
        for _ in range(CUT_STEPS):
            if 0 < (is_beyond := sample @ axis > cut).sum() < len(sample):
                near, far = sample[~is_beyond].mean(axis=0), sample[is_beyond].mean(axis=0)
                axis, cut = far - near, (far - near) @ (far + near) / 2
        places = (points[members] - middle.astype(points.dtype)) @ axis.astype(points.dtype)
        # No side gets under a quarter, which bounds the depth.
        n_near = int(np.clip(np.mean(sample @ axis <= cut), 0.25, 0.75) * len(members))
        pending += np.split(members[np.argsort(places, kind="stable")], [max(n_near, 1)])
    return groups


@kernel
def _ward_merges(squared: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
