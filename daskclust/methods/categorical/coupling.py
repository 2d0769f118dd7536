"""Distances between a column's values, learnt from how they occur with the other columns' values."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.nearest import squared_distances

# These were set on the benchmark sets.
MIN_FLOOR = 0.02  # Keeps values apart when no other column tells them apart.
WEAK_NMI = 0.3  # Below this mean NMI, learnt distances are more and more noise, so the floor rises.
RAREST = 1 / 6  # A value counts as no rarer than this, or noise among rare values would outweigh the signal.
BAND_ROWS = 2048  # Enough to use each line many times once it is in cache.
SIGNIFICANCE = 0.001  # Of the test of independence, over all pairs of columns.


class Coupling(NamedTuple):
    nmi: np.ndarray
    distances: list[np.ndarray]
    """For each column, the squared distances between its values."""


def count_pairs(blocks: Iterable[Block], n_columns: int, n_values: int) -> Iterator[np.ndarray]:
    """The weight of the rows that hold each pair of values, as one upper triangle for a whole partition."""
    cooccurrence = np.zeros((n_values + 1, n_values + 1))
    for block in blocks:
        _add_pairs(block.rows, n_columns, block.weights, cooccurrence)
    yield cooccurrence[:-1, :-1]


def symmetric(upper: np.ndarray) -> np.ndarray:
    return upper + np.triu(upper, 1).T


def couple(cooccurrence: np.ndarray, spans: list[slice], published: bool) -> Coupling:
    """`cooccurrence` holds all pairs' counts, with each value's own count on the diagonal."""
    if not spans:
        return Coupling(np.zeros((0, 0)), [])
    counts, starts = cooccurrence.diagonal(), [span.start for span in spans]
    nmi = mutual_information(cooccurrence, starts)
    shares = divide_or_zero(nmi, nmi.sum(axis=1, keepdims=True))
    if not published:  # Or one pair of columns that say the same, such as city and state, would take over.
        shares = np.minimum(shares, 2 / max(len(spans) - 1, 1))
    sizes, distances = np.diff([*starts, len(counts)]), []
    floor = max(WEAK_NMI - nmi.sum() / max(nmi.size - len(nmi), 1), MIN_FLOOR)
    for span, own_shares in zip(spans, shares, strict=True):
        # One minus the overlap of two conditional distributions is half the sum of their differences.
        profiles = _conditionals(cooccurrence[span], counts, starts, sizes) * np.repeat(own_shares, sizes) / 2
        inter = np.array([np.abs(profiles - profile).sum(axis=1) for profile in profiles])
        own = np.maximum(counts[span], np.finfo(float).eps)
        if published:
            distances.append((1 / own + 1 / own[:, None]) * inter)
        else:
            rarity = 1 / np.maximum(own / own.sum(), RAREST)
            floored = (1 - floor) * inter + floor * (1 - np.eye(len(own)))
            distances.append(np.log(1 + rarity + rarity[:, None]) * floored)
    return Coupling(nmi + np.eye(len(spans)), distances)


def along_order(learnt: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Distances that follow an ordered category's ranks, and give it the variance that the learnt ones would."""
    steps = (ranks[:, None] - ranks) ** 2.0
    return steps * (counts @ learnt @ counts) / variance if (variance := counts @ steps @ counts) else learnt


def mutual_information(cooccurrence: np.ndarray, starts: list[int]) -> np.ndarray:
    """NMI = 2I / (H + H') of each pair of columns, over the rows that have both. The diagonal is zero."""

    def over_blocks(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(values, starts, axis=1), starts, axis=0)

    n = over_blocks(cooccurrence)
    have_met = n > 0
    n = np.where(have_met, n, 1)
    joint = np.log(n) - over_blocks(_x_log_x(cooccurrence)) / n
    single = np.log(n) - np.add.reduceat(_x_log_x(np.add.reduceat(cooccurrence, starts, axis=1)), starts, axis=0) / n
    separate = single + single.T
    information = np.where(have_met & ~np.eye(len(starts), dtype=bool), separate - joint, 0)
    return np.divide(2 * information, separate, out=np.zeros_like(n), where=information > 1e-12)


def are_dependent(cooccurrence: np.ndarray, starts: np.ndarray) -> bool:
    """Whether any pair of columns fails a chi-squared test of independence by a wide margin."""
    sizes = np.diff([*starts, len(cooccurrence)])
    n_pairs = len(sizes) * (len(sizes) - 1) / 2
    margins = np.add.reduceat(cooccurrence, starts, axis=1)  # Each value's rows that have each column.
    for column, (start, size) in enumerate(zip(starts[:-1], sizes, strict=False)):
        # Its tables with all the later columns, side by side.
        own, later, widths = slice(start, start + size), slice(start + size, None), sizes[column + 1 :]
        shares = divide_or_zero(margins[own, column + 1 :], margins[own, column + 1 :].sum(axis=0))
        expected = np.repeat(shares, widths, axis=1) * margins[later, column]
        terms = ((cooccurrence[own, later] - expected) ** 2 / np.maximum(expected, 1)).sum(axis=0)
        statistics = np.add.reduceat(terms, starts[column + 1 :] - later.start)
        if scipy.special.chdtrc(np.maximum((size - 1) * (widths - 1), 1), statistics).min() < SIGNIFICANCE / n_pairs:
            return True
    return False


def embed(distances: np.ndarray) -> np.ndarray:
    """Points with these squared distances, or as near as points can have: negative eigenvalues are clipped."""
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1, keepdims=True) + distances.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    return vectors * np.sqrt(np.maximum(values, 0))


def euclidean(distances: np.ndarray) -> np.ndarray:
    """The nearest true squared distances. Only with those can no pass raise the cost."""
    points = embed(distances)
    repaired = squared_distances(points, points)
    return distances if np.allclose(repaired, distances, rtol=1e-9, atol=1e-12) else repaired


def _conditionals(rows: np.ndarray, counts: np.ndarray, starts: list[int], sizes: np.ndarray) -> np.ndarray:
    """Each other column's distribution given each value; or its overall one, if they never occur together."""
    is_seen = np.repeat(np.add.reduceat(rows, starts, axis=1), sizes, axis=1) > 0
    rows = np.where(is_seen, rows, counts)
    return divide_or_zero(rows, np.repeat(np.add.reduceat(rows, starts, axis=1), sizes, axis=1))


def _x_log_x(values: np.ndarray) -> np.ndarray:
    logs = np.log(values, out=np.zeros_like(values), where=values > 0)
    return np.multiply(values, logs, out=logs)


@kernel
def _add_pairs(rows: np.ndarray, n_columns: int, weights: np.ndarray, cooccurrence: np.ndarray) -> None:
    """A band of rows goes through one column at a time, so that only that column's lines need be in cache."""
    for start in range(0, len(rows), BAND_ROWS):
        for j in range(n_columns):
            for i in range(start, min(start + BAND_ROWS, len(rows))):
                row, weight = rows[np.uint64(i)], weights[np.uint64(i)]
                line = cooccurrence[np.uint64(row[j])]
                for other in range(j, n_columns):
                    line[np.uint64(row[np.uint64(other)])] += weight
