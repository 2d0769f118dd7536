"""Rows with gaps, which are NaN. They go by the numbers that they have."""

from collections.abc import Iterator

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.jit import kernel
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.centre_index import NONE, CentreIndex, Shortlists
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.nearest import PRODUCT_CELLS, Nearest, assign_rows, squared_distances

MAX_LENDERS = 4096  # Rows that the donors' own gaps are filled from. All their distances are held at once.


def has_gaps(rows: np.ndarray) -> bool:
    return bool(np.isnan(rows.min(initial=0)))


def incomplete_rows(rows: np.ndarray) -> np.ndarray:
    """The numbers of the rows that have a gap."""
    return _incomplete_rows(np.ascontiguousarray(rows)) if has_gaps(rows) else np.empty(0, np.int64)


@kernel
def _incomplete_rows(rows: np.ndarray) -> np.ndarray:
    """NumPy is slow to reduce along short rows."""
    numbers, count = np.empty(len(rows), np.int64), 0
    for i in range(len(rows)):
        has_gap = False
        for j in range(rows.shape[1]):
            has_gap |= np.isnan(rows[i, j])
        numbers[count] = i
        count += has_gap
    return numbers[:count]


def assign_with_gaps(rows: np.ndarray, centres: np.ndarray) -> Nearest:
    """`assign_rows` for any rows. One with a gap is said to be as near its second centre, so no pass skips it."""
    found = assign_rows(rows, centres)
    incomplete = np.flatnonzero(~np.isfinite(found.closest_dist_sq))
    for part, labels, dist_sq in _assign_incomplete(rows, incomplete, centres):
        found.labels[part] = labels
        found.closest_dist_sq[part] = found.second_dist_sq[part] = dist_sq
    return found


def shortlists_with_gaps(rows: np.ndarray, index: CentreIndex, length: int = 1, slack: float = 0) -> Shortlists:
    """The index's shortlists for any rows. That of a row with a gap holds its nearest centre alone."""
    incomplete = incomplete_rows(rows)
    found = index.shortlists(_with_gaps_as(0, rows, incomplete), length, slack)
    for part, labels, dist_sq in _assign_incomplete(rows, incomplete, index.centres):
        found.centres[part], found.dist_sq[part] = NONE, np.inf
        found.centres[part, 0], found.dist_sq[part, 0] = labels, dist_sq
    return found


def _assign_incomplete(
    rows: np.ndarray, incomplete: np.ndarray, centres: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The numbers of some of the `incomplete` rows, their nearest centres, and their squared distances."""
    if not len(incomplete):
        return
    order = np.lexsort(centres.T[::-1])
    ordered = np.asfortranarray(centres[order], float)
    for part in np.array_split(incomplete, min(len(incomplete) * len(centres) // PRODUCT_CELLS + 1, len(incomplete))):
        distances = squared_distances(rows[part], ordered)
        yield part, order[distances.argmin(axis=1)], distances.min(axis=1)


def filled(rows: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With each gap taking its own centre's value, where it adds no error (k-POD: Chi, Chi and Baraniuk)."""
    incomplete = incomplete_rows(rows)
    return _with_gaps_as(centres[labels[incomplete]], rows, incomplete)


def pool_with_gaps(keys: np.ndarray, block: Block, centres: np.ndarray, found: Nearest) -> Cells:
    """Pool the `filled` rows, given what `assign_with_gaps` found. Only those that may have a gap are copied."""
    doubtful = np.flatnonzero(found.closest_dist_sq == found.second_dist_sq)
    if not len(doubtful):
        return pool(keys, *block)
    rows, weights = block.take(doubtful)
    mended = pool(keys[doubtful], filled(rows, centres, found.labels[doubtful]), weights)
    return merge([pool(keys, *block, but=doubtful), mended])


def filled_from_donors(block: Block, donors: np.ndarray) -> Block:
    """With each gap taking the nearest donor's value. The column's mean would put rows where no cluster is."""
    incomplete = incomplete_rows(block.rows)
    if not len(incomplete):
        return block
    labels = assign_with_gaps(block.rows[incomplete], donors).labels
    return Block(_with_gaps_as(donors[labels], block.rows, incomplete), block.weights)


def _with_gaps_as(values: np.ndarray | float, rows: np.ndarray, incomplete: np.ndarray) -> np.ndarray:
    """`values` is one number, or a row for each of the `incomplete` rows."""
    if not len(incomplete):
        return rows
    whole, own = rows.copy(), rows[incomplete]
    whole[incomplete] = np.where(np.isnan(own), values, own)
    return whole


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
