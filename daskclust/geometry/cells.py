"""Cells: groups of rows reduced to a weight, a mean and a scatter, which pool exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.engine.records import join_records
from daskclust.engine.rounding import round_reproducibly


class Cells(NamedTuple):
    keys: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    scatter: np.ndarray
    """Shape (n_cells, n_columns), like the means: the weighted sum of squared deviations from them.

    It may instead have one column, for the sum over them all.
    """

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.keys)

    @property
    def is_by_column(self) -> bool:
        return self.scatter.shape == self.means.shape

    @property
    def variance(self) -> np.ndarray:
        """The mean squared distance of each cell's rows from its mean."""
        return self.scatter.sum(axis=1) / self.weights

    def take(self, index: np.ndarray) -> "Cells":
        return Cells(*(field[index] for field in self))

    def scaled(self, factor: float) -> "Cells":
        """With every row counted `factor` times."""
        return self._replace(weights=self.weights * factor, scatter=self.scatter * factor)

    def as_counts(self) -> "Cells":
        """Rescale weights that are shares rather than counts, for indexes that depend on the number of rows."""
        return self.scaled(max(self.count / self.weights.sum(), 1))

    def regroup(self, keys: np.ndarray) -> "Cells":
        """Pool the cells that are given the same key."""
        distinct, slots = distinct_slots(keys)
        joined = _pool(distinct, slots, self.weights, np.ascontiguousarray(self.means))
        between = joined.scatter if self.is_by_column else joined.scatter.sum(axis=1, keepdims=True)
        return joined._replace(scatter=between + group_sums(slots, len(distinct), np.ones(self.count), self.scatter))

    def whole(self) -> "Cells":
        """All the cells as one."""
        return self.regroup(np.zeros(self.count, int))

    def sse(self, centres: np.ndarray) -> float:
        """The exact squared error of the cells' rows, given a centre for each cell."""
        return float(self.scatter.sum() + self.weights @ ((self.means - centres) ** 2).sum(axis=1))

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """The cells of up to `n_rows` rows, drawn without replacement. The weights must count rows."""
        n_all = int(min(self.weights.sum().round(), 2**62))
        places = (rng.choice(n_all, min(n_rows, n_all), replace=False) + 0.5) / n_all
        return np.searchsorted(self.weights.cumsum() / self.weights.sum(), places).clip(max=self.count - 1)

    def rounded_reproducibly(self) -> "Cells":
        """The same cells whatever order their sums were taken in."""
        variance = self.variance[:, None]
        scatter = round_reproducibly(self.scatter, variance * self.weights[:, None])
        means = round_reproducibly(self.means, np.sqrt(variance))
        return Cells(self.keys, round_reproducibly(self.weights), means, scatter)


def pool(keys: np.ndarray, rows: np.ndarray, weights: np.ndarray, but: np.ndarray | None = None) -> Cells:
    """One cell for each distinct key, in the keys' order. The rows numbered in `but` are left out, with no copy."""
    if but is None or not len(but):
        return _pool(*distinct_slots(keys), weights, rows)
    keys, spare_key = keys.copy(), keys.max() + 1
    keys[but] = spare_key
    cells = pool(keys, rows, weights)
    return cells.take(cells.keys != spare_key)


def pooled(points: Block, keys: np.ndarray) -> tuple[Block, np.ndarray]:
    """The mean and the weight of each key's points, in the points' own precision; and those keys."""
    distinct, slots = np.unique_inverse(keys)
    weights = np.bincount(slots, points.weights)
    means = group_sums(slots, len(weights), points.weights / weights[slots], points.rows)
    return Block(means.astype(points.rows.dtype), weights), distinct


def as_cells(rows: np.ndarray, weights: np.ndarray | None = None) -> Cells:
    """One for each row."""
    return Cells(np.arange(len(rows)), np.ones(len(rows)) if weights is None else weights, rows, np.zeros(rows.shape))


def merge(parts: Sequence[Cells]) -> Cells:
    """The `combine` of reductions over cells."""
    cells = join_records(parts)
    return cells.regroup(cells.keys)


def neighbourhoods(points: np.ndarray, size: int) -> list[np.ndarray]:
    """Split points into compact groups of at most `size`, so that all-pairs work grows linearly."""
    groups, pending = [], [np.arange(len(points))]
    while pending:
        members = pending.pop()
        if len(members) <= size:
            groups.append(members)
        else:
            widest = points[members].var(axis=0).argmax()
            pending += np.array_split(members[np.argsort(points[members, widest], kind="stable")], 2)[::-1]
    return groups


def distinct_slots(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and each key's place among them. Small keys are counted, which is faster than a sort."""
    keys = keys.astype(np.int64, copy=False)
    if len(keys) and not 0 <= keys.min() <= keys.max() < 4 * len(keys) + 65536:
        return np.unique(keys, return_inverse=True)
    used = np.bincount(keys) > 0
    return np.flatnonzero(used), keys if used.all() else (np.cumsum(used) - 1)[keys]


@kernel
def group_sums(slots: np.ndarray, n_slots: int, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    sums = np.zeros((n_slots, points.shape[1]))
    for i in range(len(slots)):
        slot, weight = slots[i], weights[i]
        for j in range(points.shape[1]):
            sums[slot, j] += weight * points[i, j]
    return sums


def _pool(keys: np.ndarray, slots: np.ndarray, weights: np.ndarray, points: np.ndarray) -> Cells:
    total, anchor, sums, squares = _deviations(slots, len(keys), weights, points)
    shift = sums / total[:, None]
    return Cells(keys, total, anchor + shift, np.maximum(squares - sums * shift, 0))


@kernel
def _deviations(slots: np.ndarray, n_slots: int, weights: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, ...]:
    """Deviations are taken from each cell's first point, so they are small, and zero for equal points."""
    shape = n_slots, points.shape[1]
    total, anchor, sums, squares = np.zeros(n_slots), np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for i in range(len(slots)):
        slot, weight = np.uint64(slots[i]), weights[i]
        if total[slot] == 0:
            for j in range(points.shape[1]):
                anchor[slot, j] = points[i, j]
        total[slot] += weight
        for j in range(points.shape[1]):
            deviation = points[i, j] - anchor[slot, j]
            sums[slot, j] += weight * deviation
            squares[slot, j] += weight * deviation * deviation
    return total, anchor, sums, squares
