"""The three metrics, each as Euclidean distance between encoded rows."""

from dataclasses import dataclass, replace

import numpy as np

from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.steps import RoundDirections, Sphere
from daskclust.geometry.globe import chord_to_km, km_to_chord
from daskclust.methods.density.parameters import MetricName


@dataclass(frozen=True)
class Metric:
    """Cosine and haversine rows become unit vectors, whose chords rise with the metric's own distance."""

    name: MetricName

    def complete(self, pipeline: FeaturePipeline) -> FeaturePipeline:
        """With the steps that the metric adds, and in double precision, which an exact tree needs."""
        steps = list(pipeline.row_steps)
        if self.name == "haversine":
            steps = [Sphere(pipeline.axes, [float(c.origin) for c in pipeline.numbers for _ in range(c.width)])]
        if self.name != "euclidean":
            steps.append(RoundDirections())
        return replace(pipeline, dtype="float64", row_steps=steps)

    def dimension(self, width: int) -> int:
        """Of the space that rows of this width lie in."""
        return width if self.name == "euclidean" else max(width - 1, 1)

    def from_chords(self, chords: np.ndarray) -> np.ndarray:
        """Kilometres for haversine, and one minus the cosine for cosine."""
        chords = np.asarray(chords, float)
        if self.name == "haversine":
            return np.where(chords < np.inf, chord_to_km(chords), chords)
        return chords**2 / 2 if self.name == "cosine" else chords

    def to_chord(self, distance: float) -> float:
        if self.name == "haversine":
            return float(km_to_chord(distance))
        return float(np.sqrt(2 * distance)) if self.name == "cosine" else distance
