"""A pipeline and a predictor together, on Arrow tables. This is all of a model that travels to the workers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.weights import weights_of
from daskclust.model.predictor import NOISE, UNPLACED, CentrePredictor, Prediction, Predictor


@dataclass(frozen=True)
class Labeller:
    """Takes a table through the pipeline and the predictor, to the numbers that users see."""

    pipeline: FeaturePipeline
    predictor: Predictor
    ids: np.ndarray
    """The label of each of the predictor's clusters."""

    def predict(self, table: pa.Table) -> Prediction:
        encoded = self.pipeline.encode(table)
        positions, distances = self.predictor.predict(encoded.rows)
        labels = np.append(self.ids, NOISE).astype(np.int32)[positions]  # Position -1 is noise too.
        return Prediction(encoded.for_all_rows(labels, UNPLACED), encoded.for_all_rows(distances, np.nan))

    def labels(self, table: pa.Table) -> np.ndarray:
        return self.predict(table).labels


def distances_to_centres(pipeline: FeaturePipeline, predictor: CentrePredictor, table: pa.Table) -> np.ndarray:
    encoded = pipeline.encode(table)
    return encoded.for_all_rows(predictor.distances(encoded.rows), np.nan)


def total_cost(pipeline: FeaturePipeline, predictor: CentrePredictor, table: pa.Table) -> float:
    """Of the rows that get a cluster."""
    rows, is_placed = pipeline.encode(table)
    labels, distances = predictor.predict(rows)
    return float(weights_of(table)[is_placed][labels >= 0] @ predictor.costs(distances[labels >= 0]))
