"""How many segments to cut overlapping rows into: the most that explain something, and come out the same again."""

from collections.abc import Iterator
from itertools import combinations, repeat
from typing import NamedTuple

import numpy as np

from daskclust.geometry.breathing import Solution, assign, growing, solve
from daskclust.geometry.cells import Cells, as_cells
from daskclust.geometry.projection import MAX_AXES, narrowed
from daskclust.geometry.structure import separation
from daskclust.geometry.validity import adjusted_rand_index

PRICE = 0.015  # Of the variance. A segment that explains less is not worth a reader's time.
HALF_ROWS = 1000  # With many more, even a split that is nearly a toss-up would come out the same in each half.
N_HALVES = 6  # With fewer, chance in the halves often decides k.
N_REPORTED_HALVES = 16  # For one k alone. Six would leave a figure that moves by 0.15 from one sample to the next.
STABLE = 0.8  # Slices of a round blob stay well below this, since any turn of them is as good.
NEAR_TIE = 0.05  # Another draw of the halves moves a score about this much.
READABLE = 8  # Segments. People keep about so many in mind.
PATIENCE = 8  # Values of k tried past the best.


class Segments(NamedTuple):
    centres: np.ndarray
    scores: dict[int, float]
    stability: float
    are_groups: bool
    """Whether thinner ground lies between them after all."""


def choose_segments(cells: Cells, low: int, high: int) -> Segments:
    """The score is the share of the variance that is explained, times the stability, less a price for each segment.

    Stability is the adjusted Rand index between what different halves of the rows make of them all. Where the
    rows are a continuum many values of k tie, and then the most segments that are stable and readable are taken.
    """
    narrow = narrowed(cells, MAX_AXES)
    total, fixed = narrow.whole().scatter.sum() or 1, narrow.scatter.sum()
    sweeps = [_labels_by_k(half, narrow, low) for half in _halves(narrow, N_HALVES)]
    scores: dict[int, float] = {}
    found: dict[int, tuple[Solution, float]] = {}
    for k, solution in zip(range(low, high + 1), growing(narrow, solve(narrow, low)), strict=False):
        stability = _mean_agreement([next(sweep) for sweep in sweeps], narrow.weights)
        scores[k] = float(1 - (solution.cost + fixed) / total) * stability - PRICE * k
        found[k] = solution, stability
        best = max(scores, key=scores.__getitem__)
        if k - best >= PATIENCE or 1 - PRICE * k <= scores[best] - NEAR_TIE:
            break
    tied = [k for k in scores if k <= READABLE and scores[k] >= scores[best] - NEAR_TIE and found[k][1] >= STABLE]
    are_groups = separation(narrow, found[best][0].labels).is_real
    solution, stability = found[best if are_groups else max(tied, default=best)]
    return Segments(cells.regroup(solution.labels).means, scores, stability, are_groups)


def stability_of(cells: Cells, k: int) -> float:
    narrow = narrowed(cells, MAX_AXES)
    labellings = [assign(narrow, solve(half, k).centres).labels for half in _halves(narrow, N_REPORTED_HALVES)]
    return _mean_agreement(labellings, narrow.weights)


def _mean_agreement(labellings: list[np.ndarray], weights: np.ndarray) -> float:
    return float(np.mean([_agreement(*pair, weights) for pair in combinations(labellings, 2)]))


def _agreement(labels: np.ndarray, others: np.ndarray, weights: np.ndarray) -> float:
    k = max(labels.max(), others.max()) + 1
    return adjusted_rand_index(np.bincount(labels * k + others, weights, k * k).reshape(k, k))


def _halves(cells: Cells, count: int) -> Iterator[Cells]:
    rng = np.random.default_rng(0)
    for _ in range(count // 2):
        for half in np.array_split(cells.draw(2 * HALF_ROWS, rng), 2):
            present, counts = np.unique_counts(half)
            yield as_cells(cells.means[present], counts.astype(float))


def _labels_by_k(half: Cells, cells: Cells, low: int) -> Iterator[np.ndarray]:
    """A half that runs out of distinct rows keeps its last clusters."""
    for solution in growing(half, solve(half, low)):
        yield (labels := assign(cells, solution.centres).labels)
    yield from repeat(labels)
