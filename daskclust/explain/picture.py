"""The sampled rows on a plane, and how well their clusters are separated."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from daskclust.engine.records import ranks_within
from daskclust.explain.layout import lay_out, leading_plane
from daskclust.geometry.cells import pool
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.nearest import rough_squared_distances

# These are choices of cost and looks, with no derivation.
SILHOUETTE_ROWS, BAND_ROWS = 1600, 64  # All their distances are taken, a band at a time so as to stay in cache.
MIDDLE_ROWS, CLUSTER_ROWS, SPREAD_ROWS = 500, 200, 300  # That estimate the middle, each cluster's, and the spread.
SPREAD_WEIGHT = 0.2  # Of the rows' own spread in a projection, beside that of the clusters' means.
# More clusters than this are projected only if a plane holds that share of their centres' variance.
MAX_PROJECTED, MIN_PLANAR_SHARE = 12, 0.6
MAX_DRAWN = 400  # Clusters. The numbers of more would not fit a page.


class Picture(NamedTuple):
    points: np.ndarray
    labels: np.ndarray
    axes: tuple[str, str]
    kind: Literal["map", "plain", "strip", "projection", "layout"]
    """Plain is two columns as they are, and a strip is one."""
    cells: dict[int, np.ndarray] | None = None
    """Of a layout: the middle of each cluster's, by label. A cell is one unit wide."""
    links: Sequence[np.ndarray] = ()
    """Of a layout: the ends of the lines between clusters that are alike."""


def within_one(points: np.ndarray) -> np.ndarray:
    """The same shape at a size whose squares neither overflow nor vanish."""
    return divide_or_zero(points, np.abs(points).max())


def flattened(points: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> Picture:
    """A projection; or a layout, of many clusters that lie far from any plane. `sizes` goes by label."""
    ids = np.unique(labels[labels >= 0])
    if MAX_PROJECTED < len(ids) <= MAX_DRAWN:
        scaled = within_one(points.astype(float))
        centres = pool(labels, scaled, np.ones(len(labels))).means[-len(ids) :]
        if leading_plane(centres)[1] < MIN_PLANAR_SHARE:
            layout = lay_out(scaled, np.where(labels < 0, -1, np.searchsorted(ids, labels)), centres, sizes[ids])
            cells = dict(zip(ids.tolist(), layout.cells, strict=True))
            return Picture(layout.points, labels, ("", ""), "layout", cells, list(layout.links))
    return Picture(project(points, labels), labels, ("", ""), "projection")


def project(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Onto the plane in which the clusters' means lie farthest apart. The rows' own spread settles the rest."""
    if not len(points):
        return np.empty((0, 2))
    points = points.astype(float)
    centred = points - np.median(points[:: max(len(points) // MIDDLE_ROWS, 1)], axis=0)
    scaled = within_one(centred)
    means = np.array([np.median(scaled[labels == label][:CLUSTER_ROWS], axis=0) for label in np.unique(labels)])
    means -= means.mean(axis=0)
    means = divide_or_zero(
        means, np.sqrt(np.linalg.norm(means, axis=1, keepdims=True))
    )  # Or a far cluster would take an axis.
    rows = scaled[:: max(len(points) // SPREAD_ROWS, 1)]
    spread = SPREAD_WEIGHT * divide_or_zero(rows - rows.mean(axis=0), np.linalg.norm(rows))
    axes = np.linalg.svd(np.vstack([divide_or_zero(means, np.linalg.norm(means)), spread]), full_matrices=False).Vh[:2]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return np.pad(centred @ axes.T, ((0, 0), (0, 2 - len(axes))))


def silhouettes(points: np.ndarray, clusters: np.ndarray, n_clusters: int) -> np.ndarray:
    """Each cluster's mean silhouette, from an equal number of rows of each. `clusters` must be sorted."""
    ranks = ranks_within(clusters)
    chosen = ranks < max(SILHOUETTE_ROWS // max(n_clusters, 1), 2)
    present, starts, own, sizes = np.unique_all(clusters[chosen])
    result = np.full(n_clusters, np.nan)
    if not 1 < len(present) <= SILHOUETTE_ROWS:
        return result
    points = within_one(points[chosen].astype(float))
    bands = np.split(points, range(BAND_ROWS, len(points), BAND_ROWS))
    sums = np.vstack([np.add.reduceat(np.sqrt(rough_squared_distances(own, points)), starts, axis=1) for own in bands])
    each = np.arange(len(own)), own
    within, sums[each] = sums[each] / np.maximum(sizes[own] - 1, 1), np.inf
    between = (sums / sizes).min(axis=1)
    values = np.where(sizes[own] > 1, divide_or_zero(between - within, np.maximum(between, within)), 0)
    result[present] = np.bincount(own, values) / sizes
    return result
