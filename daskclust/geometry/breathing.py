"""A thorough search for centres on the summary, after Fritzke's breathing k-means."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from daskclust.geometry.cells import Cells, group_sums
from daskclust.geometry.nearest import nearest, squared_distances
from daskclust.geometry.seeding import select

HALF_NORMAL_MEAN = 0.8  # About sqrt(2 / pi): how many deviations out the mean of each half of a normal cluster is.
# The rest were set on the benchmark sets.
BREATH, CENTRES_PER_BREATH = 8, 16  # Centres added and removed in a round: 8, or one in 16 if that is more.
SWEEP_BREATH = 2  # Small, since each k of a sweep starts from the solution for the last.
MIN_GAIN = 1e-4  # The share of the cost that a step must save to count.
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
    labels, closest, second_closest = nearest(cells.means, centres)
    return Solution(centres, labels, cells.weights * closest, cells.weights * (second_closest - closest))


def lloyd(cells: Cells, centres: np.ndarray, max_iter: int = MAX_LLOYD_STEPS) -> Solution:
    """Weighted k-means on the cells. A centre that loses all its cells moves to the costliest cell."""
    solution, k = assign(cells, centres), len(centres)
    for _ in range(max_iter):
        weights = np.bincount(solution.labels, cells.weights, k)
        empty = weights == 0
        centres = group_sums(solution.labels, k, cells.weights, cells.means) / np.where(empty, 1, weights)[:, None]
        if empty.any():
            centres[empty] = cells.means[np.resize(np.argsort(-solution.costs, kind="stable"), empty.sum())]
        before, solution = solution.cost, assign(cells, centres)
        if before - solution.cost <= MIN_GAIN * solution.cost and not empty.any():
            break
    return solution


def search(cells: Cells, centres: np.ndarray, breath: int | None = None) -> Solution:
    """Add centres where they help most and remove those missed least, fewer at a time as gains run out."""
    best = current = lloyd(cells, centres)
    k = len(centres)
    # Breaths in proportion to k keep the number of rounds from growing with it.
    breath = min(breath or max(BREATH, k // CENTRES_PER_BREATH), k, cells.count - k) if k > 1 else 0
    for _ in range(MAX_ROUNDS):
        if breath <= 0 or best.cost == 0:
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
    centres, added = solution.centres.copy(), []
    cluster_costs = np.bincount(solution.labels, solution.costs, len(centres))
    for cluster in np.argsort(-cluster_costs, kind="stable")[:count]:
        members = np.flatnonzero(solution.labels == cluster)
        if not cluster_costs[cluster]:
            added.append(cells.means[solution.costs.argmax()])
            continue
        offsets, weights = cells.means[members] - centres[cluster], cells.weights[members]
        costliest = offsets[solution.costs[members].argmax()]
        half = HALF_NORMAL_MEAN * _principal_deviation(offsets, weights, costliest)
        jump_gain = weights @ np.maximum(2 * offsets @ costliest - costliest @ costliest, 0)
        if jump_gain > weights @ (2 * np.abs(offsets @ half) - half @ half):
            added.append(centres[cluster] + costliest)
        else:
            added.append(centres[cluster] + half)
            centres[cluster] -= half
    return np.vstack([centres, added])


def shrink(solution: Solution, count: int) -> np.ndarray:
    """Remove the `count` centres that would be missed least, sparing each one's nearest neighbour."""
    centres = solution.centres
    removed: list[int] = []
    spared: set[int] = set()
    for cluster in np.argsort(np.bincount(solution.labels, solution.margins, len(centres)), kind="stable"):
        if cluster not in spared:
            removed.append(cluster)
            distances = squared_distances(centres, centres[cluster, None])[:, 0]
            distances[cluster] = np.inf
            spared.add(int(distances.argmin()))
            if len(removed) == count:
                break
    return np.delete(centres, removed, axis=0)


def _principal_deviation(offsets: np.ndarray, weights: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """One standard deviation along the leading axis, found by power iteration."""
    size = np.abs(offsets).max()
    offsets, axis, shares = offsets / size, guess / size, weights / weights.sum()
    for _ in range(POWER_STEPS):
        axis = (shares * (offsets @ axis)) @ offsets
        axis /= np.sqrt(axis @ axis) or 1
    return size * np.sqrt(shares @ (offsets @ axis) ** 2) * axis
