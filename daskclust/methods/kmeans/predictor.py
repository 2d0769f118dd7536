"""Labelling rows by their nearest centre."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from daskclust.geometry.centre_index import CentreIndex, suits_index
from daskclust.geometry.incomplete import assign_with_gaps, shortlists_with_gaps
from daskclust.geometry.nearest import squared_distances
from daskclust.model.predictor import NOISE, Prediction


@dataclass(frozen=True)
class NearestCentre:
    centres: np.ndarray
    cutoff: float = np.inf
    """The squared distance beyond which a row is noise."""

    def predict(self, rows: np.ndarray) -> Prediction:
        labels, squared = self.nearest(rows)
        labels[squared > self.cutoff] = NOISE
        return Prediction(labels, np.sqrt(squared, dtype=float))

    def nearest(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest centre, and its squared distance."""
        if not suits_index(*self.centres.shape):
            return assign_with_gaps(rows, self.centres)[:2]
        if rows.dtype not in self._indexes:
            self._indexes[rows.dtype] = CentreIndex(self.centres, rows.dtype)
        listed, dist_sq = shortlists_with_gaps(rows, self._indexes[rows.dtype])
        return listed[:, 0].astype(np.int64), dist_sq[:, 0]

    @cached_property
    def _indexes(self) -> dict[np.dtype, CentreIndex]:
        return {}

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order])

    def distances(self, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(squared_distances(rows, self.centres)).astype(rows.dtype)

    def costs(self, distances: np.ndarray) -> np.ndarray:
        return distances**2
