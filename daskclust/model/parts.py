"""Labelling rows within their main clusters, for the fine level."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from daskclust.engine.jit import summing_kernel
from daskclust.model.levels import Part
from daskclust.model.predictor import NOISE, EuclideanPredictor

MAX_ASKED = 64  # Parts whose predictors are asked in turn. With more, each has so few rows that the calls cost most.
NEAR_TIE = 1e-3  # Of a squared distance: beyond the rounding error of a predictor that works in single precision.


class Parts:
    """The parts of all the main clusters."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *(part.n_clusters for part in parts)])

    def places(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """From each row's main cluster to its place among all the parts' clusters."""
        places = np.where(positions == NOISE, NOISE, self.starts[positions])
        is_open = (positions != NOISE) & (np.diff(self.starts)[positions] > 1)
        if len(self.parts) > MAX_ASKED and self._centres is not None:
            _settle_clear_rows(rows, positions, self._centres, self.starts, places, is_open)
        members = np.flatnonzero(is_open)
        members = members[np.argsort(positions[members], kind="stable")]
        present, firsts = np.unique(positions[members], return_index=True)
        for position, own in zip(present, np.split(members, firsts)[1:], strict=True):
            if predictor := self.parts[position].predictor:
                places[own] += predictor.predict(rows[own]).labels
        return places

    @cached_property
    def _centres(self) -> np.ndarray | None:
        """A row for each place, if distances to them are all that decides. That of an undivided cluster is unused."""
        centres = None
        for start, (predictor, _) in zip(self.starts, self.parts, strict=False):
            if predictor is None:
                continue
            if not isinstance(predictor, EuclideanPredictor) or predictor.cutoff < np.inf:
                return None
            if centres is None:
                centres = np.zeros((self.starts[-1], predictor.centres.shape[1]), predictor.centres.dtype)
            centres[start : start + len(predictor.centres)] = predictor.centres
        return centres


@summing_kernel
def _settle_clear_rows(
    rows: np.ndarray,
    positions: np.ndarray,
    centres: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    is_open: np.ndarray,
) -> None:
    """Give each open row the nearest centre of its part. One with a gap or a near tie is left to its predictor."""
    centre = np.empty(rows.shape[1], rows.dtype)  # A predictor rounds its centres to the rows' precision too.
    for i in np.flatnonzero(is_open):
        place, best, second = 0, np.inf, np.inf
        for candidate in range(starts[positions[i]], starts[positions[i] + 1]):
            distance = 0.0
            for j in range(len(centre)):
                centre[j] = centres[candidate, j]
                distance += (rows[i, j] - centre[j]) ** 2
            if distance < best:
                place, best, second = candidate, distance, best
            elif distance < second:
                second = distance
        if best < (1 - NEAR_TIE) * second:
            places[i], is_open[i] = place, False
