"""Ward's hierarchy of weighted points."""

import numpy as np

from daskclust.geometry.cells import as_cells, neighbourhoods, pool
from daskclust.geometry.nearest import rough_squared_distances
from daskclust.geometry.projection import narrowed

MAX_EXACT = 2048  # Points. The costs of all their pairs take 32 MB.
NEIGHBOURHOOD = 1024  # Of more points, only so many are compared with each other.
SPLIT_AXES = 16  # Neighbourhoods are cut along these leading axes, since one column of hundreds says little.

Merges = list[tuple[int, int]]


def ward_merges(points: np.ndarray, weights: np.ndarray) -> Merges:
    """The pairs that join, in order. Many points are first halved by the cheapest merges within neighbourhoods."""
    merges: Merges = []
    names = np.arange(len(points))
    while len(points) > MAX_EXACT:
        pairs: list[np.ndarray] = []
        costs: list[float] = []
        for members in neighbourhoods(narrowed(as_cells(points, weights), SPLIT_AXES).means, NEIGHBOURHOOD):
            found = _chained_merges(points[members], weights[members])
            pairs.append(members[list(found)])
            costs += found.values()
        cheapest = np.concatenate(pairs)[np.argsort(costs, kind="stable")[: len(points) // 2]]
        merges += map(tuple, names[cheapest].tolist())
        joined = pool(_components(cheapest, len(points)), points, weights)
        names, points, weights = names[joined.keys], joined.means, joined.weights
    found = _chained_merges(points, weights)
    return merges + [(int(names[a]), int(names[b])) for a, b in sorted(found, key=found.__getitem__)]


def cut_merges(merges: Merges, k: int) -> np.ndarray:
    """Each point's group, once only k are left. A group goes by one of its points."""
    return _components(np.array(merges[: max(len(merges) + 1 - k, 0)], int).reshape(-1, 2), len(merges) + 1)


def _components(pairs: np.ndarray, n_points: int) -> np.ndarray:
    """In each pair the second point joins the first, and no point joins twice."""
    groups = np.arange(n_points)
    groups[pairs[:, 1]] = pairs[:, 0]
    while not np.array_equal(groups, further := groups[groups]):
        groups = further
    return groups


def _chained_merges(points: np.ndarray, weights: np.ndarray) -> dict[tuple[int, int], float]:
    """Each merge's cost, by the nearest-neighbour chain."""
    weights, n = weights.astype(float), len(weights)
    costs = rough_squared_distances(points, points) / (1 / weights + 1 / weights[:, None])
    costs = np.maximum(costs, costs.T)  # A product is symmetric only to rounding, and the chain could then circle.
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
    return merges
