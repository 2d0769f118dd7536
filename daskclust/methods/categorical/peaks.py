"""The published start: pre-cluster hierarchically, and take each group's density peak as its mode."""

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.nearest import rough_squared_distances
from daskclust.geometry.ward import cut_merges, ward_merges
from daskclust.methods.categorical.centres import CostModel, Totals
from daskclust.methods.categorical.seeding import as_points

MAX_PATTERNS = 2000  # Ward's method holds all their distances. Both were set on the benchmark sets.
CUTOFF_QUANTILE = 0.01  # Of the distances in a group. A pattern's density is the weight within that one.


def peak_start(cost_model: CostModel, summary: Block, k: int) -> Totals:
    summary = summary.take(np.argsort(-summary.weights, kind="stable")[: max(MAX_PATTERNS, 2 * k)])
    points = as_points(cost_model, summary).astype(float)
    squared = rough_squared_distances(points, points)
    groups = cut_merges(ward_merges(points, summary.weights), k)
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    peaks = [own[density_peak(np.sqrt(squared[np.ix_(own, own)]), summary.weights[own])] for own in members]
    return cost_model.tally(summary.take(np.array(peaks)), np.arange(len(peaks)), len(peaks))


def density_peak(distances: np.ndarray, weights: np.ndarray) -> int:
    """The pattern of largest density times distance to any denser pattern."""
    if len(weights) == 1:
        return 0
    cutoff = np.quantile(distances[np.triu_indices(len(weights), 1)], CUTOFF_QUANTILE, method="lower")
    density = ((distances <= cutoff) | np.eye(len(weights), dtype=bool)) @ weights
    order = np.argsort(-density, kind="stable")
    to_denser = np.where(np.tri(len(order), k=-1, dtype=bool), distances[np.ix_(order, order)], np.inf).min(axis=1)
    to_denser[0] = distances[order[0]].max()
    return int(order[(density[order] * to_denser).argmax()])
