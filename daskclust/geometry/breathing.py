"""A thorough search for centres on the summary, after Fritzke's breathing k-means."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, kernel, summing_kernel
from daskclust.geometry.cells import Cells
from daskclust.geometry.nearest import Nearest, nearest, squared_distances
from daskclust.geometry.seeding import select

HALF_NORMAL_MEAN = 0.8  # About sqrt(2 / pi): how many deviations out the mean of each half of a normal cluster is.
# The rest were set on the benchmark sets.
BREATH, CENTRES_PER_BREATH = 8, 16  # Centres added and removed in a round: 8, or one in 16 if that is more.
SWEEP_BREATH = 2  # Small, since each k of a sweep starts from the solution for the last.
MIN_GAIN = 1e-4  # The share of the cost that a step must save to count.
CLEARANCE = 2  # Clusters do not touch if every cell is this many times as far from its second centre.
MAX_ROUNDS, MAX_LLOYD_STEPS, POWER_STEPS = 200, 50, 5


class Solution(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    costs: np.ndarray
    """Each cell's weighted squared distance to its centre. Its own scatter is fixed, so is left out."""
    margins: np.ndarray
    """How much more each cell would cost at its second-nearest centre."""

    @property
    def cost(self) -> float:
        return float(self.costs.sum())


def assign(cells: Cells, centres: np.ndarray) -> Solution:
    return _solution(cells, centres, nearest(cells.means, centres))


def lloyd(cells: Cells, centres: np.ndarray, max_iter: int = MAX_LLOYD_STEPS) -> Solution:
    """Weighted k-means on the cells. A centre that loses all its cells moves to the costliest cell."""
    before, was_refilled = np.inf, False
    for step in range(max_iter + 1):
        found, moved = nearest(cells.means, centres), np.zeros(centres.shape)
        cost, n_empty = _move_centres(cells.means, cells.weights, found.labels, found.closest_dist_sq, moved)
        if step == max_iter or (before - cost <= MIN_GAIN * cost and not was_refilled):
            break
        if was_refilled := n_empty > 0:
            costliest = np.argsort(-cells.weights * found.closest_dist_sq, kind="stable")
            moved[np.isnan(moved[:, 0])] = cells.means[np.resize(costliest, n_empty)]
        before, centres = cost, moved
    return _solution(cells, centres, found)


