"""Updates (GDIk-means): the model keeps a bounded summary of all rows seen, and its clusters' numbers."""

from collections.abc import Callable

import numpy as np

from daskclust.geometry.breathing import assign, lloyd
from daskclust.geometry.cells import Cells
from daskclust.geometry.groups import MIN_ROWS, add_separate_groups, cluster_sizes, without_far_cells
from daskclust.geometry.nearest import nearest, squared_distances
from daskclust.geometry.seeding import dense_part, farthest_first
from daskclust.methods.kmeans.choose_k import Chosen
from daskclust.methods.kmeans.initializer import SPARSE_SHARE, Initializer
from daskclust.model.numbering import inherit_numbers

# These were set on the benchmark sets.
SEARCH_GAIN = 0.01  # The share of SSE for which a search may rearrange the centres. Holding them back may cost half.
KEPT_SHARE = 0.993  # Of the earlier rows, which should keep their numbers.
NEW_DEVIATIONS = 3  # Of a binomial count.
NEW_K_GAIN = 1.25  # How many times better a larger k must score.


def fade(cells: Cells, kept_share: float) -> Cells:
    return cells.scaled(kept_share).take(outlasts(cells, kept_share))


def outlasts(cells: Cells, kept_share: float) -> np.ndarray:
    """Which cells `fade` keeps."""
    return cells.weights * kept_share > 1e-100  # Long before a weight could underflow.


def follow(cells: Cells, centres: np.ndarray, k: int, initializer: Initializer) -> np.ndarray:
    """Run Lloyd from the old centres. A search may rearrange them, but only for a clear gain."""
    if initializer.outlier_fraction:
        cells = dense_part(cells, k, initializer.outlier_fraction, k)
    centres = farthest_first(cells.means, centres, k)
    if cells.count < len(centres):
        return _settle(cells, centres)
    warm = lloyd(cells, centres)
    searched = initializer.improve(cells, warm.centres)
    fixed = cells.scatter.sum()
    return (searched if searched.cost + fixed < (1 - SEARCH_GAIN) * (warm.cost + fixed) else warm).centres


def follow_and_grow(
    cells: Cells,
    centres: np.ndarray,
    radius: float,
    afresh: Chosen,
    may_recut: bool,
    is_new: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The same for automatic k, which may rise but never falls, so that no number is used twice.

    The cells' weights count rows. `radius` is that of the clusters so far, and `afresh` is what a first fit would
    make of the cells. `is_new` says of each of some centres whether the batch brought its cluster.
    """
    choice = afresh.choice
    n_known, grown = len(centres), add_separate_groups(cells, centres, radius, choice.high)
    if (is_added := is_new(grown)[n_known:]).any():
        centres = np.vstack([grown[:n_known], grown[n_known:][is_added]])
    if len(centres) < min(choice.low, len(afresh.centres)):
        return afresh.centres
    # Scores leave out small groups, of which the fresh fit may have found some that these clusters lack.
    n_small = min(choice.n_small, int((cluster_sizes(cells, centres) < SPARSE_SHARE * cells.weights.sum()).sum()))
    score_as_is = choice.scores.get(len(centres) - n_small, 0)
    is_clearly_better = choice.structured and max(choice.scores.values(), default=0) > NEW_K_GAIN * score_as_is
    # Among few rows, a centre for two or three outliers raises the score as much as a real group would.
    fresh = afresh.centres[cluster_sizes(cells, afresh.centres) >= MIN_ROWS]
    if may_recut and is_clearly_better and len(fresh) > len(centres) and is_new(fresh).any():
        centres = fresh
    return _settle(without_far_cells(cells, centres)[0], centres)


def are_new(earlier: Cells, batch: Cells, centres: np.ndarray) -> np.ndarray:
    """Whether each centre's rows are far commoner in the batch. One that was always there only grows with the rest."""
    before, now = cluster_sizes(earlier, centres), cluster_sizes(batch, centres)
    share = now.sum() / (before.sum() + now.sum())
    expected = share * (before + now)
    return now - expected > NEW_DEVIATIONS * np.sqrt(expected * (1 - share))


def _settle(cells: Cells, centres: np.ndarray) -> np.ndarray:
    """Run Lloyd, but leave a centre that has no rows where it is, keeping its number for its own group."""
    used = np.unique(nearest(cells.means, centres).labels)
    centres = centres.copy()
    centres[used] = lloyd(cells, centres[used]).centres
    return centres


def steadied(cells: Cells, earlier: Cells, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The new centres in the old ones' order, and held back where that is cheap."""
    return restrained(cells, earlier, old, new[keep_numbers(earlier, old, new)])


def keep_numbers(cells: Cells, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The order of the new centres that lets the most weight keep its number. Distance settles ties."""
    shared = np.zeros((len(old), len(new)))
    np.add.at(shared, (nearest(cells.means, old).labels, nearest(cells.means, new).labels), cells.weights)
    distances = squared_distances(old, new)
    closeness = 2 - distances / (distances.max() or 1)
    return np.argsort(inherit_numbers(shared + closeness * cells.weights.min() / (4 * len(new))))


def restrained(cells: Cells, earlier: Cells, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Go only part of the way to the new centres, if that keeps the earlier rows' numbers and costs little."""
    before, fixed = nearest(earlier.means, old).labels, cells.scatter.sum()
    affordable = (1 + SEARCH_GAIN / 2) * (assign(cells, new).cost + fixed)
    for share in (1, 0.75, 0.5, 0.25):
        centres = np.vstack([new[: len(old)] - (1 - share) * (new[: len(old)] - old), new[len(old) :]])
        if assign(cells, centres).cost + fixed > affordable:
            break
        if np.average(nearest(earlier.means, centres).labels == before, weights=earlier.weights) >= KEPT_SHARE:
            return centres
    return new


def moves(old: np.ndarray, new: np.ndarray, clusters: Cells) -> np.ndarray:
    """How far each old centre moved, in its cluster's own radius."""
    steps, radii = np.linalg.norm(new[: len(old)] - old, axis=1), np.zeros(len(new))
    radii[clusters.keys] = np.sqrt(clusters.variance)
    return np.divide(steps, radii[: len(old)], out=np.sign(steps), where=radii[: len(old)] > 0)
