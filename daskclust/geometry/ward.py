"""Ward's hierarchy of weighted points."""

import numpy as np


def ward_merges(squared: np.ndarray, weights: np.ndarray) -> list[tuple[int, int]]:
    """The pairs that join, cheapest first, by the nearest-neighbour chain. `squared` holds all squared distances."""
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
    return sorted(merges, key=merges.__getitem__)


def cut_merges(merges: list[tuple[int, int]], k: int) -> np.ndarray:
    """Each point's group, once only k are left. A group goes by one of its points."""
    groups = np.arange(len(merges) + 1)
    for a, b in merges[: max(len(groups) - k, 0)]:
        groups[groups == groups[b]] = groups[a]
    return groups
