"""The bounded model: labelled points, each of which lends its label to the rows within its reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import find_hashes, row_hashes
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

    def neighbours(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        search, order = self._index
        # Neighbouring queries take the same branches, which the processor then predicts.
        by_cell = np.argsort(_coarse_cells(rows, *search.box), kind="stable")
        distances, nearest = np.empty(len(rows)), np.empty(len(rows), int)
        squared, indexes = search.find_neighbours(rows.take(by_cell, axis=0), np.full(len(rows), np.inf), k)
        distances[by_cell], nearest[by_cell] = np.sqrt(squared[:, -1]), order[indexes[:, -1]]
        return distances, nearest

    def classify(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' labels, and their reachability from the nearest exemplar: an estimate of their K-dist."""
        distances, nearest = self.neighbours(rows, 1)
        labels = np.where(distances <= self.reach[nearest], self.labels[nearest], NOISE)
        return labels, np.maximum(distances, self.core[nearest])


def _coarse_cells(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A 16-bit key from the first two columns, since NumPy sorts those in linear time."""
    keys = np.zeros(len(rows), np.uint16)
    for column, least, most in zip(rows.T[:2], low, high, strict=False):
        shares = (column.clip(least, most) - least) / (most - least or 1)
        keys = keys << 8 | (255 * shares).astype(np.uint16)
    return keys


class Exceptions(NamedTuple):
    """The fitted points that the exemplars mislabel, by sorted hash."""

    hashes: np.ndarray
    labels: np.ndarray

    def correct(self, rows: np.ndarray, labels: np.ndarray) -> None:
        if len(self.hashes):
            places = find_hashes(self.hashes, row_hashes(rows))
            labels[places >= 0] = self.labels[places[places >= 0]]
