"""Labelling rows by their nearest exemplar."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daskclust.methods.density.extraction.exemplars import Exceptions, Exemplars
from daskclust.methods.density.metric import Metric
from daskclust.model.predictor import NOISE, Prediction


@dataclass(frozen=True)
class NearestExemplar:
    metric: Metric
    exemplars: Exemplars
    centres: np.ndarray
    """Each cluster's mean, in the original units."""
    eps: np.ndarray
    """How far from each cluster's core a row may lie, in the metric's own units."""
    exceptions: Exceptions | None = None
    """With these, the fitted rows get their exact labels, in whatever order they are read."""

    def predict(self, rows: np.ndarray) -> Prediction:
        labels, reachability = self.exemplars.classify(rows)
        if self.exceptions:
            self.exceptions.correct(rows, labels)
        return Prediction(labels, self.metric.from_chords(reachability))

    def reordered(self, order: np.ndarray) -> Self:
        positions = np.append(np.argsort(order), NOISE).astype(np.int32)  # Position -1 is noise too.
        return replace(
            self,
            exemplars=replace(self.exemplars, labels=positions[self.exemplars.labels]),
            centres=self.centres[order],
            eps=self.eps[order],
            exceptions=self.exceptions and replace(self.exceptions, labels=positions[self.exceptions.labels]),
        )
