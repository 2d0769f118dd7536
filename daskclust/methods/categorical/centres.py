"""Clusters as totals, the cost of each value to each cluster, and the kernel that assigns rows."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.geometry.division import divide_or_zero
from daskclust.methods.categorical.coupling import embed

TILE = 512  # Clusters that rows are compared with at a time, so that their part of the table stays in cache.


class Totals(NamedTuple):
    """What each cluster holds. Totals of separate rows add up."""

    sizes: np.ndarray
    frequencies: np.ndarray  # Shape (k, n_values).
    moments: np.ndarray
    """Shape (k, n_numbers, 3): the weight of the rows that have each number, their sum and their sum of squares."""

    def take(self, index: np.ndarray) -> "Totals":
        return Totals(*(field[index] for field in self))

    def times(self, factor: float | np.ndarray) -> "Totals":
        """With one factor for all clusters, or one for each."""
        return Totals(*((field.T * factor).T for field in self))

    def same_as(self, other: "Totals") -> bool:
        return all(map(np.array_equal, self, other))


def add_totals(parts: list[Totals]) -> Totals:
    return Totals(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))


class Centres(NamedTuple):
    """A row costs a cluster its values' entries in `table`, plus its squared distance to `means`."""

    table: np.ndarray
    """Shape (n_values + 1, k), with a last row of zeros for an absent value."""
    means: np.ndarray  # Shape (n_numbers, k).
    offsets: np.ndarray
    """Zero, except while a start is sought."""

    def take(self, index: np.ndarray) -> "Centres":
        return Centres(*(field.take(index, axis=-1) for field in self))

    def cost(self, totals: Totals) -> float:
        return float(self.cluster_costs(totals).sum())

    def cluster_costs(self, totals: Totals) -> np.ndarray:
        weight, sums, squares = totals.moments.transpose(2, 1, 0)
        numeric = np.maximum((squares - 2 * self.means * sums + weight * self.means**2).sum(axis=0), 0)
        return (totals.frequencies.T * self.table[:-1]).sum(axis=0) + numeric + totals.sizes * self.offsets

    def tie_order(self) -> np.ndarray:
        """Ties go by the centres themselves, not their numbers."""
        fingerprints = np.sqrt(np.arange(1, len(self.table) + 1)) @ self.table + self.means.sum(axis=0)
        return np.argsort(fingerprints, kind="stable")

    def assign(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cheapest cluster and its cost."""
        order = self.tie_order()
        ordered = self.take(order)
        labels, costs = ordered._cheapest_in_tile(rows, 0)
        for start in range(TILE, len(order), TILE):
            others, other_costs = ordered._cheapest_in_tile(rows, start)
            labels, costs = np.where(other_costs < costs, start + others, labels), np.minimum(other_costs, costs)
        return order[labels], costs

    def _cheapest_in_tile(self, rows: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray]:
        tile = Centres(*(np.ascontiguousarray(field[..., start : start + TILE]) for field in self))
        return _cheapest_clusters(rows, tile, np.empty((1, len(tile.offsets))))

    def costs(self, rows: np.ndarray) -> np.ndarray:
        costs = np.empty((len(rows), self.table.shape[1]))
        _cheapest_clusters(rows, Centres(*map(np.ascontiguousarray, self)), costs)
        return costs

    def totals(self, block: Block) -> Totals:
        return tally(block, self.assign(block.rows)[0], self.table.shape[1], len(self.table) - 1, len(self.means))


@dataclass(frozen=True)
class CostModel:
    """Everything that turns totals into centres."""

    distances: list[np.ndarray]
    """Between each column's values, with the column's weight applied."""
    counts: np.ndarray
    n_numbers: int
    by_mode: bool = False
    size_prior: float = 0
    """What it costs a row to join a cluster that is smaller by a factor of e."""

    @cached_property
    def value_points(self) -> list[np.ndarray]:
        """Each column's values as points with those squared distances."""
        return list(map(embed, self.distances))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array(list(map(len, self.distances)), int)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.block_diag([np.zeros((0, 0)), *self.distances]))

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Replace each entry with the sum over its column's values."""
        return np.repeat(np.add.reduceat(values, self.sizes.cumsum() - self.sizes, axis=-1), self.sizes, axis=-1)

    def shares(self, frequencies: np.ndarray) -> np.ndarray:
        """Each column's distribution. A cluster with no value in a column takes the overall one."""
        overall = np.where(self.by_column(self.counts) > 0, self.counts, 1)  # Uniform, if no row has the column.
        frequencies = np.where(self.by_column(frequencies) > 0, frequencies, overall)
        return frequencies / self.by_column(frequencies)

    def modes(self, frequencies: np.ndarray) -> np.ndarray:
        shares, spans = self.shares(frequencies), pairwise([0, *self.sizes.cumsum()])
        modes = [start + shares[:, start:stop].argmax(axis=1) for start, stop in spans]
        return np.array(modes, int).reshape(len(modes), len(shares)).T

    def centres(self, totals: Totals) -> Centres:
        shares = self.shares(totals.frequencies)
        if self.by_mode:
            shares = np.zeros_like(shares)
            np.put_along_axis(shares, self.modes(totals.frequencies), 1, axis=1)
        expected = (self.matrix @ shares.T).T
        table = np.maximum(expected - self.by_column(expected * shares) / 2, 0)
        offsets = -self.size_prior * np.log(np.maximum(totals.sizes / totals.sizes.mean(), 1e-12))
        return Centres(np.vstack([table.T, np.zeros(len(table))]), means_of(totals).T, offsets)

    def tally(self, block: Block, labels: np.ndarray, k: int) -> Totals:
        return tally(block, labels, k, len(self.counts), self.n_numbers)


