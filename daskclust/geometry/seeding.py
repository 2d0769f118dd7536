"""Starting centres from the summary's dense cells."""

from collections.abc import Callable, Iterable

import numpy as np

from daskclust.geometry.cells import Cells, neighbourhoods
from daskclust.geometry.nearest import nearest, rough_squared_distances, squared_distances

CANDIDATES = 32
ONE_BY_ONE = 64
TIES = 8
NEIGHBOURHOOD = 1536
LEAST_PULL = np.finfo(float).tiny  # Cells that score zero come last, but still in order of distance.


def density(cells: Cells, k: int) -> np.ndarray:
    """Count over length: the weight n/8k, over the smallest distance from each cell that encloses it."""
    length, enclosed = enclosing_radius(cells, cells.weights.sum() / (8 * k))
    return enclosed / np.maximum(length, length[length > 0].min() if length.any() else 1)


def enclosing_radius(cells: Cells, weight: float) -> tuple[np.ndarray, np.ndarray]:
    """The distance from each cell that encloses `weight`, or all of its neighbourhood; and that weight."""
    length, enclosed = np.empty((2, cells.count))
    for members in neighbourhoods(cells.means, NEIGHBOURHOOD):
        group = cells.take(members)
        distances = rough_squared_distances(group.means, group.means) + group.variance
        order = distances.argsort(axis=1)
        enclosed[members] = mass = min(weight, group.weights.sum())
        last = np.minimum((group.weights[order].cumsum(axis=1) < mass * (1 - 1e-9)).sum(axis=1), group.count - 1)
        each = np.arange(group.count)
        length[members] = np.sqrt(distances[each, order[each, last]] + group.variance)
    return length, enclosed


def densest(cells: Cells, scores: np.ndarray, dropped_share: float, at_least: int) -> np.ndarray:
    """A mask that leaves out the least dense share of the weight, unless too few cells would remain."""
    order = np.argsort(scores, kind="stable")
    n_dropped = np.searchsorted(cells.weights[order].cumsum(), dropped_share * cells.weights.sum(), side="right")
    keep = np.ones(cells.count, bool)
    keep[order[: max(min(n_dropped, cells.count - at_least), 0)]] = False
    return keep


def dense_part(cells: Cells, k: int, dropped_share: float, at_least: int) -> Cells:
    return cells.take(densest(cells, density(cells, k), dropped_share, at_least))


def select(cells: Cells, scores: np.ndarray, first: int, k: int) -> np.ndarray:
    """Of the cells that are both high-scoring and far from the seeds, add the one that lowers SSE most."""
    points, weights = cells.means, cells.weights
    seeds, pull = [first], scores / (scores.max() or 1) * weights
    pull = np.where(pull > 0, pull, LEAST_PULL)
    distance = nearest(points, points[seeds]).first
    while len(seeds) < min(k, ONE_BY_ONE):
        top = np.sort(np.argpartition(pull * distance, -min(CANDIDATES, len(points)))[-CANDIDATES:])
        top = top[distance[top] > 0] if distance[top].any() else np.array([distance.argmax()])
        savings = np.maximum(distance - rough_squared_distances(points[top], points), 0)
        seeds.append(top[(savings @ weights).argmax()])
        distance = np.minimum(distance, np.einsum("ij,ij->i", gaps := points - points[seeds[-1]], gaps))
    while len(seeds) < k:  # An eighth more at a time, one in each costly cluster, or the work would be quadratic.
        labels, distance, _ = nearest(points, points[seeds])
        order = np.lexsort((-pull * distance, labels))
        best = order[np.unique(labels[order], return_index=True)[1]]
        gains = np.bincount(labels, pull * distance)[labels[best]]
        count = np.clip(np.count_nonzero(gains), 1, min(len(seeds) // 8, k - len(seeds)))
        seeds += best[np.argsort(-gains, kind="stable")[:count]].tolist()
    return points[seeds]


def farthest_first(points: np.ndarray, seeds: np.ndarray, k: int) -> np.ndarray:
    """Add to `seeds` the point farthest from them, until there are k or no distinct point is left."""
    chosen, distance = list(seeds), nearest(points, seeds).first
    while len(chosen) < k and distance.any():
        chosen.append(points[distance.argmax()])
        distance = np.minimum(distance, nearest(points, chosen[-1][None]).first)
    return np.array(chosen)


def widest_start(scores: np.ndarray, grow: Callable[[int], np.ndarray]) -> np.ndarray:
    """The tie rule (NMGD): grow seeds from each of the densest cells, and keep the most spread-out set."""
    tied: Iterable[int] = np.flatnonzero(scores >= scores.max() * (1 - 1e-9))[:TIES]
    return max(map(grow, tied), key=lambda seeds: np.sqrt(squared_distances(seeds, seeds)).sum())


def density_seeds(cells: Cells, scores: np.ndarray, k: int) -> np.ndarray:
    return widest_start(scores, lambda first: select(cells, scores, first, k))
