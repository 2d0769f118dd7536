"""The rows that a table has gained since an earlier version, however it was compacted or rewritten meanwhile.

A file that both versions have is old, and is not read. The rows of the other files are hashed and matched up: a row
is new if the table holds more copies of it than it did. An edited row is matched by the columns that were not edited.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, chain, compress, pairwise
from math import ceil

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.partitions import CACHE_SHARE, Partitions, numbered, total
from daskclust.engine.records import rows_by_group
from daskclust.engine.tasks import Tasks
from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.ledger.hashing import value_hashes
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.source import ParquetSource, read_footers
from daskclust.io.tables.table import Edit, File, PastRows

BUCKET_ROWS = 1 << 21  # Matching takes about 100 bytes a row, so this keeps a task to 200 MB.
WORD_BYTES = 8  # Of a hash, or of a row's number.

Piece = tuple[np.ndarray, np.ndarray]  # The hashes of some rows, and their numbers.


def appended_rows(source: ParquetSource, footers: Sequence[Footer], past: PastRows) -> list[Footer] | None:
    """The table's files, `footers`, cut down to their new rows. None if files that it takes to tell are gone."""
    paths = [{file.path for file in files} for files in past.versions]
    known, intact = set.union(*paths), {footer.file.path for footer in footers}.intersection(*paths)
    fresh = [footer for footer in footers if footer.file.path not in known]
    replaced = [[file for file in files if file.path not in intact] for files in past.versions]
    if not (fresh and any(replaced)):
        return fresh
    needed = chain(*replaced, *chain(*past.edits))
    if not all(fresh[0].file.storage.each(lambda file: file.storage.fs.exists(file.path), needed)):
        return None
    old = [_footers(source, files) if files else [] for files in replaced]
    # A column that the table has gained since does not make its rows new.
    held = {name for footer in chain(*old) for name in (*(footer.stored_names or ()), *footer.file.keys)}
    keys = [[name for name in source.schema.names if name in held]]
    if edits := [edit for edit in past.edits if edit.before and edit.after]:
        keys.append(_unedited_columns(source, keys[0], edits))
    # A file that only some of the versions have is old too, but its rows must be matched, so as not to match others.
    returned = [footer for footer in footers if footer.file.path in known and footer.file.path not in intact]
    ends = list(accumulate(map(_n_rows, old), initial=0))
    is_new = _new_bits(source.with_footers([*chain(*old), *returned, *fresh]), keys, ends)
    selected, start = [], _n_rows(returned)
    for footer in fresh:
        own = np.unpackbits(is_new[start // 8 : (start + footer.n_rows) // 8 + 1])
        selected.append(footer.select_rows(own[start % 8 : start % 8 + footer.n_rows].view(bool)))
        start += footer.n_rows
    return [footer for footer in selected if footer.n_rows]


def _footers(source: ParquetSource, files: list[File]) -> list[Footer]:
    """Of a past version, under the source's filter."""
    footers = read_footers(files)
    return source.where.select(source, footers) if source.where else footers


def _n_rows(footers: Sequence[Footer]) -> int:
    return sum(footer.n_rows for footer in footers)


def _unedited_columns(source: ParquetSource, columns: list[str], edits: list[Edit]) -> list[str]:
    """The log does not say which columns an edit changed. The sums of their hashes do."""

    def sums(files: list[File], hash_sums: Callable[[pa.Table], np.ndarray]) -> np.ndarray:
        tables = source.with_footers(read_footers(files)).read_values(columns)
        return tables.map(hash_sums).reduce(total, "Finding edited columns")

    for before, after in edits:
        columns = list(compress(columns, sums(before, _column_sums) == sums(after, _column_sums)))
        # A column whose values only changed places keeps its own sum, but not that of whole rows.
        if not columns or sums(before, _row_sum) != sums(after, _row_sum):
            raise InputError(
                f"an UPDATE wrote {display(after[0].path)} and left no columns to know its rows by, so its new rows "
                "cannot be told from the old. Fit again with --keep-numbers"
            )
    return columns


def _row_sum(table: pa.Table) -> np.ndarray:
    return value_hashes(table).sum(keepdims=True)


def _column_sums(table: pa.Table) -> np.ndarray:
    return np.concatenate([_row_sum(table.select([name])) for name in table.column_names])


def _new_bits(source: ParquetSource, keys: list[list[str]], ends: list[int]) -> np.ndarray:
    """A bit for each row after the old ones, of which each version's lie between two `ends`.

    `keys` are the columns to match rows by: all of them, and then any fewer.
    """
    tables = numbered(source.read_values(keys[0]), source.lengths(keys[0]))
    tasks, n_fresh = Tasks(tables.local), source.n_rows - ends[-1]
    # Hashes that would not fit in memory are matched a share at a time, at the price of reading the rows again.
    n_bytes = WORD_BYTES * (len(keys) + 1) * source.n_rows
    n_rounds = ceil(n_bytes / (CACHE_SHARE * sum(scheduler.worker_memory(tables.local))))
    n_buckets = ceil(source.n_rows / n_rounds / BUCKET_ROWS)
    bits: list[np.ndarray] = []
    for round_number in range(n_rounds):
        split = partial(_sort_into_buckets, keys, round_number, n_rounds, n_buckets)
        buckets = tasks.shuffle(tables, split, n_buckets)
        matched = Partitions[np.ndarray](
            [tasks.call(_match, ends, n_fresh, *own) for own in buckets], local=tables.local
        )
        bits = [_union([*bits, matched.reduce(_union, "Finding appended rows")])]
    return bits[0]


def _sort_into_buckets(
    keys: list[list[str]], round_number: int, n_rounds: int, n_buckets: int, chunks: Iterable[tuple[int, pa.Table]]
) -> list[list[Piece]]:
    """Rows that are equal by any of the keys are equal by the last, so that one chooses the bucket."""
    buckets: list[list[Piece]] = [[] for _ in range(n_buckets)]
    for start, table in chunks:
        hashes = np.column_stack([value_hashes(table.select(columns)) for columns in keys])
        rows = np.flatnonzero(hashes[:, -1] % n_rounds == round_number)
        bucket_of = (hashes[rows, -1] // n_rounds % n_buckets).astype(np.int64)
        for bucket, own in zip(buckets, rows_by_group(bucket_of, n_buckets), strict=True):
            bucket.append((hashes[rows[own]], start + rows[own]))
    return buckets


def _match(ends: list[int], n_fresh: int, *pieces: list[Piece]) -> list[np.ndarray]:
    """Of equal fresh rows, those that matched by an earlier key are taken for the old copies, and then the first."""
    hashes_by_key, rows = map(np.concatenate, zip(*chain(*pieces), strict=True))
    is_new = rows >= ends[-1]
    for hashes in hashes_by_key.T:
        order = np.lexsort((rows, is_new, hashes))
        _, group_starts, group = np.unique(hashes[order], return_index=True, return_inverse=True)
        n_copies = [np.bincount(group, ((start <= rows) & (rows < stop))[order]) for start, stop in pairwise(ends)]
        first_new = group_starts + np.sum(n_copies, axis=0) + np.max(n_copies, axis=0)
        is_new[order] = np.arange(len(rows)) >= first_new[group]
    new_rows = rows[is_new] - ends[-1]
    bits = np.zeros(n_fresh // 8 + 1, np.uint8)
    np.bitwise_or.at(bits, new_rows // 8, (128 >> new_rows % 8).astype(np.uint8))
    return [bits]  # As a partition of one chunk.


def _union(bits: list[np.ndarray]) -> np.ndarray:
    return np.bitwise_or.reduce(bits)
