"""A pipeline and a predictor together, on Arrow tables. This is all of a model that travels to the workers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.weights import weights_of
from daskclust.model.levels import Part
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
        encoded = self.pipeline.encode(table)
        positions, distances = self.predictor.predict(encoded.rows)
        if self.parts:
            positions = within_parts(self.parts, encoded.rows, positions)
        labels = np.append(self.ids, NOISE).astype(np.int32)[positions]  # Position -1 is noise too.
        return Prediction(encoded.for_all_rows(labels, UNPLACED), encoded.for_all_rows(distances, np.nan))

    def labels(self, table: pa.Table) -> np.ndarray:
        return self.predict(table).labels


def within_parts(parts: Sequence[Part], rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """From each row's main cluster to its place among all the parts' clusters."""
    starts = np.cumsum([0, *(part.n_clusters for part in parts)])
    places = np.where(positions == NOISE, NOISE, starts[positions])
    for part, members in zip(parts, rows_by_cluster(positions, len(parts)), strict=True):
        if part.predictor and len(members):
            places[members] += part.predictor.predict(rows[members]).labels
    return places


def rows_by_cluster(positions: np.ndarray, n_clusters: int) -> list[np.ndarray]:
    """The numbers of each cluster's rows. Noise is in none."""
    order = np.argsort(positions, kind="stable")
    return np.split(order, np.searchsorted(positions[order], np.arange(n_clusters)))[1:]


def distances_to_centres(pipeline: FeaturePipeline, predictor: CentrePredictor, table: pa.Table) -> np.ndarray:
    encoded = pipeline.encode(table)
    return encoded.for_all_rows(predictor.distances(encoded.rows), np.nan)


def total_cost(pipeline: FeaturePipeline, predictor: CentrePredictor, table: pa.Table) -> float:
    """Of the rows that get a cluster."""
    rows, is_placed = pipeline.encode(table)
    labels, distances = predictor.predict(rows)
    return float(weights_of(table)[is_placed][labels >= 0] @ predictor.costs(distances[labels >= 0]))
