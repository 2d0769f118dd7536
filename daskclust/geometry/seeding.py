"""Starting centres from the summary's dense cells."""

from collections.abc import Callable

import numpy as np

from daskclust.engine.jit import summing_kernel
from daskclust.geometry.cells import Cells, neighbourhoods
from daskclust.geometry.nearest import nearest, rough_squared_distances, squared_distances

# The sizes were set on the benchmark sets.
CANDIDATES = 32  # Cells tried for each seed, like the local trials of greedy k-means++.
ONE_BY_ONE = 64  # Past this many seeds they are added in batches, or the work would be quadratic.
TIES = 8  # The most equally dense cells to start from.
NEIGHBOURHOOD = 1536  # Cells whose distances are all taken at once.
CLUSTER_SHARE = 1 / 8  # Density is measured over this share of an average cluster's weight.
LEAST_PRIORITY = np.finfo(float).tiny  # Cells that score zero come last, but still in order of distance.


def density(cells: Cells, k: int, size: int = NEIGHBOURHOOD) -> np.ndarray:
    """Count over length: the weight n/8k, over the smallest distance from each cell that encloses it."""
    length, enclosed = enclosing_radius(cells, CLUSTER_SHARE * cells.weights.sum() / k, size)
    return enclosed / np.maximum(length, length[length > 0].min() if length.any() else 1)


def enclosing_radius(cells: Cells, weight: float, size: int = NEIGHBOURHOOD) -> tuple[np.ndarray, np.ndarray]:
    """The distance from each cell that encloses `weight`, or all of its neighbourhood of `size`; and that weight."""
    length, enclosed = np.empty((2, cells.count))
    for members in neighbourhoods(cells.means, size):
        group = cells.take(members)
        enclosed[members] = mass = min(weight, group.weights.sum())
        distances = rough_squared_distances(group.means, group.means).astype(float, copy=False)
        distances += group.variance
        length[members] = _enclosing_values(distances.view(np.uint64), group.weights, mass * (1 - 1e-9)).view(float)
    return np.sqrt(length + cells.variance), enclosed


@summing_kernel
def _enclosing_values(values: np.ndarray, weights: np.ndarray, mass: float) -> np.ndarray:
    """For each row, the least value with `mass` at or below it, by bisection.

    The values are the bits of floats that are not negative. Those keep their order, and their extremes vectorise.
    """
    found = np.empty(len(values), np.uint64)
    for i in range(len(values)):
        row, low, high = values[i], np.uint64(0), np.uint64(0)
        for j in range(len(row)):
            high = max(high, row[j])
        while low < high:
            middle = low + (high - low) // np.uint64(2)
            inside, last_inside, first_outside = 0.0, np.uint64(0), high
            for j in range(len(row)):
                value, weight = row[j], weights[j]
                inside += weight if value <= middle else 0.0
                last_inside = max(last_inside, value if value <= middle else np.uint64(0))
                first_outside = min(first_outside, high if value <= middle else value)
            low, high = (low, last_inside) if inside >= mass else (first_outside, high)
        found[i] = high
    return found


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
    seeds, priority = [first], scores / (scores.max() or 1) * weights
    priority = np.where(priority > 0, priority, LEAST_PRIORITY)
    closest_dist_sq = nearest(points, points[seeds]).closest_dist_sq
    while len(seeds) < min(k, ONE_BY_ONE):
        candidates = np.sort(np.argpartition(priority * closest_dist_sq, -min(CANDIDATES, len(points)))[-CANDIDATES:])
        is_new = closest_dist_sq[candidates] > 0
        candidates = candidates[is_new] if is_new.any() else np.array([closest_dist_sq.argmax()])
        dist_sq = rough_squared_distances(points[candidates], points)
        seeds.append(candidates[_best_drop(dist_sq, closest_dist_sq, weights)])
        offsets = points - points[seeds[-1]]
        closest_dist_sq = np.minimum(closest_dist_sq, np.einsum("ij,ij->i", offsets, offsets))
    while len(seeds) < k:  # An eighth more at a time, one in each costly cluster.
        labels, closest_dist_sq, _ = nearest(points, points[seeds])
        order = np.lexsort((-priority * closest_dist_sq, labels))
        best_candidates = order[np.unique(labels[order], return_index=True)[1]]
        potentials = np.bincount(labels, priority * closest_dist_sq)[labels[best_candidates]]
        count = np.clip(np.count_nonzero(potentials), 1, min(len(seeds) // 8, k - len(seeds)))
        seeds += best_candidates[np.argsort(-potentials, kind="stable")[:count]].tolist()
    return points[seeds]


@summing_kernel
def _best_drop(dist_sq: np.ndarray, closest_dist_sq: np.ndarray, weights: np.ndarray) -> int:
    """The candidate that would lower the SSE most, given a row of squared distances for each."""
    best, best_drop = 0, -1.0
    for candidate in range(len(dist_sq)):
        drop = 0.0
        for i in range(len(weights)):
            gain = closest_dist_sq[i] - dist_sq[candidate, i]
            drop += weights[i] * (gain if gain > 0 else 0.0)
        if drop > best_drop:
            best, best_drop = candidate, drop
    return best


def farthest_first(points: np.ndarray, seeds: np.ndarray, k: int) -> np.ndarray:
    """Add to `seeds` the point farthest from them, until there are k or no distinct point is left."""
    chosen, closest_dist_sq = list(seeds), nearest(points, seeds).closest_dist_sq
    while len(chosen) < k and closest_dist_sq.any():
        chosen.append(points[closest_dist_sq.argmax()])
        closest_dist_sq = np.minimum(closest_dist_sq, nearest(points, chosen[-1][None]).closest_dist_sq)
    return np.array(chosen)


def widest_start(scores: np.ndarray, grow: Callable[[int], np.ndarray]) -> np.ndarray:
    """The tie rule (NMGD): grow seeds from each of the densest cells, and keep the most spread-out set."""
    tied = np.flatnonzero(scores >= scores.max() * (1 - 1e-9))[:TIES].tolist()
    return max(map(grow, tied), key=lambda seeds: np.sqrt(squared_distances(seeds, seeds)).sum())


def density_seeds(cells: Cells, scores: np.ndarray, k: int) -> np.ndarray:
    return widest_start(scores, lambda first: select(cells, scores, first, k))
