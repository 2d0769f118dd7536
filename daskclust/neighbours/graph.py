"""The graph of each point's nearest neighbours."""

from typing import NamedTuple

import numpy as np
import scipy

from daskclust.engine.jit import inlined, kernel

QUERY_BLOCK = 256  # Their products with 16,000 points take 16 MB.
LANES = 256  # Point i is in lane i % LANES. With more, choosing among the lanes costs more than searching them.


class NeighbourGraph(NamedTuple):
    neighbours: np.ndarray
    """Shape (n_points, n_neighbours), nearest first. No point is its own."""
    links: "scipy.sparse.csr_array"
    """Symmetric. A link weighs the Jaccard index of its two ends' neighbourhoods, so one across a border is weak."""

    def kept_share(self, labels: np.ndarray) -> float:
        """Of the links' weight, that which joins points of one label."""
        is_kept = labels.repeat(np.diff(self.links.indptr)) == labels[self.links.indices]
        return float((self.links.data * is_kept).sum() / self.links.data.sum())

    def smoothed(self, points: np.ndarray, steps: int) -> np.ndarray:
        """Each point averaged with those that it is linked to, so many times. It counts as its strongest link does."""
        own = self.links.max(axis=1).toarray().reshape(-1, 1)
        totals = self.links.sum(axis=1)[:, None] + own
        for _ in range(steps):
            points = (self.links @ points + own * points) / totals
        return points


def neighbour_graph(points: np.ndarray, n_neighbours: int) -> NeighbourGraph:
    """In single precision, which may swap neighbours that are all but tied. The points should be centred."""
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    neighbours = np.empty((len(points), n_neighbours), np.int32)
    for start in range(0, len(points), QUERY_BLOCK):
        part = slice(start, start + QUERY_BLOCK)
        _keep_nearest(points[part] @ points.T, half_norms, start, neighbours[part])
    shared, starts = _count_shared(neighbours).ravel(), np.arange(len(points) + 1) * n_neighbours
    overlaps = shared / (2 * (n_neighbours + 1) - shared)
    links = scipy.sparse.csr_array((overlaps, neighbours.flatten(), starts), (len(points),) * 2)
    return NeighbourGraph(neighbours, links.maximum(links.T).tocsr())


@kernel
def _keep_nearest(products: np.ndarray, half_norms: np.ndarray, first: int, neighbours: np.ndarray) -> None:
    """The k nearest points lie in the k lanes of least minimum, and minima are found by vector instructions."""
    k = neighbours.shape[1]
    minima, distances = np.empty(max(LANES, k + 1), np.float32), np.empty(k, np.float32)
    for query in range(len(products)):
        line, found = products[query], neighbours[query]
        line[first + query], minima[:], distances[:] = -np.inf, np.inf, np.inf
        for start in range(0, len(line), len(minima)):
            own_norms, own_products = half_norms[start : start + len(minima)], line[start : start + len(minima)]
            for lane in range(len(own_products)):
                minima[lane] = min(minima[lane], own_norms[lane] - own_products[lane])
        for lane in range(len(minima)):
            if minima[lane] < distances[-1]:
                _insert(distances, found, minima[lane], lane)
        lanes, limit = found.copy(), distances[-1]
        distances[:] = np.inf
        for lane in lanes:
            for point in range(lane, len(line), len(minima)):
                distance = half_norms[point] - line[point]
                if distance <= limit and distance < distances[-1]:
                    _insert(distances, found, distance, point)


@inlined
def _insert(distances: np.ndarray, found: np.ndarray, distance: float, index: int) -> None:
    place = len(found) - 1
    while place > 0 and distances[place - 1] > distance:
        distances[place], found[place] = distances[place - 1], found[place - 1]
        place -= 1
    distances[place], found[place] = distance, index


@kernel
def _count_shared(neighbours: np.ndarray) -> np.ndarray:
    """For each link, the points in both ends' neighbourhoods. A neighbourhood holds its own point."""
    shared, owner = np.zeros(neighbours.shape), np.full(len(neighbours), -1, np.int32)
    for point in range(len(neighbours)):
        owner[point] = point
        for other in neighbours[point]:
            owner[other] = point
        for place, other in enumerate(neighbours[point]):
            count = 1
            for third in neighbours[other]:
                count += owner[third] == point
            shared[point, place] = count
    return shared
