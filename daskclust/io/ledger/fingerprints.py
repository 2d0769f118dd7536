"""A few numbers that find a file's rows again, after they are written into another file.

The rows' hashes are the digits of one number, as in Rabin and Karp's string search. Any run of rows in a later file
can be compared with it in one subtraction. A few of the hashes are kept too, to notice rows that lost their order.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.engine.blocks import distinct_sorted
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
MIN_DISTINCT_SHARE = 0.99  # Below this, to hold a row with the same values is no sign of holding the same row.


class Fingerprint(NamedTuple):
    n_rows: int
    first: int
    """The first row's hash."""
    total: int
    """The sum of each row's hash times `BASE` to the power of its place."""
    witnesses: tuple[int, ...]
    """The smallest hashes, repeated if there are too few: a sample of the rows."""


class Search(NamedTuple):
    """What one file holds of earlier ones, which go by their positions in the list that was sought."""

    runs: dict[int, int]
    """The row at which each earlier file starts, if it is there whole and in order."""
    has_witnesses: np.ndarray
    """Earlier files by witnesses."""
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


def search_files(source: ParquetSource, columns: list[str], earlier: Sequence[Fingerprint]) -> list[Search]:
    """One for each of the source's files. A task holds the hashes of one whole file."""
    return source.read_by_file(columns).map(_hashes).collect(partial(_search, earlier), "Looking for learnt rows")


def _hashes(table: pa.Table) -> np.ndarray:
    columns = [
        pc.list_slice(storage_of(own), 0, LIST_SLOTS, return_fixed_size_list=False) if is_list(own.type) else own
        for own in table.columns
    ]
    return value_hashes(pa.table(columns, table.column_names))


def _powers(count: int) -> np.ndarray:
    factors = np.full(count, BASE, np.uint64)
    factors[0] = 1
    return np.cumprod(factors, out=factors)


def _fingerprint_chunk(chunk: Chunk) -> dict[str, Fingerprint]:
    """The part that a chunk has in the fingerprint of each of its files."""
    powers, parts = _powers(len(chunk.table)), {}
    by_file = np.split(_hashes(chunk.table), np.cumsum([origin.n_rows for origin in chunk.origins])[:-1])
    for origin, own in zip(chunk.origins, by_file, strict=True):
        total = int(own @ powers[: len(own)]) * pow(BASE, origin.first_row, WORD) % WORD
        smallest = np.sort(np.partition(own, min(N_WITNESSES, len(own)) - 1)[:N_WITNESSES])
        parts[origin.path] = Fingerprint(len(own), int(own[0]), total, tuple(smallest.tolist()))
    return parts


def _merge(chunks: list[dict[str, Fingerprint]]) -> dict[str, Fingerprint]:
    merged: dict[str, Fingerprint] = {}
    for parts in chunks:
        for file, part in parts.items():
            if known := merged.get(file):
                witnesses = tuple(sorted(known.witnesses + part.witnesses)[:N_WITNESSES])
                part = Fingerprint(
                    known.n_rows + part.n_rows, known.first, (known.total + part.total) % WORD, witnesses
                )
            merged[file] = part
    return merged


def _search(earlier: Sequence[Fingerprint], chunks: Iterable[np.ndarray]) -> Search:
    hashes = np.concatenate(list(chunks))
    powers = _powers(len(hashes))
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes * powers)])
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    is_distinctive = len(distinct_sorted(ordered)) >= MIN_DISTINCT_SHARE * len(hashes)
    runs, is_taken = {}, np.zeros(len(hashes), bool)
    for number, wanted in enumerate(earlier):
        if wanted.n_rows < MIN_RUN and not is_distinctive:
            continue
        first = np.uint64(wanted.first)
        starts = order[np.searchsorted(ordered, first) : np.searchsorted(ordered, first, side="right")]
        starts = starts[starts + wanted.n_rows <= len(hashes)]
        starts = starts[sums[starts + wanted.n_rows] - sums[starts] == np.uint64(wanted.total) * powers[starts]]
        if len(starts := starts[~is_taken[starts]]):
            runs[number] = int(starts[0])
            is_taken[starts[0] : starts[0] + wanted.n_rows] = True
    witnesses = np.array([wanted.witnesses for wanted in earlier], np.uint64)
    return Search(
        runs, ordered[np.searchsorted(ordered, witnesses).clip(max=len(ordered) - 1)] == witnesses, is_distinctive
    )
