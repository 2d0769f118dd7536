"""What a method gives a model to label encoded rows with."""

from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

NOISE = -1
UNPLACED = -2


class Prediction(NamedTuple):
    labels: np.ndarray
    distances: np.ndarray
    """How far each row is from its cluster, in the method's own measure. NaN for an unplaced row."""


class Predictor(Protocol):
    """A method's clusters, which go by their positions. It holds all that the model has for each cluster."""

    def predict(self, rows: np.ndarray) -> Prediction: ...

    def reordered(self, order: np.ndarray) -> Self:
        """With the cluster at position ``order[i]`` as the one at position i."""


@runtime_checkable
class EuclideanPredictor(Protocol):
    """One that gives a row the nearest of its centres, unless the squared distance is beyond the cutoff."""

    centres: np.ndarray
    cutoff: float


class CentrePredictor(Predictor, Protocol):
    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Rows by clusters."""

    def costs(self, distances: np.ndarray) -> np.ndarray:
        """What the method minimises, for rows at these distances."""
