"""Each cluster of places as a centre, a radius and an outline, from the model alone.

An outline holds the ground near the cluster's rows to which the model gives its label. So it may be of any shape,
and neighbours do not overlap as their convex hulls would.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from daskclust.geometry.contours import Box, Polygon, Region, trace
from daskclust.geometry.globe import chord_to_km, km_between, km_to_chord, unit_vectors, wrapped
from daskclust.model.model import Model
from daskclust.model.predictor import NOISE

ALL_NODES = 600_000  # Of all the outlines' grids together, which take about a second.
MIN_CELLS, MAX_CELLS = 24, 200  # Along a grid's longer side: enough for a round disc, and for a coast.
MIN_CELL_KM = 0.002  # No geocoder is finer. It also gives a cluster of one address an outline.
NEAR_CELLS = 1.5  # Over a cell's diagonal, so all four nodes around a row are near it.


class Footprint(NamedTuple):
    """Encoded points that stand for the clustered rows. Lengths are in the encoded space."""

    points: np.ndarray
    clusters: np.ndarray
    """The position of each one's cluster."""
    radii: np.ndarray
    """How far from each its own rows lie."""
    reach: np.ndarray
    """How far from each the outline may go."""


class Outline(NamedTuple):
    latitude: float
    longitude: float
    radius_km: float
    """From the centre to the farthest rows."""
    polygons: list[Polygon]


@dataclass(frozen=True)
class Outliner:
    model: Model
    footprint: Footprint
    centres: np.ndarray
    axes: list[int]
    """The positions of latitude and longitude among the pipeline's axes."""

    def outline(self, position: int) -> Outline:
        """Of the cluster at this position. One that an update has emptied has no polygon."""
        centre, is_own = self.centres[position], self.footprint.clusters == position
        latitude, longitude = float(centre[0]), float(wrapped(centre[1]))
        if not is_own.any():
            return Outline(latitude, longitude, 0, [])
        points, _, radii, reach = (field[is_own] for field in self.footprint)
        places, reach_km = self._decode(points), self._in_km(points, reach)
        radius_km = (km_between(places, centre[None]) + self._in_km(points, radii)).max()

        box = Box.around(places, reach_km)
        n_cells = np.clip((ALL_NODES / len(self.centres)) ** 0.5, MIN_CELLS, MAX_CELLS)
        cell_km = max(box.width_km / n_cells, box.height_km / n_cells, MIN_CELL_KM)
        region = self._region(position, places, reach_km, NEAR_CELLS * cell_km)
        polygons = trace(region, Box.around(places, reach_km + 2 * NEAR_CELLS * cell_km), cell_km)
        return Outline(latitude, longitude, float(radius_km), polygons)

    def _region(self, position: int, places: np.ndarray, reach_km: np.ndarray, near_km: float) -> Region:
        """Ground right beside a row counts even if it is noise, or a thin cluster would slip between the nodes."""
        is_reached = _discs(places, np.maximum(reach_km, near_km))
        is_near = _discs(places, np.full(len(places), near_km))

        def region(nodes: np.ndarray) -> np.ndarray:
            is_inside = is_reached(nodes)
            if len(reached := nodes[is_inside]):
                labels = self.model.predictor.predict(self._encode(reached)).labels
                is_own = labels == position
                is_own[labels == NOISE] = is_near(reached[labels == NOISE])
                is_inside[is_inside.copy()] = is_own
            return is_inside

        return region

    def _decode(self, points: np.ndarray) -> np.ndarray:
        places = self.model.pipeline.decode(points)[:, self.axes].astype(float)
        return places.clip([-90, -np.inf], [90, np.inf])

    def _encode(self, places: np.ndarray) -> np.ndarray:
        if self._counts_to_360:
            places = np.column_stack([places[:, 0], wrapped(places[:, 1], 0)])
        return self.model.pipeline.encode_points(places[:, np.argsort(self.axes)])

    @cached_property
    def _counts_to_360(self) -> bool:
        """To a model of plain degrees, a longitude of 200 is not one of -160."""
        return bool(self._decode(self.footprint.points)[:, 1].max() > 180)

    def _in_km(self, points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The farthest that a step of each length leads on the globe."""
        if points.shape[1] == 3:  # The lengths are chords of a sphere.
            return chord_to_km(lengths / np.linalg.norm(points, axis=1))
        places = self._decode(points)
        ends = [self._decode(points + lengths[:, None] * axis) for axis in np.eye(2)]
        return np.max([km_between(places, own) for own in ends], axis=0)


def _discs(places: np.ndarray, radii_km: np.ndarray) -> Region:
    """Their union. Lifting a smaller disc's centre into a fourth dimension lets one search serve all radii."""
    chords = km_to_chord(radii_km)
    largest = chords.max()
    tree = scipy.spatial.KDTree(np.column_stack([unit_vectors(places), np.sqrt(largest**2 - chords**2)]))

    def region(nodes: np.ndarray) -> np.ndarray:
        return tree.query(np.pad(unit_vectors(nodes), ((0, 0), (0, 1))), distance_upper_bound=largest)[0] < np.inf

    return region
