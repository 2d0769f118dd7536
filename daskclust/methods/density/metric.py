"""The three metrics, each as Euclidean distance between embedded rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.engine.rounding import round_reproducibly
from daskclust.errors import InputError, listed
from daskclust.features.pipeline import Space
from daskclust.features.selection import ColumnSelection, named_like_coordinates

EARTH_KM = 6371.0088


@dataclass(frozen=True)
class Embedding:
    """Cosine and haversine rows become unit vectors, whose chords rise with the metric's own distance."""

    space: Space
    metric: str

    @property
    def columns(self) -> list[str]:
        return self.space.columns

    @property
    def width(self) -> int:
        return 3 if self.metric == "haversine" else self.space.width

    @property
    def dimension(self) -> int:
        return max(self.width - (self.metric != "euclidean"), 1)

    def encode(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        rows, usable = self.space.encode(table)
        if self.metric == "haversine":
            rows = _on_sphere(self.space.decode(rows), self.space.columns)
        # Rounding makes one point of longitudes 180 and -180, or of a vector and its multiples.
        return rows if self.metric == "euclidean" else round_reproducibly(rows, 2.0**-8), usable

    def gaps(self, table: pa.Table) -> dict[str, int]:
        return self.space.gaps(table)

    def decode(self, points: np.ndarray) -> np.ndarray:
        if self.metric != "haversine":
            return self.space.decode(points)
        x, y, z = points.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))

    def from_chords(self, chords: Any) -> np.ndarray:
        """Kilometres for haversine, and one minus the cosine for cosine."""
        chords = np.asarray(chords, float)
        if self.metric == "haversine":
            return np.where(chords < np.inf, 2 * EARTH_KM * np.arcsin(np.minimum(chords / 2, 1)), chords)
        return chords**2 / 2 if self.metric == "cosine" else chords

    def to_chord(self, distance: float) -> float:
        if self.metric == "haversine":
            return float(2 * np.sin(min(distance / EARTH_KM, np.pi) / 2))
        return float(np.sqrt(2 * distance)) if self.metric == "cosine" else distance


def keep_coordinates(selection: ColumnSelection, is_named: bool) -> None:
    """Leave just latitude and longitude, in that order: by their names, or else as given."""
    names = selection.columns
    if len(pair := named_like_coordinates(names) or names) != 2:
        raise InputError(
            f"haversine needs two columns, latitude and longitude in degrees. Name them, out of {listed(names)}"
        )
    if is_named and len(names) != 2:
        raise InputError(f"haversine takes just latitude and longitude, not {listed(names)}")
    selection.drop({name: "not a coordinate" for name in names if name not in pair})
    selection.columns = pair


def _on_sphere(degrees: np.ndarray, names: list[str]) -> np.ndarray:
    for name, values, limit in zip(names, degrees.T, (90, 360), strict=True):
        if (largest := np.abs(values).max(initial=0)) > limit * (1 + 1e-12):
            raise InputError(
                f"column {name!r} reaches {largest:g}, past {limit} degrees. Give latitude and then longitude, "
                "in degrees, with nulls for unknown places"
            )
    latitude, longitude = np.radians(degrees.T.copy())
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
