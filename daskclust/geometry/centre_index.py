"""The exact nearest of many wide centres: a product on a few axes bounds every distance, and few are measured.

With y a point's part on the axes and r the length of the rest, x·c is at most y(x)·y(c) + r(x) r(c). The results
come from the measured distances alone, so they depend neither on the axes nor on the rows beside a row.
"""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, summing_kernel
from daskclust.engine.rounding import product_error
from daskclust.geometry.projection import leading_basis

NONE = -1
EMBEDDING_WIDTH, MANY_CENTRES = 100, 256  # With either, a pass is so costly that an index pays.
FIRST_AXES = 128  # They are doubled for as long as too many centres pass the bound.
MEASURE_COST = 3  # Of one distance, in centres of a product over all columns. This and the next three were timed.
SCORES = 1 << 17  # Held at once, to stay in cache.
MIN_TILES = 16, 192  # The fewest rows for a quick product are twice the columns, within these bounds.
RUN = 32  # Scores that are compared with a limit together.
AXES_SAMPLE, POWER_ITERATIONS = 2048, 2  # Rough axes bound almost as well as the true ones.


def suits_index(k: int, width: int) -> bool:
    """Whether rows are labelled through an index. A fit and its model must agree, as the two ways round differently."""
    return width >= EMBEDDING_WIDTH or k > MANY_CENTRES


class Shortlists(NamedTuple):
    centres: np.ndarray
    """Shape (n_rows, length), nearest first, and ending in NONE. Ties go by the centres' coordinates."""
    dist_sq: np.ndarray


class _Bounds(NamedTuple):
    axes: np.ndarray | None
    """Shape (n_columns, n_axes), or None for the columns themselves."""
    factors: np.ndarray
    """Times a row's (y, r, 1), these give the least squared distance to each centre, less the row's squared norm."""
    error: np.float32
    """Allowed for rounding, as a share of the squared norms."""


