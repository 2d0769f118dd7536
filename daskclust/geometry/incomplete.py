"""Rows with gaps, which are NaN. They go by the numbers that they have."""

from collections.abc import Iterator

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.centre_index import NONE, CentreIndex, Shortlists
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.nearest import PRODUCT_CELLS, Nearest, assign_rows, squared_distances

MAX_LENDERS = 4096  # Rows that the donors' own gaps are filled from. All their distances are held at once.


def has_gaps(rows: np.ndarray) -> bool:
    return bool(np.isnan(rows.min(initial=0)))


def assign_with_gaps(rows: np.ndarray, centres: np.ndarray) -> Nearest:
    """`assign_rows` for any rows. One with a gap is said to be as near its second centre, so no pass skips it."""
    if not has_gaps(rows):
        return assign_rows(rows, centres)
    found = assign_rows(np.nan_to_num(rows), centres)
    for part, labels, dist_sq in _assign_incomplete(rows, centres):
        found.labels[part] = labels
        found.closest_dist_sq[part] = found.second_dist_sq[part] = dist_sq
    return found


def shortlists_with_gaps(rows: np.ndarray, index: CentreIndex, length: int = 1, slack: float = 0) -> Shortlists:
    """The index's shortlists for any rows. That of a row with a gap holds its nearest centre alone."""
    if not has_gaps(rows):
        return index.shortlists(rows, length, slack)
    found = index.shortlists(np.nan_to_num(rows), length, slack)
    for part, labels, dist_sq in _assign_incomplete(rows, index.centres):
        found.centres[part], found.dist_sq[part] = NONE, np.inf
        found.centres[part, 0], found.dist_sq[part, 0] = labels, dist_sq
    return found


def _assign_incomplete(rows: np.ndarray, centres: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The numbers of some rows with gaps, their nearest centres, and their squared distances."""
    incomplete, order = np.flatnonzero(np.isnan(rows).any(axis=1)), np.lexsort(centres.T[::-1])
    ordered = np.asfortranarray(centres[order], float)
    for part in np.array_split(incomplete, min(len(incomplete) * len(centres) // PRODUCT_CELLS + 1, len(incomplete))):
        distances = squared_distances(rows[part], ordered)
        yield part, order[distances.argmin(axis=1)], distances.min(axis=1)


def filled(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With each gap taking its own centre's value, where it adds no error (k-POD: Chi, Chi and Baraniuk)."""
    return np.where(np.isnan(rows), centres.astype(rows.dtype)[labels], rows) if has_gaps(rows) else rows


def filled_from_donors(block: Block, donors: np.ndarray) -> Block:
    """With each gap taking the nearest donor's value. The column's mean would put rows where no cluster is."""
    if not has_gaps(block.rows):
        return block
    rows, incomplete = block.rows.copy(), np.isnan(block.rows).any(axis=1)
    rows[incomplete] = filled(rows[incomplete], donors, assign_with_gaps(rows[incomplete], donors).labels)
    return Block(rows, block.weights)


def choose_donors(sample: Block, count: int, earlier: np.ndarray | None = None) -> np.ndarray:
    """The sample's fullest rows. Each gap of their own is filled from the most similar row that has the value.

    In an update, points of the `earlier` rows lend theirs too, since a batch may lack a column altogether.
    """
    if not has_gaps(sample.rows):
        return sample.rows[:count]
    n_gaps = np.isnan(sample.rows).sum(axis=1)
    donors = sample.rows[np.argsort(n_gaps, kind="stable")[:count]].astype(float)
    lenders = np.vstack([own[:MAX_LENDERS] for own in (sample.rows, earlier) if own is not None], dtype=float)
    incomplete = np.flatnonzero(np.isnan(donors).any(axis=1))
    distances = _mean_squared_differences(donors[incomplete], lenders)
    for column, own in enumerate(lenders.T):
        lacking, having = np.isnan(donors[incomplete, column]), np.flatnonzero(~np.isnan(own))
        if lacking.any() and len(having):
            donors[incomplete[lacking], column] = own[having[distances[lacking][:, having].argmin(axis=1)]]
    return np.nan_to_num(donors)


def _mean_squared_differences(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Over the columns that both have. One average difference is added, or sharing few would pass for being alike."""
    has_other = ~np.isnan(others)
    middle = divide_or_zero(np.nansum(others, axis=0), has_other.sum(axis=0))
    has_own, rows, others = 1.0 * ~np.isnan(rows), np.nan_to_num(rows - middle), np.nan_to_num(others - middle)
    sums = rows**2 @ has_other.T + has_own @ others.T**2 - 2 * rows @ others.T
    return (sums + 2 * (others**2).sum() / has_other.sum()) / np.maximum(has_own @ has_other.T, 0.5)
