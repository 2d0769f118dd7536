"""Columns that are near copies of each other share one vote."""

from collections.abc import Sequence

import numpy as np

NEAR_COPY = 0.99  # A correlation. Two measures of one thing pass it, and most that only go together do not.
SAME_CATEGORY = 0.9  # Normalised mutual information: one category under two spellings, but for a few rows.
MIN_ROWS = 30  # Among fewer distinct rows, unrelated columns can agree by chance.


def near_copies(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether each pair of columns is correlated that closely, as they are or by rank, over the rows that have both.

    Ranks see past a few wrong values and a change of scale, but make much of small differences in a crowded range.
    """
    is_present = np.isfinite(rows)
    forms = (np.column_stack([centre(column) for column in rows.T]) for centre in (_centred, _centred_ranks))
    return np.any([_are_correlated(centred, is_present, weights) for centred in forms], axis=0)


def _are_correlated(centred: np.ndarray, is_present: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = is_present * (weights / weights.max())[:, None]
    counts, sums, squares = (own.T @ weighted for own in (is_present, centred, centred**2))
    covariances = counts * (centred.T @ (centred * weighted)) - sums * sums.T
    variances = counts * squares - sums**2
    is_close = covariances**2 > NEAR_COPY**2 * variances * variances.T
    have_met = is_present.T.astype(float) @ is_present >= MIN_ROWS
    return is_close & have_met & (variances > 0) & (variances.T > 0)


def _centred(column: np.ndarray) -> np.ndarray:
    """From -1 to 1, and 0 where there is no value."""
    present = column[np.isfinite(column)]
    if not len(present):
        return np.zeros(len(column))
    return np.where(np.isfinite(column), (column - present.mean()) / (np.ptp(present) or 1), 0)


def _centred_ranks(column: np.ndarray) -> np.ndarray:
    present = np.sort(column[np.isfinite(column)])
    ranks = np.searchsorted(present, column, "left") + np.searchsorted(present, column, "right")
    return _centred(np.where(np.isfinite(column), ranks, np.nan))


def copy_groups(names: Sequence[str], are_copies: np.ndarray) -> list[list[str]]:
    """Each is a column and those of its copies that are in no group yet. So a long chain of columns is not one."""
    groups, is_free = [], np.ones(len(names), bool)
    are_copies = are_copies | np.eye(len(names), dtype=bool)
    for leader in np.lexsort((np.array(names), -are_copies.sum(axis=1))):
        members = np.flatnonzero(are_copies[leader] & is_free).tolist()
        if is_free[leader] and len(members) > 1:
            is_free[members] = False
            groups.append([names[member] for member in members])
    return groups


def vote_of(name: str, groups: list[list[str]]) -> float:
    return next((1 / len(group) for group in groups if name in group), 1.0)
