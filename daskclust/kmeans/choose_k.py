"""Choosing k: sweep the range on the summary, growing each solution from the last."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import steady
from daskclust.geometry.cells import Cells, pool
from daskclust.geometry.nearest import nearest
from daskclust.geometry.search import Solution, assign, grow, lloyd
from daskclust.geometry.seeding import densest, density, select
from daskclust.geometry.selection import KChoice, k_bounds
from daskclust.kmeans.compress import compress
from daskclust.kmeans.groups import MIN_ROWS, add_separate_groups, typical_radius, without_far_cells
from daskclust.kmeans.start import SPARSE_SHARE, Starter
from daskclust.metrics.formulas import bwp_values, cluster_bwp, variance_ratio

FINALISTS = 5


class Chosen(NamedTuple):
    centres: np.ndarray
    cutoff: float
    choice: KChoice


def choose_k(
    cells: Cells, k_range: Any, criterion: str, starter: Starter, blocks: Partitions[Block] | None = None
) -> Chosen:
    cells = as_counts(cells)
    low, high = k_bounds(k_range, cells.weights.sum())
    if cells.count <= low:
        return Chosen(cells.means, np.inf, KChoice({}, low, high, structured=cells.count > 1))
    if criterion == "bwp":
        return _choose_by_bwp(cells, low, high, starter, blocks)
    return _choose_balanced(cells, low, high, starter)


def _choose_balanced(cells: Cells, low: int, high: int, starter: Starter) -> Chosen:
    """Score the dense bulk by its worst cluster, then add the small groups that stand apart from it."""
    scores = density(cells, high)
    bulk = cells.take(densest(cells, scores, max(SPARSE_SHARE, starter.outlier_fraction), 2 * high))
    solutions = sweep(bulk, low, high, starter)
    k_scores = {k: _balanced_score(bulk, solution) for k, solution in solutions.items()}
    best = next((k for k in _finalists(k_scores) if has_structure(bulk, solutions[k])), None)

    known = (solutions[best] if best else lloyd(bulk, bulk.means[:1])).centres
    centres = add_separate_groups(cells, known, typical_radius(bulk, known), high)
    inliers, cutoff = without_far_cells(cells, centres)
    held = np.bincount(nearest(inliers.means, centres).labels, inliers.weights, len(centres))
    if len(centres) > len(known):  # A centre that stood between small groups has lost them all.
        centres = centres[held >= min(MIN_ROWS, np.median(held))]
    n_small = max(len(centres) - len(known), 0)
    if len(centres) < low:
        centres = starter.centres(inliers, low)
    elif not n_small:  # Otherwise a search would trade a small group's centre for a split of a large one.
        centres = starter.improve(inliers, centres).centres
    choice = KChoice(k_scores, low, high, bool(best or n_small), n_small)
    return Chosen(lloyd(inliers, centres).centres, cutoff, choice)


def _choose_by_bwp(cells: Cells, low: int, high: int, starter: Starter, blocks: Partitions[Block] | None) -> Chosen:
    """The published criterion: the largest mean BWP. The finalists are scored again on all rows."""
    if starter.outlier_fraction:
        cells, blocks = cells.take(densest(cells, density(cells, high), starter.outlier_fraction, high)), None
    solutions = sweep(cells, low, high, starter)
    k_scores = {k: _mean_bwp(cells, solution) for k, solution in solutions.items()}
    finalists = _finalists(k_scores)
    if blocks is not None and cells.scatter.any():
        clusterings = [cells.regroup(solutions[k].labels) for k in finalists]
        sums = blocks.map(_sum_bwp, clusterings).reduce(total, "Scoring the best values of k")
        k_scores.update(zip(finalists, steady(sums[1:] / sums[0]).tolist(), strict=True))
    best = solutions[max(finalists, key=k_scores.__getitem__)]
    centres = replace(starter, init=best.centres, outlier_fraction=0).centres(cells, len(best.centres))
    return Chosen(centres, np.inf, KChoice(k_scores, low, high, has_structure(cells, best)))


def sweep(cells: Cells, low: int, high: int, starter: Starter) -> dict[int, Solution]:
    solution = lloyd(cells, replace(starter, outlier_fraction=0).centres(cells, low))
    solutions = {low: solution}
    for k in range(low + 1, min(high, cells.count) + 1):
        solutions[k] = solution = starter.improve(cells, grow(cells, solution, 1), breath=2)
    return solutions


def has_structure(cells: Cells, solution: Solution) -> bool:
    """Whether the clusters are better separated than those of even noise with the same covariance."""
    whole, k = cells.whole(), len(solution.centres)
    spread = (cells.means - whole.means) * np.sqrt(cells.weights)[:, None]
    variances = np.linalg.eigvalsh(spread.T @ spread + np.diag(cells.scatter.sum(axis=0))) / whole.weights
    n = int(min(whole.weights[0], max(2048, 64 * k)))
    if n <= k or not variances.any():
        return False
    if solution.cost + cells.scatter.sum() == 0:
        return bool(cells.weights.sum() >= 2 * k)
    rows = np.random.default_rng(0).random((n, len(variances))) * np.sqrt(12 * np.maximum(variances, 0))
    noise = pool(np.arange(n), rows, np.ones(n))
    reference = _mean_bwp(noise, lloyd(noise, select(noise, noise.weights, 0, k)))
    return bool(_mean_bwp(cells, solution) > reference + (1 - reference) * (0.08 + 1.5 / np.sqrt(n)))


def has_structure_up_to(cells: Cells, centres: np.ndarray) -> bool:
    """Whether these clusters, or fewer, beat noise. A k that is too large splits real clusters, and so fails."""
    cells = as_counts(cells)
    if has_structure(cells, assign(cells, centres)):
        return True
    return choose_k(
        compress(cells, 512), (2, int(np.clip(len(centres), 2, 24))), "balanced", Starter()
    ).choice.structured


def as_counts(cells: Cells) -> Cells:
    """Rescale weights that are shares rather than counts, since the indexes depend on the number of rows."""
    factor = max(cells.count / cells.weights.sum(), 1)
    return cells._replace(weights=cells.weights * factor, scatter=cells.scatter * factor)


def _finalists(k_scores: dict[int, float]) -> list[int]:
    return sorted(k_scores, key=lambda k: -k_scores[k])[:FINALISTS]


def _mean_bwp(cells: Cells, solution: Solution) -> float:
    clusters, values = cluster_bwp(cells, solution.labels)
    return float(np.average(values, weights=clusters.weights))


def _balanced_score(cells: Cells, solution: Solution) -> float:
    """One split blob ruins the worst cluster's b / w, and the variance ratio punishes merged ones."""
    clusters, values = cluster_bwp(cells, solution.labels)
    worst = min(values.min(), 1 - 1e-12)
    return float(2 * worst / (1 - worst) * np.sqrt(min(variance_ratio(clusters), 1e24)))


def _sum_bwp(block: Block, clusterings: list[Cells]) -> np.ndarray:
    values = (bwp_values(block.rows, 0, nearest(block.rows, c.means).labels, c) for c in clusterings)
    return np.array([block.weights.sum(), *(block.weights @ value for value in values)])