def means_of(totals: Totals) -> np.ndarray:
    """A cluster with no value of a number takes the overall mean."""
    weights, sums, _ = np.where(totals.moments[..., :1] > 0, totals.moments, totals.moments.sum(axis=0)).T
    return divide_or_zero(sums.T, weights.T)


def tally(block: Block, labels: np.ndarray, k: int, n_values: int, n_numbers: int) -> Totals:
    frequencies, moments = np.zeros((k, n_values + 1)), np.zeros((k, n_numbers, 3))
    _add_rows(block, labels, frequencies, moments)
    return Totals(np.bincount(labels, block.weights, k).astype(float), frequencies[:, :-1], moments)


@kernel
def _cheapest_clusters(rows: np.ndarray, centres: Centres, all_costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label and cost. `all_costs` is filled in: it has shape (n_rows, k), or (1, k) if it is not wanted."""
    table, means, offsets = centres
    labels, costs = np.empty(len(rows), np.int64), np.empty(len(rows))
    n_codes, k = rows.shape[1] - len(means), table.shape[1]
    for i in range(len(rows)):
        sums = all_costs[min(i, len(all_costs) - 1)]
        for c in range(k):
            sums[c] = offsets[c]
        for j in range(0, n_codes - 3, 4):  # Four columns at a time, which spares most loads and stores of the sums.
            first, second = table[np.uint64(rows[i, j])], table[np.uint64(rows[i, j + 1])]
            third, fourth = table[np.uint64(rows[i, j + 2])], table[np.uint64(rows[i, j + 3])]
            for c in range(k):
                sums[c] = sums[c] + first[c] + second[c] + third[c] + fourth[c]
        for j in range(n_codes - n_codes % 4, n_codes):
            entry = table[np.uint64(rows[i, j])]
            for c in range(k):
                sums[c] += entry[c]
        for j in range(len(means)):
            value, mean = rows[i, n_codes + j], means[j]
            if not np.isnan(value):
                for c in range(k):
                    sums[c] += (value - mean[c]) * (value - mean[c])
        label, best = 0, sums[0]
        for c in range(1, k):
            label, best = c if sums[c] < best else label, min(best, sums[c])
        labels[i], costs[i] = label, best
    return labels, costs


@kernel
def _add_rows(block: Block, labels: np.ndarray, frequencies: np.ndarray, moments: np.ndarray) -> None:
    rows, weights = block
    n_codes = rows.shape[1] - moments.shape[1]
    for i in range(len(rows)):
        label, weight = np.uint64(labels[i]), weights[i]
        for j in range(n_codes):
            frequencies[label, np.uint64(rows[i, j])] += weight
        for j in range(moments.shape[1]):
            value = rows[i, n_codes + j]
            if not np.isnan(value):
                moments[label, j, 0] += weight
                moments[label, j, 1] += weight * value
                moments[label, j, 2] += weight * value * value
