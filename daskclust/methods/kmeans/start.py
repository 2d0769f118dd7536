"""The centres that the passes start from. A k that is given, and the same k chosen, take the same way there."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.geometry import groups
from daskclust.geometry.cells import Cells
from daskclust.geometry.nearest import nearest
from daskclust.geometry.small_clusters import SizeLimit, without_small_clusters
from daskclust.methods.kmeans.choose_k import Chosen
from daskclust.methods.kmeans.initializer import Initializer


class Start(NamedTuple):
    centres: np.ndarray
    cutoff: float
    """The squared distance beyond which a row moves no centre."""
    floors: np.ndarray
    """The least weight that each cluster must keep."""
    is_strict: bool


def find_start(cells: Cells, k: int, initializer: Initializer, limit: SizeLimit, choose: Callable[[], Chosen]) -> Start:
    """The centres of least SSE, within the limit on sizes. `choose` gives automatic k's own, at a cost."""
    if not limit.weight or cells.count <= k:
        return guarded(cells, initializer.centres(cells, k), np.inf, limit)
    centres, _ = without_small_clusters(cells, partial(_cluster, cells, k, initializer), limit)
    if _is_doubtful(cells.as_counts(), centres) and len(chosen := large_enough(cells, choose(), limit)) == k:
        centres = chosen
    return guarded(cells, centres, groups.without_far_cells(cells, centres)[1], limit)


def large_enough(cells: Cells, chosen: Chosen, limit: SizeLimit) -> np.ndarray:
    """Automatic k's centres. One of a separate group that is too small goes, or another group would be split for it."""
    centres = chosen.centres
    n_kept = len(centres) - chosen.choice.n_small if chosen.choice.case == "overlapping" else 0
    while limit.is_strict and len(centres) > 1:
        sizes = groups.cluster_sizes(cells, centres)
        if len(centres) > n_kept and sizes[n_kept:].min() < limit.weight:
            centres = np.delete(centres, n_kept + sizes[n_kept:].argmin(), axis=0)
        elif len(centres) * limit.weight > sizes.sum():
            centres = np.delete(centres, sizes.argmin(), axis=0)
        else:
            break
    return centres


def guarded(cells: Cells, centres: np.ndarray, cutoff: float, limit: SizeLimit) -> Start:
    return Start(centres, cutoff, limit.floors(groups.cluster_sizes(cells, centres)), limit.is_strict)


def _cluster(cells: Cells, k: int, initializer: Initializer, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centres = initializer.centres(cells.take(is_used), k)
    return centres, nearest(cells.means, centres).labels


def _is_doubtful(cells: Cells, centres: np.ndarray) -> bool:
    """SSE will give a centre to scattered outliers, and will split a large group sooner than serve a small one."""
    inliers, _ = groups.without_far_cells(cells, centres)
    clusters = inliers.regroup(nearest(inliers.means, centres).labels)
    radius = groups.radius_of(clusters)
    is_scattered = inliers.count < cells.count or clusters.variance.max() > (groups.MAX_SPREAD * radius) ** 2
    return is_scattered or len(groups.add_separate_groups(cells, centres, radius, len(centres) + 1)) > len(centres)
