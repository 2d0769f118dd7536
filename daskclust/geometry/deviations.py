"""Rows summed about their centres. Unlike cells these simply add up, which suits many wide clusters."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.jit import summing_kernel
from daskclust.engine.rounding import round_reproducibly
from daskclust.geometry.cells import Cells


class Deviations(NamedTuple):
    """By key. There may be more keys than centres: the centre of a key is that of its remainder."""

    weights: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    """Over all columns together."""
    n_rows: int

    @classmethod
    def zeros(cls, n_keys: int, width: int) -> "Deviations":
        return cls(np.zeros(n_keys), np.zeros((n_keys, width)), np.zeros(n_keys), 0)

    @staticmethod
    def merge(parts: list["Deviations"]) -> "Deviations":
        return Deviations(*(sum(others, first) for first, *others in zip(*parts, strict=True)))

    def added(self, keys: np.ndarray, block: Block, centres: np.ndarray) -> "Deviations":
        """The arrays change in place. A gap in a row takes its centre's value."""
        _add(keys, block.rows, block.weights, centres, self)
        return self._replace(n_rows=self.n_rows + len(keys))

    def as_cells(self, centres: np.ndarray) -> Cells:
        """Those that have rows, rounded reproducibly. Their scatter has one column."""
        keys = np.flatnonzero(self.weights)
        weights, squares = round_reproducibly(self.weights[keys]), round_reproducibly(self.squares[keys])
        shifts = round_reproducibly(self.sums[keys] / weights[:, None], np.sqrt(squares / weights)[:, None])
        scatter = np.maximum(squares - weights * np.einsum("ij,ij->i", shifts, shifts), 0)
        return Cells(keys, weights, centres[keys % len(centres)] + shifts, scatter[:, None])


@summing_kernel
def _add(keys: np.ndarray, rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, found: Deviations) -> None:
    for i in range(len(rows)):
        key, weight, squared = keys[i], weights[i], 0.0
        row, centre, sums = rows[i], centres[key % len(centres)], found.sums[key]
        for j in range(len(row)):
            deviation = 0.0 if np.isnan(row[j]) else row[j] - centre[j]
            sums[j] += weight * deviation
            squared += deviation * deviation
        found.weights[key] += weight
        found.squares[key] += weight * squared
