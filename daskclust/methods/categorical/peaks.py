"""The published start: pre-cluster hierarchically, and take each group's density peak as its mode."""

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.nearest import rough_squared_distances
from daskclust.methods.categorical.centres import CostModel, Totals
from daskclust.methods.categorical.seeding import as_points

MAX_PATTERNS = 2000  # Ward's method holds all their distances. Both were set on the benchmark sets.
CUTOFF_QUANTILE = 0.01  # Of the distances in a group. A pattern's density is the weight within that one.


def peak_start(cost_model: CostModel, summary: Block, k: int) -> Totals:
    summary = summary.take(np.argsort(-summary.weights, kind="stable")[: max(MAX_PATTERNS, 2 * k)])
    points = as_points(cost_model, summary).astype(float)
    squared = rough_squared_distances(points, points)
    groups = ward_groups(squared, summary.weights, k)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    peaks = [own[density_peak(np.sqrt(squared[np.ix_(own, own)]), summary.weights[own])] for own in members]
    return cost_model.tally(summary.take(np.array(peaks)), np.arange(len(peaks)), len(peaks))


def ward_groups(squared: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """Weighted Ward by the nearest-neighbour chain, cut at k groups."""
    weights, n = weights.astype(float), len(weights)
    costs = squared / (1 / weights + 1 / weights[:, None])
    np.fill_diagonal(costs, np.inf)
    merges: dict[tuple[int, int], float] = {}
    chain, alive = [0], np.ones(n, bool)
    while len(merges) < n - 1:
        chain = chain or [int(alive.argmax())]
        a, b = chain[-1], int(costs[chain[-1]].argmin())
        if len(chain) == 1 or costs[a, b] < costs[a, chain[-2]]:
            chain.append(b)
            continue
        b, chain = chain[-2], chain[:-2]
        merges[a, b] = costs[a, b]
        joined = (weights[a] + weights) * costs[a] + (weights[b] + weights) * costs[b] - weights * costs[a, b]
        costs[a] = costs[:, a] = joined / (weights[a] + weights[b] + weights)
        costs[b] = costs[:, b] = np.inf
        weights[a] += weights[b]
        alive[b] = False
    groups = np.arange(n)
    for a, b in sorted(merges, key=merges.__getitem__)[: max(n - k, 0)]:
        groups[groups == groups[b]] = groups[a]
    return groups


def density_peak(distances: np.ndarray, weights: np.ndarray) -> int:
    """The pattern of largest density times distance to any denser pattern."""
    if len(weights) == 1:
        return 0
    cutoff = np.quantile(distances[np.triu_indices(len(weights), 1)], CUTOFF_QUANTILE, method="lower")
    density = ((distances <= cutoff) | np.eye(len(weights), dtype=bool)) @ weights
    order = np.argsort(-density, kind="stable")
    to_denser = np.where(np.tri(len(order), k=-1, dtype=bool), distances[np.ix_(order, order)], np.inf).min(axis=1)
    to_denser[0] = distances[order[0]].max()
    return int(order[(density[order] * to_denser).argmax()])