def search(cells: Cells, centres: np.ndarray, breath: int | None = None) -> Solution:
    """Add centres where they help most and remove those missed least, fewer at a time as gains run out."""
    best = current = lloyd(cells, centres)
    k = len(centres)
    # Breaths in proportion to k keep the number of rounds from growing with it.
    breath = min(breath or max(BREATH, k // CENTRES_PER_BREATH), k, cells.count - k) if k > 1 else 0
    for _ in range(MAX_ROUNDS):
        if breath <= 0 or best.cost == 0 or _is_beyond_doubt(best):
            break
        grown = lloyd(cells, grow(cells, current, breath))
        current = lloyd(cells, shrink(grown, breath))
        if current.cost < best.cost * (1 - MIN_GAIN):
            best = current
        else:
            breath -= max(breath // 4, 1)
    return best


def growing(cells: Cells, first: Solution) -> Iterator[Solution]:
    """A solution, and then one for each larger k, each grown from the last."""
    yield (solution := first)
    for _ in range(len(first.centres), cells.count):
        yield (solution := search(cells, grow(cells, solution, 1), SWEEP_BREATH))


def solve(cells: Cells, k: int) -> Solution:
    """A quick search from scratch."""
    return search(cells, select(cells, np.ones(cells.count), 0, min(k, cells.count)), SWEEP_BREATH)


def grow(cells: Cells, solution: Solution, count: int) -> np.ndarray:
    """Add a centre in each of the `count` costliest clusters: on its costliest cell, or by halving it."""
    centres, means = np.array(solution.centres, float, order="C"), np.ascontiguousarray(cells.means, float)
    cluster_costs = np.bincount(solution.labels, solution.costs, len(centres))
    costliest = np.argsort(-cluster_costs, kind="stable")[:count]
    added = np.empty((len(costliest), centres.shape[1]))
    for cluster, new in zip(costliest.tolist(), added, strict=True):
        if not cluster_costs[cluster]:
            new[:] = means[solution.costs.argmax()]
            continue
        (members,) = (solution.labels == cluster).nonzero()
        offsets = means.take(members, axis=0) - centres[cluster]
        _add_centre(offsets, cells.weights[members], solution.costs[members].argmax(), centres[cluster], new)
    return np.concatenate([centres, added])


def shrink(solution: Solution, count: int) -> np.ndarray:
    """Remove the `count` centres that would be missed least, sparing each one's nearest neighbour."""
    centres = solution.centres
    # Each removal spares one centre at most, so no later one is ever reached.
    order = np.argsort(np.bincount(solution.labels, solution.margins, len(centres)), kind="stable")[: 2 * count]
    distances = squared_distances(centres[order], centres)
    distances[np.arange(len(order)), order] = np.inf
    is_kept, n_removed = np.ones(len(centres), bool), 0
    spared: set[int] = set()
    for cluster, neighbour in zip(order.tolist(), distances.argmin(axis=1).tolist(), strict=True):
        if cluster not in spared and n_removed < count:
            is_kept[cluster], n_removed = False, n_removed + 1
            spared.add(neighbour)
    return centres[is_kept]


def _solution(cells: Cells, centres: np.ndarray, found: Nearest) -> Solution:
    labels, closest, second_closest = found
    return Solution(centres, labels, cells.weights * closest, cells.weights * (second_closest - closest))


def _is_beyond_doubt(solution: Solution) -> bool:
    """Whether no clusters touch, and removing any centre would cost more than a split could gain.

    A split gains at most its cluster's whole cost. A centre that takes over another's cells moves to meet them, which
    wins back up to half of that loss.
    """
    if (solution.margins < (CLEARANCE**2 - 1) * solution.costs).any():
        return False
    losses = np.bincount(solution.labels, solution.margins, len(solution.centres))
    return bool(losses.min() / 2 > np.bincount(solution.labels, solution.costs).max())


@kernel
def _move_centres(
    points: np.ndarray, weights: np.ndarray, labels: np.ndarray, dist_sq: np.ndarray, means: np.ndarray
) -> tuple[float, int]:
    """Turn zeros into each cluster's mean, or NaN. Give the cost before that move, and the number that are empty."""
    sizes, cost, n_empty = np.zeros(len(means)), 0.0, 0
    for i in range(len(points)):
        cluster, weight = np.uint64(labels[i]), weights[i]  # Spares numba's check for negative indexes.
        sizes[cluster] += weight
        cost += weight * dist_sq[i]
        for j in range(points.shape[1]):
            means[cluster, j] += weight * points[i, j]
    for c in range(len(means)):
        n_empty += sizes[c] == 0
        for j in range(points.shape[1]):
            means[c, j] /= sizes[c]
    return cost, n_empty


@summing_kernel
def _add_centre(offsets: np.ndarray, weights: np.ndarray, costliest: int, centre: np.ndarray, new: np.ndarray) -> None:
    """Put `new` on the costliest cell, or it and `centre` on the two halves of the cluster, whichever gains more."""
    jump, half = offsets[costliest], _principal_deviation(offsets, weights, offsets[costliest])
    for j in range(len(half)):
        half[j] *= HALF_NORMAL_MEAN
    jump_sq, half_sq, jump_gain, half_gain = _dot(jump, jump), _dot(half, half), 0.0, 0.0
    for i in range(len(offsets)):
        jump_gain += weights[i] * max(2 * _dot(offsets[i], jump) - jump_sq, 0.0)
        half_gain += weights[i] * (2 * abs(_dot(offsets[i], half)) - half_sq)
    for j in range(len(centre)):
        if jump_gain > half_gain:
            new[j] = centre[j] + jump[j]
        else:
            new[j], centre[j] = centre[j] + half[j], centre[j] - half[j]


@summing_kernel
def _principal_deviation(offsets: np.ndarray, weights: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """One standard deviation along the leading axis, found by power iteration."""
    axis, pulled, total = guess.copy(), np.empty(len(guess)), 0.0
    for weight in weights:
        total += weight
    _normalise(axis)
    for _ in range(POWER_STEPS):
        for j in range(len(axis)):
            pulled[j] = 0
        for i in range(len(offsets)):
            pull = weights[i] / total * _dot(offsets[i], axis)
            for j in range(len(axis)):
                pulled[j] += pull * offsets[i, j]
        axis, pulled = pulled, axis
        _normalise(axis)
    variance = 0.0
    for i in range(len(offsets)):
        variance += weights[i] / total * _dot(offsets[i], axis) ** 2
    for j in range(len(axis)):
        axis[j] *= np.sqrt(variance)
    return axis


@inlined
def _normalise(vector: np.ndarray) -> None:
    """To unit length, unless it is zero. It is first divided by its largest value, whose square may overflow."""
    largest, length_sq = 0.0, 0.0
    for value in vector:
        largest = max(largest, abs(value))
    if largest:
        for value in vector:
            length_sq += (value / largest) ** 2
        for j in range(len(vector)):
            vector[j] = vector[j] / largest / np.sqrt(length_sq)


@summing_kernel
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for j in range(len(one)):
        total += one[j] * other[j]
    return total
