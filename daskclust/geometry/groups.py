"""Finding compact groups that stand apart from the clusters known so far.

An index of the whole clustering hardly notices a small cluster, and SSE would sooner split a large one.
So small clusters, and those that are new in an update, are found by this local test instead.
"""

import numpy as np

from daskclust.geometry.cells import Cells
from daskclust.geometry.nearest import nearest, squared_distances
from daskclust.geometry.seeding import enclosing_radius

# All of these were set on the benchmark sets.
MIN_ROWS = 15  # Fewer are outliers, not a cluster.
WINDOW = 2.5  # Radii. A blob settles inside such a window, and an even background outgrows it.
GAP = 4  # Deviations from a group's mean, within which there may be few other rows.
OUTWEIGHS = 10  # A group must outweigh those few by this factor.
MIN_GAP = 1.25  # Times the known clusters' radius. Without it, each value of rounded data would stand apart.
MAX_SPREAD = 5  # Times the known clusters' radius.
FAR = 10  # Cluster radii, beyond which a row is an outlier and moves no centre.
PATIENCE = 32  # Seeds that may fail in a row.
MAX_STEPS = 20  # For a group to settle in.


def cluster_sizes(cells: Cells, centres: np.ndarray) -> np.ndarray:
    return np.bincount(nearest(cells.means, centres).labels, cells.weights, len(centres))


def typical_radius(cells: Cells, centres: np.ndarray) -> float:
    return radius_of(cells.regroup(nearest(cells.means, centres).labels))


def radius_of(clusters: Cells) -> float:
    return float(np.sqrt(np.quantile(clusters.variance, 0.5, weights=clusters.weights, method="inverted_cdf")))


def add_separate_groups(cells: Cells, centres: np.ndarray, radius: float, limit: int) -> np.ndarray:
    """The centres, followed by one for each group found, up to `limit` in all."""
    crowded = enclosing_radius(cells, MIN_ROWS)[0] <= MAX_SPREAD * radius
    for start in (WINDOW * radius, WINDOW * radius / 4):  # The smaller finds groups inside a merged cluster.
        distances, untried, failures = nearest(cells.means, centres).closest_dist_sq, crowded.copy(), 0
        while len(centres) < limit and failures < PATIENCE and distances[untried].any():
            to_seed = _distances_to(cells, cells.means[np.where(untried, distances, 0).argmax()])
            members = _settle(cells, to_seed, distances, start, MAX_SPREAD * radius)
            untried &= ~members & (to_seed > start**2)
            if is_separate(cells, members, radius):
                centres = _recentre(cells, np.vstack([centres, cells.take(members).whole().means]), FAR * radius)
                distances, failures = nearest(cells.means, centres).closest_dist_sq, 0
            else:
                failures += 1
    return centres


def without_far_cells(cells: Cells, centres: np.ndarray) -> tuple[Cells, float]:
    """The cells that are not far outliers, and the squared distance that parts them from those that are."""
    labels, distances, _ = nearest(cells.means, centres)
    reach = distances + cells.variance
    medians = [
        np.quantile(reach[labels == cluster], 0.5, weights=cells.weights[labels == cluster], method="inverted_cdf")
        for cluster in np.unique(labels)
    ]
    cutoff = FAR**2 * float(min(max(medians), MAX_SPREAD**2 * np.median(medians)))
    far = distances > cutoff
    return (cells.take(~far), cutoff) if cutoff and far.any() else (cells, np.inf)


def _distances_to(cells: Cells, point: np.ndarray) -> np.ndarray:
    return squared_distances(point.reshape(1, -1), cells.means)[0]


def _settle(cells: Cells, to_group: np.ndarray, distances: np.ndarray, start: float, max_radius: float) -> np.ndarray:
    """Grow a group around a seed from the cells that are nearer to it than to their own centres."""
    spread, order = cells.variance, np.argsort(to_group, kind="stable")
    members = (to_group <= start**2) & (to_group < distances)
    members[order[: np.searchsorted(cells.weights[order].cumsum(), MIN_ROWS) + 1]] = True
    for _ in range(MAX_STEPS):
        group = cells.take(members).whole()
        to_group = _distances_to(cells, group.means)
        inside = (to_group + spread <= WINDOW**2 * group.variance) & (to_group < distances)
        if not inside.any() or (inside == members).all() or group.variance > max_radius**2:
            break
        members = inside
    return members


def is_separate(cells: Cells, members: np.ndarray, radius: float) -> bool:
    """Whether one must go far from the group to meet other rows that weigh a tenth as much."""
    group, others = cells.take(members).whole(), cells.take(~members)
    weight, variance = group.weights.item(), group.variance.item()
    if weight < MIN_ROWS or variance > (MAX_SPREAD * radius) ** 2 or others.weights.sum() < MIN_ROWS:
        return False
    reach = _distances_to(others, group.means) + others.variance
    order = np.argsort(reach, kind="stable")
    last = min(np.searchsorted(others.weights[order].cumsum(), weight / OUTWEIGHS), others.count - 1)
    return reach[order[last]] - variance > max(GAP**2 * group.scatter.max() / weight, variance, (MIN_GAP * radius) ** 2)


def _recentre(cells: Cells, centres: np.ndarray, reach: float) -> np.ndarray:
    labels, distances, _ = nearest(cells.means, centres)
    clusters = cells.take(distances <= reach**2).regroup(labels[distances <= reach**2])
    centres[clusters.keys] = clusters.means
    return centres
