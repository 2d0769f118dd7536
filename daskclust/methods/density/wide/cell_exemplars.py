"""Exemplars of wide rows: the means of small cells of each cluster's core.

In many dimensions a mean is nearer to new rows than any one row is, so a few label better than all the rows would.
"""

import numpy as np

from daskclust.features.steps import UnitLength
from daskclust.geometry.cells import pool
from daskclust.methods.density.extraction.exemplars import Exemplars
from daskclust.methods.density.extraction.noise import FENCE
from daskclust.methods.density.tree.build import k_dist_rank
from daskclust.methods.density.wide.sample import HANDFUL, Sample
from daskclust.neighbours.search import find_nearest

CELL_ROWS, CELL_PASSES = 16, 2  # Smaller cells label no better, and cost each row more comparisons.
MIN_QUARTILE_RANGE = 0.05  # Of log distances, which in many dimensions may hardly vary within a sample.


def cell_exemplars(sample: Sample, labels: np.ndarray, are_directions: bool) -> Exemplars:
    """`labels` has the cluster of each sampled row that is core in the projection."""
    isolation, k_dists = sample.k_dists(HANDFUL), sample.k_dists(k_dist_rank(sample.min_samples))
    parts = []
    for label in np.unique(labels[labels >= 0]):
        members = np.flatnonzero(labels == label)
        members = members[isolation[members] <= _fence(isolation[members])]  # The projection hides some outliers.
        parts.append(_of_cluster(sample.rows[members], k_dists[members], label, are_directions))
    return Exemplars.joined(parts)


def _of_cluster(rows: np.ndarray, k_dists: np.ndarray, label: int, are_directions: bool) -> Exemplars:
    means = rows[: max(len(rows) // CELL_ROWS, 1)]  # The sample is in the order of its hashes.
    for _ in range(CELL_PASSES):
        cell_of_row = np.unique_inverse(find_nearest(means, rows)[1]).inverse_indices
        _, sizes, means, _ = pool(cell_of_row, rows, np.ones(len(rows)))
    # A row is measured to the mean of the others in its cell, since a new row will have had no part in it.
    has_others = sizes[cell_of_row] > 1
    rows, cells = rows[has_others], cell_of_row[has_others]
    others = means[cells] + (means[cells] - rows) / (sizes[cells, None] - 1)
    if are_directions:
        means, others = (np.nan_to_num(UnitLength().apply(points)) for points in (means, others))
    reach = _fence(np.linalg.norm(rows - others, axis=1))
    core = np.bincount(cell_of_row, k_dists) / sizes
    return Exemplars(means, np.full(len(means), label, np.int32), core, np.full(len(means), reach))


def _fence(distances: np.ndarray) -> float:
    """Tukey's, on their logs."""
    if not distances.any():
        return 0
    low, high = np.quantile(np.log(distances[distances > 0]), [0.25, 0.75])
    return float(np.exp(high + FENCE * max(high - low, MIN_QUARTILE_RANGE)))
