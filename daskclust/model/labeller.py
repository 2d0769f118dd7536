"""A pipeline and a predictor together, on Arrow tables. This is all of a model that travels to the workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from daskclust.features.pipeline import Encoded, FeaturePipeline
from daskclust.features.weights import weights_of
from daskclust.model.levels import Part
from daskclust.model.parts import Parts
from daskclust.model.predictor import NOISE, UNPLACED, CentrePredictor, Prediction, Predictor


@dataclass(frozen=True)
class Labeller:
    """Takes a table through the pipeline and the predictor, to the numbers that users see."""

    pipeline: FeaturePipeline
    predictor: Predictor
    ids: np.ndarray
    """The label of each of the predictor's clusters, or of their parts' clusters if there are parts."""
    parts: Sequence[Part] = ()

    def predict(self, table: pa.Table) -> Prediction:
        return self.label(*self.locate(table))

    def labels(self, table: pa.Table) -> np.ndarray:
        return self.predict(table).labels

    def locate(self, table: pa.Table) -> tuple[Encoded, Prediction]:
        """The rows, and the positions of their main clusters. These are the same for every level of a model."""
        encoded = self.pipeline.encode(table)
        return encoded, self.predictor.predict(encoded.rows)

    def label(self, encoded: Encoded, main: Prediction) -> Prediction:
        positions = self._parts.places(encoded.rows, main.labels) if self.parts else main.labels
        labels = np.append(self.ids, NOISE).astype(np.int32)[positions]  # Position -1 is noise too.
        return Prediction(encoded.for_all_rows(labels, UNPLACED), encoded.for_all_rows(main.distances, np.nan))

    @cached_property
    def _parts(self) -> Parts:
        return Parts(self.parts)


def distances_to_centres(pipeline: FeaturePipeline, predictor: CentrePredictor, table: pa.Table) -> np.ndarray:
    encoded = pipeline.encode(table)
    return encoded.for_all_rows(predictor.distances(encoded.rows), np.nan)


def total_cost(pipeline: FeaturePipeline, predictor: CentrePredictor, table: pa.Table) -> float:
    """Of the rows that get a cluster."""
    rows, is_placed = pipeline.encode(table)
    labels, distances = predictor.predict(rows)
    return float(weights_of(table)[is_placed][labels >= 0] @ predictor.costs(distances[labels >= 0]))
