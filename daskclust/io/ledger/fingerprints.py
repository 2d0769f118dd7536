"""A few numbers that find a file's rows again, after they are written into other files.

The rows' hashes are the digits of one number, as in Rabin and Karp's string search. Any run of rows in later files
can be compared with it in one subtraction. A few of the hashes are kept too, to notice rows that lost their order.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.engine.records import rows_by_group
from daskclust.io.arrow_types import is_list, storage_of
from daskclust.io.ledger.hashing import value_hashes
from daskclust.io.parquet.source import Chunk, ParquetSource

BASE = 0x9E3779B97F4A7C15  # Any large odd number would do, but models depend on this one.
WORD = 2**64
N_WITNESSES = 8
# Two columns of floats tell rows apart, and reading more would slow every fit. Categories say less, and cost less.
MAX_FLOAT_COLUMNS, MAX_COLUMNS = 2, 8
LIST_SLOTS = 2
MIN_RUN = 8  # Where rows repeat, a shorter run could match by chance.
HEAD_ROWS = 64  # Enough to rule out nearly every false start, even in a column of two values.
MAX_CANDIDATES = 1 << 22  # 100 MB of them. Only long stretches of equal rows give so many.
MIN_DISTINCT_SHARE = 0.99  # Below this, to hold a row with the same values is no sign of holding the same row.

# A row at which an earlier file may start, and what the running sum must be at its end if it does.
CANDIDATE = np.dtype([("file", np.int64), ("start", np.int64), ("end_sum", np.uint64)])


class Fingerprint(NamedTuple):
    n_rows: int
    first: int
    """The first row's hash."""
    total: int
    """The sum of each row's hash times `BASE` to the power of its place."""
    head: int
    """The same over the first `HEAD_ROWS`."""
    witnesses: tuple[int, ...]
    """The smallest hashes, repeated if there are too few: a sample of the rows."""


class Search(NamedTuple):
    """What a source's rows, as one sequence, hold of earlier files. Those go by their places in the list sought."""

    runs: dict[int, int]
    """The row at which each earlier file starts, if it is there whole and in order."""
    witness_rows: np.ndarray
    """Earlier files by witnesses: a row that has that hash, or -1."""
    is_distinctive: bool


def columns_to_fingerprint(schema: pa.Schema, features: Sequence[str]) -> list[str]:
    chosen, n_floats = [], 0
    for name in features[:MAX_COLUMNS]:
        kind = schema.field(name).type
        chosen.append(name)
        n_floats += LIST_SLOTS if is_list(kind) else int(pa.types.is_floating(kind))
        if n_floats >= MAX_FLOAT_COLUMNS:
            break
    return chosen


def fingerprint_files(source: ParquetSource, columns: list[str]) -> dict[str, Fingerprint]:
    """By path, for the files that have rows."""
    chunks = source.with_origins(source.read_values, columns)
    found = chunks.map(_fingerprint_chunk).reduce(_merge, "Fingerprinting files")
    return {path: own._replace(witnesses=(own.witnesses * N_WITNESSES)[:N_WITNESSES]) for path, own in found.items()}


def search_rows(source: ParquetSource, columns: list[str], earlier: Sequence[Fingerprint]) -> Search:
    """One task streams all the rows, since an earlier file's may now lie across several files."""
    return source.read_in_order(columns).map(_hashes).collect(partial(_search, earlier), "Looking for learnt rows")[0]


def _hashes(table: pa.Table) -> np.ndarray:
    columns = [
        pc.list_slice(storage_of(own), 0, LIST_SLOTS, return_fixed_size_list=False) if is_list(own.type) else own
        for own in table.columns
    ]
    return value_hashes(pa.table(columns, table.column_names))


def _powers(first: int, count: int) -> np.ndarray:
    factors = np.full(count, BASE, np.uint64)
    factors[0] = pow(BASE, first, WORD)
    return np.cumprod(factors, out=factors)


def _fingerprint_chunk(chunk: Chunk) -> dict[str, Fingerprint]:
    """The part that a chunk has in the fingerprint of each of its files."""
    parts = {}
    by_file = np.split(_hashes(chunk.table), np.cumsum([origin.n_rows for origin in chunk.origins])[:-1])
    for origin, own in zip(chunk.origins, by_file, strict=True):
        terms = own * _powers(origin.first_row, len(own))
        head = int(terms[: max(HEAD_ROWS - origin.first_row, 0)].sum())
        smallest = np.sort(np.partition(own, min(N_WITNESSES, len(own)) - 1)[:N_WITNESSES])
        parts[origin.path] = Fingerprint(len(own), int(own[0]), int(terms.sum()), head, tuple(smallest.tolist()))
    return parts


