"""Scores from complex-network features: cells are nodes, joined by how similar they are."""

from typing import NamedTuple

import numpy as np

from daskclust.geometry.cells import Cells, neighbourhoods
from daskclust.geometry.nearest import squared_distances, to_unit_length
from daskclust.geometry.seeding import select
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.parameters import Similarity

NODES = 1500  # That the summary is compressed to. This and the next two were set on the benchmark sets.
LARGEST_NETWORK = 3000  # Nodes scored together, at cubic cost.
CLOSEST = 0.1  # Radii. Nearer rows count as this far apart, which bounds their similarity.


class Features(NamedTuple):
    """The features of one row of each node."""

    degree: np.ndarray
    """FND: its total similarity to all other rows."""
    cohesion: np.ndarray
    """FNK: the total similarity among the pairs of rows within the radius of it."""
    coefficient: np.ndarray
    """FNC: the cohesion over the number of those pairs."""

    @property
    def combined(self) -> np.ndarray:
        """CF: the degree and the coefficient, each over its maximum, in equal parts."""
        return np.mean([feature / (feature.max() or 1) for feature in (self.degree, self.coefficient)], axis=0)


def network_seeds(cells: Cells, k: int, similarity: Similarity) -> np.ndarray:
    nodes = compress(cells, max(NODES, 2 * k))
    scores = np.empty(nodes.count)
    for members in neighbourhoods(nodes.means, LARGEST_NETWORK):
        scores[members] = network_features(nodes.take(members), k * len(members) // nodes.count, similarity).combined
    return select(nodes, scores, int(scores.argmax()), k)


def network_features(nodes: Cells, k: int, similarity: Similarity) -> Features:
    # Weights below one, such as shares, would give a node a negative number of pairs.
    counts = nodes.weights / min(nodes.weights.min(), 1)
    distances = np.sqrt(squared_distances(nodes.means, nodes.means) + nodes.variance + nodes.variance[:, None])
    pairs = np.outer(counts, counts) - np.diag(counts)
    radius = _radius(distances, pairs, 1 / (2 * k))
    links = pairs * (_cosines(nodes.means) if similarity == "cosine" else 1 / np.maximum(distances, CLOSEST * radius))
    within = ((distances <= radius) | np.eye(nodes.count, dtype=bool)).astype(float)
    n_within = within @ counts
    cohesion = ((within @ links) * within).sum(axis=1) / 2
    return Features(links.sum(axis=1) / counts, cohesion, cohesion / np.maximum(n_within * (n_within - 1) / 2, 1))


def _radius(distances: np.ndarray, pairs: np.ndarray, share: float) -> float:
    """The distance within which `share` of all pairs of rows lie."""
    if not (distances.any() and pairs.any()):
        return 1.0
    radius = np.quantile(distances, share, weights=pairs, method="inverted_cdf")
    return float(radius or distances[distances > 0].min())


def _cosines(points: np.ndarray) -> np.ndarray:
    """Opposed directions count as unrelated, since a link cannot weigh less than nothing."""
    directions = to_unit_length(points)
    return np.maximum(directions @ directions.T, 0)
