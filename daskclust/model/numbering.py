"""Giving clusters their numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.model.predictor import Encoder, Placement, Placer


def by_falling_size(sizes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The order of the clusters, largest first. Equal sizes go by position, never by input order."""
    return np.lexsort((*positions.T[::-1], -sizes))


def inherit_numbers(shared: np.ndarray) -> np.ndarray:
    """Each new cluster's number, so that most of the weight keeps the number it had.

    ``shared[old, new]`` is the weight that two clusters share. A new cluster that shares none with
    the old one left for it gets a fresh number.
    """
    from scipy.optimize import linear_sum_assignment

    old, new = linear_sum_assignment(shared, maximize=True)
    numbers = np.full(shared.shape[1], -1)
    numbers[new] = np.where(shared[old, new] > 0, old, -1)
    numbers[numbers < 0] = len(shared) + np.arange((numbers < 0).sum())
    return numbers


def renumbered(labels: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Replace each of the sorted `old` numbers with its `new` one. Negative labels stay."""
    table = np.concatenate([[-2, -1], new]).astype(np.int32)
    return table[np.searchsorted(np.concatenate([[-2, -1], old]), labels)]


def count_shared(old: Placer, old_ids: np.ndarray, new: Placer, new_ids: np.ndarray, table: pa.Table) -> Any:
    """The rows in each pair of clusters, as a sparse matrix."""
    from scipy.sparse import csr_array

    before, after = old.place(table).labels, new.place(table).labels
    both = (before >= 0) & (after >= 0)
    pairs = np.searchsorted(old_ids, before[both]), np.searchsorted(new_ids, after[both])
    return csr_array((np.ones(both.sum()), pairs), (len(old_ids), len(new_ids)))


@dataclass(frozen=True)
class Renumbered:
    """A placer whose clusters go by `ids`, which have gaps."""

    placer: Placer
    ids: np.ndarray

    @property
    def encoder(self) -> Encoder:
        return self.placer.encoder

    def place(self, table: pa.Table) -> Placement:
        labels, distances = self.placer.place(table)
        return Placement(renumbered(labels, np.arange(len(self.ids)), self.ids), distances)
