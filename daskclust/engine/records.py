"""Named tuples of arrays, and groups of rows."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

Record = TypeVar("Record", bound=tuple)


def join_records(parts: Iterable[Record]) -> Record:
    """Field by field, end to end."""
    parts = list(parts)
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def rows_by_group(groups: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """The numbers of each group's rows. A negative number, such as that of noise, is in none."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(n_groups)))[1:]


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """Each row's place in its group. The groups must be sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def unsorted(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Back in their places, after they were found for rows taken in this order."""
    placed = np.empty_like(values)
    placed[order] = values
    return placed
