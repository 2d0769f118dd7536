"""The bounded model: labelled points, each of which lends its label to the rows within its reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daskclust.engine.blocks import HashIndex, row_hashes
from daskclust.engine.records import unsorted
from daskclust.model.predictor import NOISE
from daskclust.neighbours.search import NeighbourSearch, build_search


@dataclass(frozen=True)
class Exemplars:
    points: np.ndarray
    labels: np.ndarray
    core: np.ndarray
    reach: np.ndarray
    """How far from each point a row may lie and still take its label."""

    @staticmethod
    def joined(parts: Sequence["Exemplars"]) -> "Exemplars":
        return Exemplars(*map(np.concatenate, zip(*(part.arrays() for part in parts), strict=True)))

    def of_clusters(self, clusters: np.ndarray) -> "Exemplars":
        """Those of some clusters, in rising order, which are numbered afresh."""
        points, labels, core, reach = (field[np.isin(self.labels, clusters)] for field in self.arrays())
        return Exemplars(points, clusters.searchsorted(labels).astype(np.int32), core, reach)

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.points, self.labels, self.core, self.reach

    @cached_property
    def _index(self) -> tuple[NeighbourSearch, np.ndarray]:
        return build_search(self.points)

    def spacing(self, rank: int) -> np.ndarray:
        """Each one's distance to the nearest exemplar of this rank, itself being the first."""
        search, order = self._index
        squared, _ = search.find_neighbours(search.points, np.full(len(order), np.inf), min(rank, len(order)))
        return unsorted(np.sqrt(squared[:, -1]), order)

    def nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance from each row to the nearest exemplar, and that one's place."""
        queries, order = build_search(rows)
        distances, nearest = self.nearest_to(queries)
        return unsorted(distances, order), unsorted(nearest, order)

    def nearest_to(self, queries: NeighbourSearch) -> tuple[np.ndarray, np.ndarray]:
        """The same for the points of a search."""
        search, order = self._index
        squared, indexes = search.nearest_to(queries)
        return np.sqrt(squared), order.take(indexes)

    def labels_at(self, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return np.where(distances <= self.reach.take(nearest), self.labels.take(nearest), NOISE)

    def classify(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' labels, and their reachability from the nearest exemplar: an estimate of their K-dist."""
        distances, nearest = self.nearest(rows)
        return self.labels_at(distances, nearest), np.maximum(distances, self.core.take(nearest))


@dataclass(frozen=True)
class Exceptions:
    """The fitted points that the exemplars mislabel, by their hashes."""

    hashes: np.ndarray
    labels: np.ndarray

    @cached_property
    def _index(self) -> HashIndex:
        return HashIndex(self.hashes)

    def correct(self, rows: np.ndarray, labels: np.ndarray) -> None:
        if len(self.hashes):
            places = self._index.find(row_hashes(rows))
            labels[places >= 0] = self.labels[places[places >= 0]]
