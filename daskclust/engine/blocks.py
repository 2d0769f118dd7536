"""Blocks of weighted rows, and the hashes that recognise and sample them."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.engine.records import join_records

HASH_TILE = 32  # Rows hashed side by side, since each word of one row must wait for the last.
LONG_ROW = 100  # From this many numbers, a row is first condensed to one word, which is several times faster.


class Block(NamedTuple):
    """Rows of features, and how much each counts."""

    rows: np.ndarray
    weights: np.ndarray

    def take(self, index: np.ndarray) -> "Block":
        index = np.flatnonzero(index) if index.dtype == bool else index
        return Block(self.rows.take(index, axis=0), self.weights[index])

    def counted(self) -> "Block":
        """Without the rows of weight zero."""
        return self if self.weights.all() else self.take(self.weights > 0)


def rows_and_weight(block: Block) -> np.ndarray:
    """Their number and their sum, as one value to add up."""
    return np.array([len(block.rows), block.weights.sum()])


def row_hashes(rows: np.ndarray) -> np.ndarray:
    """A 64-bit hash of the bits of each row of a matrix. The two zeros of a float hash alike."""
    is_float = rows.dtype.kind == "f"
    words = np.ascontiguousarray(rows).view(f"u{rows.itemsize}")
    words.flags.writeable = False  # Some rows are, and numba would compile again for the others.
    minus_zero = np.uint64(1 << 8 * rows.itemsize - 1 if is_float else 0)
    if is_float and rows.shape[1] >= LONG_ROW:
        return row_hashes(_condense(words, minus_zero, position_hashes(0, 2 * rows.shape[1]).reshape(2, -1))[:, None])
    return _hash_words(words, minus_zero)


def position_hashes(start: int, count: int) -> np.ndarray:
    """A hash of each row's number in the whole dataset."""
    return row_hashes(np.arange(start, start + count, dtype=np.uint64)[:, None])


def smallest(hashes: np.ndarray, size: int) -> np.ndarray:
    """Where the `size` smallest distinct hashes are, with all their repeats."""
    if len(hashes) > 4 * size:  # Hashes are uniform, so a threshold that passes about twice `size` spares a full sort.
        low = np.flatnonzero(hashes < np.uint64((2 * size << 64) // len(hashes)))
        distinct = distinct_sorted(hashes[low])
        if len(distinct) >= size:
            return low[hashes[low] <= distinct[size - 1]]
    return np.flatnonzero(hashes <= distinct_sorted(hashes)[:size].max(initial=0))


class HashIndex:
    """An open-addressed table of distinct hashes. A look-up is ten times as fast as bisecting sorted ones."""

    def __init__(self, known: np.ndarray) -> None:
        self.known = np.require(known, requirements=["C", "W"])
        self.table = np.full(1 << (2 * len(known)).bit_length(), -1, np.int32 if len(known) < 2**31 else np.int64)
        _fill_table(self.table, self.known)

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each one's place among the known ones, or -1."""
        return _find_hashes(self.table, self.known, hashes)


def distinct_sorted(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)  # np.unique builds a hash table first, which is many times slower.
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def distinct_rows(block: Block, size: int, share: float = 1) -> Block:
    """The `size` distinct rows of smallest hash, among those in the lowest `share` of all possible hashes."""
    hashes = row_hashes(block.rows)
    chosen = np.flatnonzero(hashes < np.uint64(share * 2**64)) if share < 1 else np.arange(len(hashes))
    if len(chosen) > 4 * size:
        chosen = chosen[smallest(hashes[chosen], size)]
    return _without_copies(block, hashes, chosen[np.argsort(hashes[chosen])], size)


def merge_samples(size: int, samples: list[Block]) -> Block:
    """The `combine` of reductions over `distinct_rows`."""
    joined = join_records(samples)
    hashes = row_hashes(joined.rows)
    # Each sample is in order already. Only the stable sort gains by that, and it is otherwise the slower.
    return _without_copies(joined, hashes, np.argsort(hashes, kind="stable"), size)


def _without_copies(block: Block, hashes: np.ndarray, by_hash: np.ndarray, size: int) -> Block:
    ordered, is_first = hashes[by_hash], np.ones(len(by_hash), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    weights = np.bincount(is_first.cumsum(), block.weights[by_hash])[1 : size + 1].astype(float)
    return Block(block.rows.take(by_hash.compress(is_first)[:size], axis=0), weights)


@inlined
def _mix(state: np.uint64) -> np.uint64:
    """One step of SplitMix64."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _hash_words(words: np.ndarray, minus_zero: np.uint64) -> np.ndarray:
    hashes = np.zeros(len(words), np.uint64)
    for start in range(0, len(words), HASH_TILE):
        tile, states = words[start : start + HASH_TILE], hashes[start : start + HASH_TILE]
        for j in range(words.shape[1]):
            for i in range(len(tile)):
                word = np.uint64(tile[i, j])
                states[i] = _mix(states[i] ^ (np.uint64(0) if word == minus_zero else word))
    return hashes


@kernel
def _condense(words: np.ndarray, minus_zero: np.uint64, factors: np.ndarray) -> np.ndarray:
    """Carter and Wegman's multilinear hash: each half of each word, times a random factor of its own."""
    sums, for_low, for_high = np.empty(len(words), np.uint64), factors[0], factors[1]
    for i in range(len(words)):
        row, total = words[i], np.uint64(0)
        for j in range(len(row)):
            word = np.uint64(0) if np.uint64(row[j]) == minus_zero else np.uint64(row[j])
            total += (word & np.uint64(0xFFFFFFFF)) * for_low[j] + (word >> np.uint64(32)) * for_high[j]
        sums[i] = total
    return sums


@kernel
def _fill_table(table: np.ndarray, known: np.ndarray) -> None:
    mask = np.uint64(len(table) - 1)
    for place in range(len(known)):
        slot = known[place] & mask
        while table[slot] >= 0:
            slot = (slot + np.uint64(1)) & mask
        table[slot] = place


@kernel
def _find_hashes(table: np.ndarray, known: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    mask, places = np.uint64(len(table) - 1), np.empty(len(hashes), table.dtype)
    for i in range(len(hashes)):  # In a loop without branches, many of these cache misses overlap.
        places[i] = table[hashes[i] & mask]
    for i in range(len(hashes)):
        slot = hashes[i] & mask
        while places[i] >= 0 and known[places[i]] != hashes[i]:
            slot = (slot + np.uint64(1)) & mask
            places[i] = table[slot]
    return places
