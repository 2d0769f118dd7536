"""Labelling rows by their nearest centre."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskclust.geometry.incomplete import assign_with_gaps
from daskclust.geometry.nearest import squared_distances
from daskclust.model.predictor import NOISE, Prediction


@dataclass(frozen=True)
class NearestCentre:
    centres: np.ndarray
    cutoff: float = np.inf
    """The squared distance beyond which a row is noise."""

    def predict(self, rows: np.ndarray) -> Prediction:
        labels, squared, _ = assign_with_gaps(rows, self.centres)
        labels[squared > self.cutoff] = NOISE
        return Prediction(labels, np.sqrt(squared, dtype=float))

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order])

    def distances(self, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(squared_distances(rows, self.centres)).astype(rows.dtype)

    def costs(self, distances: np.ndarray) -> np.ndarray:
        return distances**2
