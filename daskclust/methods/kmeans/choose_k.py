"""Choosing k: sweep the range on the summary, growing each solution from the last."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.geometry.breathing import Solution, assign, grow, lloyd
from daskclust.geometry.cells import Cells
from daskclust.geometry.seeding import dense_part
from daskclust.geometry.validity import cluster_bwp, variance_ratio
from daskclust.methods.kmeans import groups
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.initializer import SPARSE_SHARE, Initializer
from daskclust.methods.kmeans.parameters import MAX_CLUSTERS, Criterion
from daskclust.methods.kmeans.structure import has_structure, mean_bwp
from daskclust.methods.parameters import KRange, k_bounds
from daskclust.model.diagnostics import KChoice

FINALISTS = 5  # The best values of k, which get a closer look. This and the next two were set on the benchmark sets.
SWEEP_BREATH = 2  # Small, since each k starts from the solution for the last.
QUICK_CELLS, QUICK_MAX_K = 512, 24  # The size of a sweep that only asks whether there is structure.

Rescore = Callable[[list[Cells]], list[float]]
"""Gives the mean BWP of each set of clusters, on all rows."""


class Chosen(NamedTuple):
    centres: np.ndarray
    cutoff: float
    choice: KChoice


def choose_k(
    cells: Cells, k_range: KRange, criterion: Criterion, initializer: Initializer, rescore: Rescore | None = None
) -> Chosen:
    cells = cells.as_counts()
    low, high = k_bounds(k_range, cells.weights.sum(), limit=MAX_CLUSTERS)
    if cells.count <= low:
        return Chosen(cells.means, np.inf, KChoice({}, low, high, structured=cells.count > 1))
    if criterion == "bwp":
        return _choose_by_bwp(cells, low, high, initializer, rescore)
    return _choose_balanced(cells, low, high, initializer)


def _choose_balanced(cells: Cells, low: int, high: int, initializer: Initializer) -> Chosen:
    """Score the dense bulk by its worst cluster, then add the small groups that stand apart from it."""
    bulk = dense_part(cells, high, max(SPARSE_SHARE, initializer.outlier_fraction), 2 * high)
    found, k_scores = sweep(bulk, low, high, initializer, _balanced_score)
    best = next((k for k in _finalists(k_scores) if has_structure(bulk, assign(bulk, found[k]))), None)

    known = found[best] if best else lloyd(bulk, bulk.means[:1]).centres
    centres = groups.add_separate_groups(cells, known, groups.typical_radius(bulk, known), high)
    inliers, cutoff = groups.without_far_cells(cells, centres)
    if len(centres) > len(known):  # A centre that stood between small groups has lost them all.
        sizes = groups.cluster_sizes(inliers, centres)
        centres = centres[sizes >= min(groups.MIN_ROWS, np.median(sizes))]
    n_small = max(len(centres) - len(known), 0)
    if len(centres) < low:
        centres = initializer.centres(inliers, low)
    elif not n_small:  # Otherwise a search would trade a small group's centre for a split of a large one.
        centres = initializer.improve(inliers, centres).centres
    choice = KChoice(k_scores, low, high, bool(best or n_small), n_small)
    return Chosen(lloyd(inliers, centres).centres, cutoff, choice)


def _choose_by_bwp(cells: Cells, low: int, high: int, initializer: Initializer, rescore: Rescore | None) -> Chosen:
    """The published criterion: the largest mean BWP. The finalists are scored again on all rows."""
    if initializer.outlier_fraction:
        cells, rescore = dense_part(cells, high, initializer.outlier_fraction, high), None
    found, k_scores = sweep(cells, low, high, initializer, mean_bwp)
    finalists = {k: assign(cells, found[k]) for k in _finalists(k_scores)}
    if rescore and cells.scatter.any():
        exact = rescore([cells.regroup(solution.labels) for solution in finalists.values()])
        k_scores.update(zip(finalists, exact, strict=True))
    best = finalists[max(finalists, key=k_scores.__getitem__)]
    centres = replace(initializer, init=best.centres, outlier_fraction=0).centres(cells, len(best.centres))
    return Chosen(centres, np.inf, KChoice(k_scores, low, high, has_structure(cells, best)))


def sweep(
    cells: Cells, low: int, high: int, initializer: Initializer, score: Callable[[Cells, Solution], float]
) -> tuple[dict[int, np.ndarray], dict[int, float]]:
    """The centres and the score of each k."""
    solution = lloyd(cells, replace(initializer, outlier_fraction=0).centres(cells, low))
    found, k_scores = {low: solution.centres}, {low: score(cells, solution)}
    for k in range(low + 1, min(high, cells.count) + 1):
        solution = initializer.improve(cells, grow(cells, solution, 1), SWEEP_BREATH)
        found[k], k_scores[k] = solution.centres, score(cells, solution)
    return found, k_scores


def has_structure_up_to(cells: Cells, centres: np.ndarray) -> bool:
    """Whether these clusters, or fewer, beat noise. A k that is too large splits real clusters, and so fails."""
    cells = cells.as_counts()
    if has_structure(cells, assign(cells, centres)):
        return True
    k_range = 2, int(np.clip(len(centres), 2, QUICK_MAX_K))
    return choose_k(compress(cells, QUICK_CELLS), k_range, "balanced", Initializer()).choice.structured


def _finalists(k_scores: dict[int, float]) -> list[int]:
    return sorted(k_scores, key=lambda k: -k_scores[k])[:FINALISTS]


def _balanced_score(cells: Cells, solution: Solution) -> float:
    """One split blob ruins the worst cluster's b / w, and the variance ratio punishes merged ones."""
    clusters, values = cluster_bwp(cells, solution.labels)
    worst = min(values.min(), 1 - 1e-12)  # This cap and the next keep clusters with no spread finite.
    return float(2 * worst / (1 - worst) * np.sqrt(min(variance_ratio(clusters), 1e24)))
