"""Places on a sphere. A place is a latitude and a longitude, in degrees."""

import numpy as np

EARTH_KM = 6371.0088  # The IUGG's mean radius.
DEGREE_KM = EARTH_KM * np.pi / 180


def unit_vectors(places: np.ndarray) -> np.ndarray:
    latitude, longitude = np.radians(places.T.copy())
    radius = np.cos(latitude)
    return np.column_stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)])


def chord_to_km(chords: np.ndarray) -> np.ndarray:
    return 2 * EARTH_KM * np.arcsin(np.minimum(chords / 2, 1))


def km_to_chord(km: np.ndarray | float) -> np.ndarray:
    return 2 * np.sin(np.minimum(km / EARTH_KM, np.pi) / 2)


def km_between(places: np.ndarray, others: np.ndarray) -> np.ndarray:
    return chord_to_km(np.linalg.norm(unit_vectors(places) - unit_vectors(others), axis=1))


def wrapped(longitudes: np.ndarray | float, west: float = -180) -> np.ndarray:
    """The same meridians, within one turn east of `west`."""
    return longitudes - 360 * np.floor((longitudes - west) / 360)


def western_edge(longitudes: np.ndarray) -> float:
    """Where the shortest stretch that holds all the longitudes starts: just east of their widest gap."""
    ordered = np.sort(wrapped(longitudes))
    return float(ordered[np.diff(ordered, prepend=ordered[-1] - 360).argmax()])