class CentreIndex:
    def __init__(self, centres: np.ndarray, dtype: np.dtype) -> None:
        self.centres = np.ascontiguousarray(centres, dtype)
        # Products are in single precision, so points are shifted and scaled to about unit size.
        self.middle = np.median(self.centres[:: max(len(centres) // 16, 1)], axis=0)
        self.size = float(np.abs([self.centres.min(axis=0), self.centres.max(axis=0)] - self.middle).max()) or 1.0
        self._bounds: dict[int, _Bounds] = {}

    def shortlists(self, rows: np.ndarray, length: int = 1, slack: float = 0) -> Shortlists:
        """For each row, up to `length` centres whose squared distance is at most 1 + `slack` times the least."""
        rows, (k, width) = np.ascontiguousarray(rows), self.centres.shape
        found = Shortlists(
            np.full((len(rows), length), NONE, np.int32), np.full((len(rows), length), np.inf, rows.dtype)
        )
        n_axes, step = self._worth_using(FIRST_AXES), max(SCORES // max(k, width), int(np.clip(2 * width, *MIN_TILES)))
        for start in range(0, len(rows), step):
            tile, part = rows[start : start + step], Shortlists(*(field[start : start + step] for field in found))
            axes, factors, error = self._bounds.get(n_axes) or self._bounds.setdefault(n_axes, self._build(n_axes))
            features, norms_sq = self._features(tile, axes, error)
            with np.errstate(over="ignore", invalid="ignore"):  # A row too far for the product is measured to all.
                scores, offsets = features @ factors, norms_sq * (1 - error)
            n_measured = _measure(tile, self.centres, scores, scores.argmin(axis=1), offsets, self.size, slack, part)
            if MEASURE_COST * n_measured / len(tile) > n_axes * (1 + k / width):
                n_axes = self._worth_using(2 * n_axes)
        return found

    def _worth_using(self, n_axes: int) -> int:
        """That many axes, or all columns if projecting the rows would cost about as much as it saves."""
        k, width = self.centres.shape
        return n_axes if 1.5 * n_axes * (width + k) < k * width else width

    def _build(self, n_axes: int) -> _Bounds:
        k, width = self.centres.shape
        axes, error = None, product_error(width)
        if n_axes < width:
            sample = ((self.centres[:: -(-k // AXES_SAMPLE)] - self.middle) / self.size).astype(np.float32)
            axes, error = leading_basis(sample, n_axes, POWER_ITERATIONS), error * np.float32(n_axes**0.5)
        factors, norms_sq = self._features(self.centres, axes, error)
        factors *= -2
        factors[:, -1] = norms_sq * (1 - error)
        return _Bounds(axes, np.ascontiguousarray(factors.T), error)

    def _features(
        self, points: np.ndarray, axes: np.ndarray | None, error: np.float32
    ) -> tuple[np.ndarray, np.ndarray]:
        scaled = np.empty((len(points), points.shape[1] + 1), np.float32)
        norms_sq = _shift_and_scale(points, self.middle, self.middle.dtype.type(1 / self.size), scaled)
        if axes is None:
            return scaled, norms_sq
        with np.errstate(over="ignore", invalid="ignore"):
            features = np.ones((len(points), axes.shape[1] + 2), np.float32)
            features[:, :-2] = on_axes = scaled[:, :-1] @ axes
            features[:, -2] = np.sqrt(np.abs(norms_sq * (1 + error) - np.einsum("ij,ij->i", on_axes, on_axes)))
        return features, norms_sq


@summing_kernel
def nearest_listed(rows: np.ndarray, centres: np.ndarray, shortlists: np.ndarray) -> np.ndarray:
    """Each row's nearest centre among those on its shortlist. A list of one is not measured."""
    labels = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        labels[i], best = shortlists[i, 0], np.inf
        if shortlists[i, 1] == NONE:
            continue
        for centre in shortlists[i]:
            if centre == NONE:
                break
            distance = _squared_distance(rows[i], centres[centre])
            if distance < best:
                labels[i], best = centre, distance
    return labels


@summing_kernel
def _shift_and_scale(points: np.ndarray, middle: np.ndarray, factor: float, scaled: np.ndarray) -> np.ndarray:
    """Fill in `scaled`, with a last column of ones, and give the squared norms."""
    norms_sq = np.empty(len(points), np.float32)
    for i in range(len(points)):
        point, line, total = points[i], scaled[i], np.float32(0)
        for j in range(len(point)):
            value = np.float32((point[j] - middle[j]) * factor)
            line[j] = value
            total += value * value
        norms_sq[i], line[-1] = total, 1
    return norms_sq


@summing_kernel
def _measure(
    rows: np.ndarray,
    centres: np.ndarray,
    scores: np.ndarray,
    likeliest: np.ndarray,
    offsets: np.ndarray,
    size: float,
    slack: float,
    found: Shortlists,
) -> int:
    """Measure each centre whose bound is within reach, starting from the likeliest. Gives how many that was."""
    n_measured, k = 0, len(centres)
    for i in range(len(rows)):
        row, listed, distances, first = rows[i], found.centres[i], found.dist_sq[i], likeliest[i]
        listed[0], distances[0] = first, _squared_distance(row, centres[first])
        limit = np.float32(distances[0] * (1 + slack) / size / size - offsets[i])
        for start in range(0, k, RUN):
            run, n_beyond = scores[i, start : start + RUN], np.int32(0)
            for place in range(len(run)):
                n_beyond = np.int32(n_beyond + np.int32(run[place] > limit))
            if n_beyond == len(run):
                continue
            for place in range(len(run)):
                if not run[place] > limit and start + place != first:
                    n_measured += 1
                    distance = _squared_distance(row, centres[start + place])
                    if distance <= distances[-1]:
                        _insert(centres, listed, distances, start + place, distance)
                        reach = min(distances[0] * (1 + slack), distances[-1])
                        limit = np.float32(reach / size / size - offsets[i])
        for place in range(1, len(listed)):
            if distances[place] > distances[0] * (1 + slack):
                listed[place], distances[place] = NONE, np.inf
    return n_measured


@inlined
def _insert(centres: np.ndarray, listed: np.ndarray, distances: np.ndarray, centre: int, distance: float) -> None:
    for place in range(len(listed)):
        held, held_distance = listed[place], distances[place]
        if held == NONE or distance < held_distance or (distance == held_distance and _precedes(centres, centre, held)):
            listed[place], distances[place] = centre, distance
            centre, distance = held, held_distance
            if centre == NONE:
                break


@inlined
def _precedes(centres: np.ndarray, one: int, other: int) -> bool:
    for j in range(centres.shape[1]):
        if centres[one, j] != centres[other, j]:
            return centres[one, j] < centres[other, j]
    return one < other


@summing_kernel
def _squared_distance(row: np.ndarray, centre: np.ndarray) -> float:
    total = row[0] - row[0]  # Zero, in the row's own precision.
    for j in range(len(row)):
        total += (row[j] - centre[j]) * (row[j] - centre[j])
    return total
