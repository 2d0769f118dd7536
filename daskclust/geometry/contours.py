"""The border of a region of the globe, as polygons in longitude and latitude."""

from collections.abc import Callable
from typing import NamedTuple

import contourpy
import numpy as np

from daskclust.geometry.globe import DEGREE_KM, western_edge, wrapped

BISECTIONS = 4  # They place a corner within a 32nd of a grid cell, which no eye can tell from the true border.

Polygon = list[np.ndarray]
"""Closed rings of longitude and latitude: an anticlockwise one, and then clockwise holes, as in RFC 7946."""
Region = Callable[[np.ndarray], np.ndarray]
"""Says which places lie inside."""


class Box(NamedTuple):
    """`east` is past 180 if the box crosses the date line."""

    west: float
    east: float
    south: float
    north: float

    @classmethod
    def around(cls, places: np.ndarray, reach_km: np.ndarray) -> "Box":
        """The box of a disc around each place."""
        latitudes, reach = places[:, 0], reach_km / DEGREE_KM
        south, north = (latitudes - reach).min(), (latitudes + reach).max()
        if south > -90 and north < 90:
            longitudes = wrapped(places[:, 1], western_edge(places[:, 1]))
            sideways = np.degrees(np.arcsin(np.sin(np.radians(reach)) / np.cos(np.radians(latitudes))))
            west, width = (longitudes - sideways).min(), np.ptp([longitudes - sideways, longitudes + sideways])
            if width < 360:
                return cls(float(wrapped(west)), float(wrapped(west) + width), south, north)
        return cls(-180, 180, max(south, -90), min(north, 90))

    @property
    def width_km(self) -> float:
        """Where it is widest."""
        return (self.east - self.west) * DEGREE_KM * np.cos(np.radians(np.clip(0, self.south, self.north)))

    @property
    def height_km(self) -> float:
        return (self.north - self.south) * DEGREE_KM


def trace(region: Region, box: Box, cell_km: float) -> list[Polygon]:
    """By marching squares. The grid ends at the date line and the poles, and so polygons are cut and closed there."""
    latitudes = np.linspace(box.south, box.north, int(box.height_km / cell_km) + 2)
    polygons = []
    for west, east in (box.west, min(box.east, 180)), (-180, box.east - 360):
        if west < east:
            n_cells = box.width_km / cell_km * (east - west) / (box.east - box.west)
            polygons += _trace_grid(region, np.linspace(west, east, int(n_cells) + 2), latitudes)
    return polygons


def _trace_grid(region: Region, longitudes: np.ndarray, latitudes: np.ndarray) -> list[Polygon]:
    nodes = np.stack(np.meshgrid(latitudes, longitudes, indexing="ij"), axis=-1)
    is_inside = region(nodes.reshape(-1, 2)).reshape(nodes.shape[:2])
    generator = contourpy.contour_generator(z=is_inside.astype(float), fill_type="OuterOffset")
    outlines, offsets = (list(map(np.asarray, own)) for own in generator.filled(0.5, 2))
    if not outlines:
        return []
    # Each corner lies halfway between a node inside and one outside, or else on a node at the grid's edge.
    halves = np.round(2 * np.concatenate(outlines)[:, ::-1]).astype(int)
    one, other = tuple((halves // 2).T), tuple((-(-halves // 2)).T)
    is_first = is_inside[one][:, None]
    inner, outer = np.where(is_first, nodes[one], nodes[other]), np.where(is_first, nodes[other], nodes[one])
    for _ in range(BISECTIONS):
        middle = (inner + outer) / 2
        is_in = region(middle)[:, None]
        inner, outer = np.where(is_in, middle, inner), np.where(is_in, outer, middle)
    corners = np.split((inner + outer)[:, ::-1] / 2, np.cumsum(list(map(len, outlines)))[:-1])
    return [np.split(own, starts[1:-1]) for own, starts in zip(corners, offsets, strict=True)]
