"""Choosing k: sweep the range on the summary, growing each solution from the last."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.geometry import groups
from daskclust.geometry.breathing import SWEEP_BREATH, assign, grow, lloyd
from daskclust.geometry.cells import Cells
from daskclust.geometry.nearest import nearest
from daskclust.geometry.seeding import dense_part
from daskclust.geometry.segments import NEAR_TIE, STABLE, choose_segments
from daskclust.geometry.structure import is_grouped, separation
from daskclust.geometry.validity import cluster_bwp, mean_bwp, variance_ratio
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.initializer import SPARSE_SHARE, Initializer
from daskclust.methods.kmeans.parameters import MAX_SEARCHED, Criterion
from daskclust.methods.parameters import KRange, k_bounds
from daskclust.model.diagnostics import Case, KChoice

FINALISTS = 5  # The best values of k, which get a closer look. This and the next were set on the benchmark sets.
TIED_SHARE = 0.9  # Of the best score. Another sample of the same rows moves a score about that much.
QUICK_CELLS, QUICK_MAX_K = 512, 24  # The size of a sweep that only asks whether there is structure.
INNER_K = 4  # Enough to show groups that no single cut does.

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
    low, high = k_bounds(k_range, cells.weights.sum(), limit=MAX_SEARCHED)
    if cells.count <= low:
        return Chosen(cells.means, np.inf, KChoice({}, low, high, structured=cells.count > 1))
    if criterion == "bwp":
        return _choose_by_bwp(cells, low, high, initializer, rescore)
    apart, small_groups = _choose_balanced(cells, low, high, initializer)
    if criterion == "balanced" or (apart.choice.case == "apart" and not _hides_groups(cells, apart)):
        return apart
    return _choose_segments(cells, apart, small_groups)


def _hides_groups(cells: Cells, apart: Chosen) -> bool:
    """Whether the largest cluster has structure of its own, as when one flag parts a few rows from all the rest."""
    labels, distances, _ = nearest(cells.means, apart.centres)
    is_largest = labels == np.bincount(labels, cells.weights).argmax()
    return is_grouped(cells.take(is_largest & (distances <= apart.cutoff)), INNER_K)


def _choose_balanced(cells: Cells, low: int, high: int, initializer: Initializer) -> tuple[Chosen, np.ndarray]:
    """Score the dense bulk by its worst cluster, then add the small groups that stand apart. Also gives those."""
    bulk = dense_part(cells, high, max(SPARSE_SHARE, initializer.outlier_fraction), 2 * high)
    found, k_scores = sweep(bulk, low, high, initializer, _balanced_score)
    tested = ((k, separation(bulk, assign(bulk, found[k]).labels)) for k in _by_merit(bulk, found, k_scores))
    best, is_clear = next(((k, own.is_clear) for k, own in tested if own.is_real), (None, False))

    known = found[best] if best else lloyd(bulk, bulk.means[:1]).centres
    centres = groups.add_separate_groups(cells, known, groups.typical_radius(bulk, known), high)
    small_groups = centres[len(known) :]
    inliers, cutoff = groups.without_far_cells(cells, centres)
    if len(centres) > len(known):  # A centre that stood between small groups has lost them all.
        sizes = groups.cluster_sizes(inliers, centres)
        centres = centres[sizes >= min(groups.MIN_ROWS, np.median(sizes))]
    n_small = max(len(centres) - len(known), 0)
    if len(centres) < low:
        centres = initializer.centres(inliers, low)
    elif not n_small:  # Otherwise a search would trade a small group's centre for a split of a large one.
        centres = initializer.improve(inliers, centres).centres
    case: Case | None = "apart" if is_clear else "touching" if best else None
    choice = KChoice(k_scores, low, high, bool(best or n_small), n_small, case)
    return Chosen(lloyd(inliers, centres).centres, cutoff, choice), small_groups[len(small_groups) - n_small :]


def _choose_segments(cells: Cells, apart: Chosen, small_groups: np.ndarray) -> Chosen:
    """Cut the rows outside the small groups into segments, unless the groups that touch are as many, or as good."""
    choice, n_main = apart.choice, len(apart.centres) - len(small_groups)
    labels, distances, _ = nearest(cells.means, apart.centres)
    is_main = (distances <= apart.cutoff) & ~np.isin(labels, nearest(small_groups, apart.centres).labels)
    main, high = cells.take(is_main), choice.high - len(small_groups)
    if min(main.count, high) < (low := max(choice.low - len(small_groups), 2)):
        return apart
    segments = choose_segments(main, low, high)
    k, is_touching = len(segments.centres), choice.case is not None
    is_tied = segments.scores.get(n_main, -np.inf) >= max(segments.scores.values()) - NEAR_TIE / 2
    if is_touching and (k <= n_main or is_tied):
        return apart
    structured = is_touching or segments.are_groups or is_grouped(main, k)
    if len(small_groups) and not structured and segments.stability < STABLE:
        return apart._replace(choice=replace(choice, case="apart"))
    choice = replace(choice, scores=segments.scores, structured=choice.structured or structured, case="overlapping")
    return Chosen(np.vstack([segments.centres, small_groups]), apart.cutoff, choice)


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
    return Chosen(centres, np.inf, KChoice(k_scores, low, high, separation(cells, best.labels).is_real))


def sweep(
    cells: Cells, low: int, high: int, initializer: Initializer, score: Callable[[Cells, np.ndarray], float]
) -> tuple[dict[int, np.ndarray], dict[int, float]]:
    """The centres and the score of each k."""
    solution = lloyd(cells, replace(initializer, outlier_fraction=0).centres(cells, low))
    found, k_scores = {low: solution.centres}, {low: score(cells, solution.labels)}
    for k in range(low + 1, min(high, cells.count) + 1):
        solution = initializer.improve(cells, grow(cells, solution, 1), SWEEP_BREATH)
        found[k], k_scores[k] = solution.centres, score(cells, solution.labels)
    return found, k_scores


def has_structure_up_to(cells: Cells, centres: np.ndarray) -> bool:
    """Whether these clusters, or others, beat chance. A wrong k splits or joins real clusters, and so may fail."""
    cells = cells.as_counts()
    if separation(cells, assign(cells, centres).labels).is_real or is_grouped(cells, min(len(centres), QUICK_MAX_K)):
        return True
    k_range = 2, int(np.clip(cells.weights.sum() ** 0.5, 2, QUICK_MAX_K))
    return choose_k(compress(cells, QUICK_CELLS), k_range, "balanced", Initializer()).choice.structured


def _finalists(k_scores: dict[int, float]) -> list[int]:
    return sorted(k_scores, key=lambda k: -k_scores[k])[:FINALISTS]


def _by_merit(cells: Cells, found: dict[int, np.ndarray], k_scores: dict[int, float]) -> list[int]:
    """The finalists. The worst cluster's score is a noisy one, so the variance ratio decides a near tie."""
    finalists = _finalists(k_scores)
    tied = [k for k in finalists if k_scores[k] >= TIED_SHARE * k_scores[finalists[0]]]
    tied.sort(key=lambda k: -variance_ratio(cells.regroup(assign(cells, found[k]).labels)))
    return tied + finalists[len(tied) :]


def _balanced_score(cells: Cells, labels: np.ndarray) -> float:
    """One split blob ruins the worst cluster's b / w, and the variance ratio punishes merged ones."""
    clusters, values = cluster_bwp(cells, labels)
    worst = min(values.min(), 1 - 1e-12)  # This cap and the next keep clusters with no spread finite.
    return float(2 * worst / (1 - worst) * np.sqrt(min(variance_ratio(clusters), 1e24)))
