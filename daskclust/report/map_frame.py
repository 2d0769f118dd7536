"""Which part of the globe a map shows, and how it lies on the page."""

from dataclasses import dataclass

import numpy as np

from daskclust.geometry.globe import DEGREE_KM, western_edge, wrapped

BULK = (0.1, 0.9)  # Quantiles of the rows, each way. A remote cluster of up to a tenth of them cannot move these.
FENCE = 1.5  # Times the bulk's longer side, as in Tukey's fences. What lies farther out would shrink the bulk.
TAILS = (0.002, 0.998)  # Inside the fence too, a handful of strays must not set the frame.
PADDING = 0.04  # Of the frame's longer side.
MIN_SIDE_KM = 0.1  # For rows that share one address.
MAX_ELONGATION = 4  # Of a frame. A thinner one has no room for its scale bar.
POLAR_LATITUDE, POLAR_SPAN = 60, 120  # Rows beyond this latitude, over so many degrees of longitude, go round a pole.


@dataclass(frozen=True)
class Projection:
    """From longitude and latitude to kilometres across and up: equirectangular, or equidistant around a pole."""

    west: float
    """The meridian at which the globe is cut open."""
    latitude: float
    """Where the scale is true."""

    @classmethod
    def suited_to(cls, points: np.ndarray, weights: np.ndarray) -> "Projection":
        west = western_edge(points[:, 0])
        unwrapped = np.column_stack([wrapped(points[:, 0], west), points[:, 1]])
        (left, south), (right, north) = _quantiles(unwrapped, weights, BULK)
        is_polar = max(south, -north) > POLAR_LATITUDE and right - left > POLAR_SPAN
        latitude = np.sign(north) * 90 if is_polar else np.clip((south + north) / 2, -89.9, 89.9)
        return cls((west + unwrapped[:, 0].max()) / 2 - 180, float(latitude))

    @property
    def is_polar(self) -> bool:
        return abs(self.latitude) == 90

    @property
    def km_per_degree(self) -> np.ndarray:
        """Of longitude and of latitude, unless it is polar."""
        return DEGREE_KM * np.array([np.cos(np.radians(self.latitude)), 1])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if not self.is_polar:
            return np.column_stack([wrapped(points[:, 0], self.west), points[:, 1]]) * self.km_per_degree
        radius, angle = DEGREE_KM * np.abs(self.latitude - points[:, 1]), np.radians(points[:, 0])
        return np.column_stack([radius * np.sin(angle), -np.sign(self.latitude) * radius * np.cos(angle)])

    def copies(self, points: np.ndarray) -> list[np.ndarray]:
        """A shape in one piece, wherever it may show. One that the cut runs through shows at both ends."""
        if self.is_polar:
            return [self(points)]
        shift = wrapped(points[:, 0].min(), self.west) - points[:, 0].min()
        return [np.add(points, [shift + turn, 0]) * self.km_per_degree for turn in (0, -360)]


def frame_bulk(spots: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of the projected rows, without those far from the bulk."""
    low, high = _quantiles(spots, weights, BULK)
    fence = FENCE * (high - low).max() or np.inf
    is_near = ((spots >= low - fence) & (spots <= high + fence)).all(axis=1)
    spots, labels, weights = spots[is_near], labels[is_near], weights[is_near]
    ends = np.vstack([_quantiles(spots, weights, TAILS), *_cluster_ends(spots, labels)])
    middle, sides = (ends.min(axis=0) + ends.max(axis=0)) / 2, np.ptp(ends, axis=0)
    longer = max(sides.max(), MIN_SIDE_KM)
    halves = np.maximum(sides, longer / MAX_ELONGATION) / 2 + PADDING * longer
    return middle - halves, middle + halves


def _cluster_ends(spots: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """However small a near cluster is, its own bulk is shown."""
    return [np.quantile(spots[labels == label], BULK, axis=0) for label in np.unique(labels[labels >= 0])]


def _quantiles(points: np.ndarray, weights: np.ndarray, shares: tuple[float, float]) -> np.ndarray:
    return np.quantile(points, shares, axis=0, weights=weights, method="inverted_cdf")
