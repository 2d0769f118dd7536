"""Labelling rows by their cheapest cluster."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daskclust.methods.categorical.centres import Centres, Totals
from daskclust.model.predictor import Prediction


@dataclass(frozen=True)
class CheapestCentre:
    centres: Centres
    totals: Totals
    """What the centres were made from."""

    def predict(self, rows: np.ndarray) -> Prediction:
        return Prediction(*self.centres.assign(rows))

    def reordered(self, order: np.ndarray) -> Self:
        return type(self)(self.centres.take(order), self.totals.take(order))

    def distances(self, rows: np.ndarray) -> np.ndarray:
        return self.centres.costs(rows)

    def costs(self, distances: np.ndarray) -> np.ndarray:
        return distances
