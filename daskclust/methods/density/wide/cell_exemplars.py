"""Exemplars of wide rows: the means of small cells of each cluster's core.

In many dimensions a mean is nearer to new rows than any one row is, so a few label better than all the rows would.
"""

from dataclasses import replace

import numpy as np

from daskclust.features.steps import UnitLength
from daskclust.geometry.cells import pool
from daskclust.methods.density.extraction.exemplars import Exemplars
from daskclust.methods.density.extraction.noise import FENCE
from daskclust.methods.density.metric import Metric
from daskclust.methods.density.tree.build import k_dist_rank
from daskclust.methods.density.wide.sample import HANDFUL, Sample
from daskclust.neighbours.search import find_nearest

CELL_ROWS, CELL_PASSES = 16, 2  # Smaller cells label no better, and cost each row more comparisons.
OUTER_FENCE = 3  # Tukey's too. In few dimensions, distances have a long tail.
MIN_QUARTILE_RANGE = 0.05  # Of the upper quartile, since in many dimensions distances hardly vary.
# A random direction has a cosine within so many deviations of zero with every exemplar. Weak topics bound the cosine.
CHANCE_DEVIATIONS, MAX_CHANCE_COSINE = 5, 0.2


def cell_exemplars(sample: Sample, labels: np.ndarray, are_directions: bool) -> Exemplars:
    """`labels` has the cluster of each sampled row that is core in the projection."""
    isolation, k_dists = sample.k_dists(HANDFUL), sample.k_dists(k_dist_rank(sample.min_samples))
    parts, n_ranges = [], FENCE if sample.is_smoothed else OUTER_FENCE
    for label in np.unique(labels[labels >= 0]):
        members = np.flatnonzero(labels == label)
        # The projection hides some outliers.
        members = members[isolation[members] <= _fence(isolation[members], n_ranges)]
        cell_of_row, means, distances = _cells(sample.rows[members], are_directions)
        core = np.bincount(cell_of_row, k_dists[members]) / np.bincount(cell_of_row)
        reach = np.full(len(means), _fence(distances, n_ranges))
        parts.append(Exemplars(means, np.full(len(means), label, np.int32), core, reach))
    exemplars = Exemplars.joined(parts)
    if are_directions and sample.is_smoothed:  # A diffuse topic's fence would let in rows that are like nothing.
        cosine = min(CHANCE_DEVIATIONS / sample.rows.shape[1] ** 0.5, MAX_CHANCE_COSINE)
        return replace(exemplars, reach=exemplars.reach.clip(max=Metric("cosine").to_chord(1 - cosine)))
    return exemplars


def _cells(rows: np.ndarray, are_directions: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's cell, the cells' means, and distances such as new rows would have from those."""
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
    return cell_of_row, means, np.linalg.norm(rows - others, axis=1)


def _fence(distances: np.ndarray, n_ranges: float) -> float:
    low, high = np.quantile(distances, [0.25, 0.75]) if len(distances) else (0, 0)
    return float(high + n_ranges * max(high - low, MIN_QUARTILE_RANGE * high))