def _merge(chunks: list[dict[str, Fingerprint]]) -> dict[str, Fingerprint]:
    merged: dict[str, Fingerprint] = {}
    for parts in chunks:
        for file, part in parts.items():
            if known := merged.get(file):
                total, head = (known.total + part.total) % WORD, (known.head + part.head) % WORD
                witnesses = tuple(sorted(known.witnesses + part.witnesses)[:N_WITNESSES])
                part = Fingerprint(known.n_rows + part.n_rows, known.first, total, head, witnesses)
            merged[file] = part
    return merged


def _search(earlier: Sequence[Fingerprint], chunks: Iterable[np.ndarray]) -> Search:
    """Between chunks it keeps only the candidates: those whose end is still to come, and those that proved right."""
    lengths = np.array([own.n_rows for own in earlier])
    firsts = np.array([own.first for own in earlier], np.uint64)
    witnesses = np.array([own.witnesses for own in earlier], np.uint64)
    candidates, witness_rows = np.empty(0, CANDIDATE), np.full(witnesses.shape, -1)
    sums, n_rows, n_distinct = np.zeros(1, np.uint64), 0, 0
    for hashes in chunks:
        powers = _powers(n_rows, len(hashes))
        sums = np.cumsum(np.concatenate([sums[-1:], hashes * powers]))  # Of all the rows before each.
        order = np.argsort(hashes, kind="stable")
        ordered = hashes[order]
        n_distinct += 1 + int(np.count_nonzero(np.diff(ordered)))
        places = np.searchsorted(ordered, witnesses).clip(max=len(ordered) - 1)
        witness_rows = np.where(ordered[places] == witnesses, n_rows + order[places], witness_rows)

        lows, highs = np.searchsorted(ordered, firsts), np.searchsorted(ordered, firsts, side="right")
        room = MAX_CANDIDATES // len(earlier) + HEAD_ROWS - np.bincount(candidates["file"], minlength=len(earlier))
        found = [candidates]
        for file in np.flatnonzero(lows < highs).tolist():
            starts = _with_head(earlier[file], order[lows[file] : highs[file]], sums, powers)[: room[file]]
            end_sums = sums[starts] + np.uint64(earlier[file].total) * powers[starts]
            found.append(np.rec.fromarrays([np.full(len(starts), file), n_rows + starts, end_sums], CANDIDATE))
        candidates = np.concatenate(found)
        ends = candidates["start"] + lengths[candidates["file"]] - n_rows
        is_due = (ends > 0) & (ends <= len(hashes))
        candidates = candidates[~is_due | (sums.take(ends, mode="clip") == candidates["end_sum"])]
        n_rows += len(hashes)

    is_distinctive = n_distinct >= MIN_DISTINCT_SHARE * n_rows
    own_lengths = lengths[candidates["file"]]
    is_run = (candidates["start"] + own_lengths <= n_rows) & (is_distinctive | (own_lengths >= MIN_RUN))
    return Search(_disjoint_runs(candidates[is_run], lengths), witness_rows, is_distinctive)


def _with_head(wanted: Fingerprint, starts: np.ndarray, sums: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """The starts in a chunk that the file's first rows follow, or that are too near its end to tell."""
    ends = starts + min(wanted.n_rows, HEAD_ROWS)
    is_alike = sums.take(ends, mode="clip") - sums[starts] == np.uint64(wanted.head) * powers[starts]
    return starts[is_alike | (ends >= len(sums))]


def _disjoint_runs(matches: np.ndarray, lengths: np.ndarray) -> dict[int, int]:
    """No row is taken for two files' own. The files that fit in the fewest places choose first."""
    counts = np.bincount(matches["file"], minlength=len(lengths))
    by_file = rows_by_group(matches["file"], len(lengths))
    runs: dict[int, int] = {}
    bounds = np.empty(0, np.int64)  # The start and the end of each run that is taken, in order.
    for file in np.argsort(counts, kind="stable").tolist():
        starts = matches["start"][by_file[file]]
        places = np.searchsorted(bounds, starts, side="right")
        is_free = (places % 2 == 0) & (places == np.searchsorted(bounds, starts + lengths[file]))
        if is_free.any():
            runs[file] = start = int(starts[is_free][0])
            bounds = np.insert(bounds, places[is_free][0], [start, start + lengths[file]])
    return runs
