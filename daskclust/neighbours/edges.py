"""What a search for the lightest edges is given, and what it finds."""

from typing import NamedTuple

import numpy as np


class PointComponents(NamedTuple):
    """Points with their components and their parts in the weight max(ci, cj, d * max(si, sj))."""

    component: np.ndarray
    core: np.ndarray
    shrink: np.ndarray


class Lightest(NamedTuple):
    """The best edge known to leave each component, in the order (weight, distance, ids)."""

    weight: np.ndarray
    distance: np.ndarray
    source: np.ndarray
    target: np.ndarray

    @classmethod
    def within(cls, bounds: np.ndarray) -> "Lightest":
        """No edge yet. Only edges that weigh at most `bounds` will be taken."""
        return cls(bounds.astype(float), np.full(len(bounds), np.inf), *np.full((2, len(bounds)), -1))
