"""The sampled rows on a plane, and how well their clusters are separated."""

from typing import Any, NamedTuple

import numpy as np

from daskclust.geometry.nearest import rough_squared_distances

SILHOUETTE_ROWS = 1600


class Picture(NamedTuple):
    points: np.ndarray
    labels: np.ndarray
    axes: tuple[str, str]
    kind: str
    """map; plain, for two columns as they are; strip, for one column; or projection."""


def divide(top: np.ndarray, bottom: Any) -> np.ndarray:
    """The quotient, or zero where `bottom` is zero."""
    return np.divide(top, bottom, out=np.zeros(top.shape), where=bottom != 0)


def within_one(points: np.ndarray) -> np.ndarray:
    """The same shape at a size whose squares neither overflow nor vanish."""
    return divide(points, np.abs(points).max())


def project(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Onto the plane in which the clusters' means lie farthest apart. The rows' own spread settles the rest."""
    if not len(points):
        return np.empty((0, 2))
    points = points.astype(float)
    centred = points - np.median(points[:: max(len(points) // 500, 1)], axis=0)
    scaled = within_one(centred)
    means = np.array([np.median(scaled[labels == label][:200], axis=0) for label in np.unique(labels)])
    means -= means.mean(axis=0)
    means = divide(means, np.sqrt(np.linalg.norm(means, axis=1, keepdims=True)))  # Or a far cluster would take an axis.
    rows = scaled[:: max(len(points) // 300, 1)]
    spread = np.vstack(
        [divide(means, np.linalg.norm(means)), 0.2 * divide(rows - rows.mean(axis=0), np.linalg.norm(rows))]
    )
    axes = np.linalg.svd(spread, full_matrices=False)[2][:2]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return np.pad(centred @ axes.T, ((0, 0), (0, 2 - len(axes))))


def silhouettes(points: np.ndarray, clusters: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each cluster's mean silhouette, from an equal number of rows of each. `clusters` must be sorted."""
    ranks = np.arange(len(clusters)) - np.searchsorted(clusters, clusters)
    chosen = ranks < max(SILHOUETTE_ROWS // max(n_clusters, 1), 2)
    present, starts, own, sizes = np.unique(
        clusters[chosen], return_index=True, return_inverse=True, return_counts=True
    )
    result = np.full(n_clusters, np.nan)
    if not 1 < len(present) <= SILHOUETTE_ROWS:
        return result
    points = within_one(points[chosen].astype(float))
    sums = np.add.reduceat(np.sqrt(rough_squared_distances(points, points)), starts, axis=1)
    each = np.arange(len(own)), own
    within, sums[each] = sums[each] / np.maximum(sizes[own] - 1, 1), np.inf
    between = (sums / sizes).min(axis=1)
    values = np.where(sizes[own] > 1, divide(between - within, np.maximum(between, within)), 0)
    result[present] = np.bincount(own, values) / sizes
    return result
