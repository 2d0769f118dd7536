"""Validity indexes from cells. Each is exact when its cells are single rows."""

import numpy as np

from daskclust.geometry.cells import Cells
from daskclust.geometry.nearest import rough_squared_distances


def bwp_values(points: np.ndarray, variance: np.ndarray | float, own: np.ndarray, clusters: Cells) -> np.ndarray:
    """Between-within proportion (b - w) / (b + w) of each point, whose cluster is at position `own`.

    b is the smallest mean squared distance to another cluster and w that to the rest of its own. The mean
    squared distance to a cluster is that to its mean plus its variance, so no pair of rows is visited.
    """
    between = np.empty(len(points))
    step = max((1 << 18) // clusters.count, 1)  # So that 2 MB of distances are held at once.
    for start in range(0, len(points), step):
        part = slice(start, start + step)
        distances = rough_squared_distances(points[part], clusters.means) + clusters.variance
        distances[np.arange(len(distances)), own[part]] = np.inf
        between[part] = distances.min(axis=1)
    between += variance
    size = clusters.weights[own]
    within = ((points - clusters.means[own]) ** 2).sum(axis=1) + variance + clusters.variance[own]
    within *= size / np.where(size > 1, size - 1, 1)
    total = between + within
    return np.where(size > 1, (between - within) / np.where(total > 0, total, 1), 0)


def cluster_bwp(cells: Cells, labels: np.ndarray) -> tuple[Cells, np.ndarray]:
    """The clusters that `labels` make of the cells, and each one's mean BWP."""
    clusters = cells.regroup(labels)
    own = np.searchsorted(clusters.keys, labels)
    if clusters.count < 2:
        return clusters, np.zeros(1)
    values = bwp_values(cells.means, cells.variance, own, clusters)
    return clusters, np.bincount(own, values * cells.weights) / clusters.weights


def variance_ratio(clusters: Cells) -> float:
    """The Calinski-Harabasz index. Infinite if the clusters have no spread at all."""
    n, k = clusters.weights.sum(), clusters.count
    between = clusters.weights @ ((clusters.means - clusters.weights @ clusters.means / n) ** 2).sum(axis=1)
    within = clusters.scatter.sum()
    return float(between * (n - k) / (within * (k - 1))) if within and k > 1 else np.inf


def mean_bwp(cells: Cells, labels: np.ndarray) -> float:
    clusters, values = cluster_bwp(cells, labels)
    return float(np.average(values, weights=clusters.weights))


def adjusted_rand_index(shared: np.ndarray) -> float:
    """From the rows that each cluster of one labelling shares with each of another."""
    margins = shared, shared.sum(axis=1), shared.sum(axis=0), shared.sum()
    return adjusted_rand_of_pairs(*(float((counts * (counts - 1)).sum()) / 2 for counts in margins))


def adjusted_rand_of_pairs(both: float, first: float, second: float, total: float) -> float:
    """From the pairs of rows that share a cluster in both labellings, and in each. Integers stay exact to the end."""
    room = total * (first + second) - 2 * first * second
    return 2 * (total * both - first * second) / room if room else 1.0
