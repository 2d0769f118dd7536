"""The rows that a table has gained since an earlier version, however it was compacted or rewritten meanwhile.

A file that both versions have is old, and is not read. The rows of the other files are hashed and matched up: a row
is new if the table holds more copies of it than it did.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from math import ceil

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.partitions import CACHE_SHARE, Partitions, numbered
from daskclust.engine.tasks import Tasks
from daskclust.io.ledger.hashing import value_hashes
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.source import ParquetSource, read_footers
from daskclust.io.tables.table import File, PastRows

BUCKET_ROWS = 1 << 21  # Matching takes about 100 bytes a row, so this keeps a task to 200 MB.
SHUFFLED_ROW_BYTES = 16  # A hash and a row number.


def appended_rows(source: ParquetSource, footers: Sequence[Footer], past: PastRows) -> list[Footer] | None:
    """The table's files, `footers`, cut down to their new rows. None if files that it takes to tell are gone."""
    past_copies = Counter(file.path for file in past.files)
    fresh = [footer for footer in footers if footer.file.path not in past_copies]
    past_copies.subtract(footer.file.path for footer in footers)
    by_path = {file.path: file for file in past.files}
    replaced = [by_path[path] for path in past_copies.elements()]
    if not (fresh and replaced):
        return fresh
    if not all(replaced[0].storage.each(_exists, replaced + past.retracted)):
        return None
    old, retracted = read_footers(replaced), read_footers(past.retracted) if past.retracted else []
    # A column that the table has gained since does not make its rows new.
    held = {name for footer in old for name in (*(footer.stored_names or ()), *footer.file.keys)}
    columns = [name for name in source.schema.names if name in held]
    is_new = _new_bits(source.with_footers([*old, *retracted, *fresh]), columns, _n_rows(old), _n_rows(retracted))
    selected, start = [], 0
    for footer in fresh:
        own = np.unpackbits(is_new[start // 8 : (start + footer.n_rows) // 8 + 1])
        selected.append(footer.select_rows(own[start % 8 : start % 8 + footer.n_rows].view(bool)))
        start += footer.n_rows
    return [footer for footer in selected if footer.n_rows]


def _exists(file: File) -> bool:
    return file.storage.fs.exists(file.path)


def _n_rows(footers: Sequence[Footer]) -> int:
    return sum(footer.n_rows for footer in footers)


def _new_bits(source: ParquetSource, columns: list[str], n_old: int, n_retracted: int) -> np.ndarray:
    """A bit for each fresh row. The source has the old rows, then the retracted ones, and then the fresh ones."""
    n_fresh = source.n_rows - n_old - n_retracted
    tables = numbered(source.read_values(columns), source.lengths(columns))
    tasks = Tasks(tables.local)
    # Hashes that would not fit in memory are matched a share at a time, at the price of reading the rows again.
    n_rounds = ceil(SHUFFLED_ROW_BYTES * source.n_rows / (CACHE_SHARE * sum(scheduler.worker_memory(tables.local))))
    n_buckets = ceil(source.n_rows / n_rounds / BUCKET_ROWS)
    bits: list[np.ndarray] = []
    for round_number in range(n_rounds):
        buckets = tasks.shuffle(tables, partial(_sort_into_buckets, round_number, n_rounds, n_buckets), n_buckets)
        matched = [tasks.call(_match, n_old, n_retracted, n_fresh, *pieces) for pieces in buckets]
        bits = [_union([*bits, Partitions(matched, _alone, tables.local).reduce(_union, "Finding appended rows")])]
    return bits[0]


def _sort_into_buckets(
    round_number: int, n_rounds: int, n_buckets: int, chunks: Iterable[tuple[int, pa.Table]]
) -> list[list[tuple[np.ndarray, np.ndarray]]]:
    buckets: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in range(n_buckets)]
    for start, table in chunks:
        hashes = value_hashes(table)
        rows = np.flatnonzero(hashes % n_rounds == round_number)
        bucket_of = (hashes[rows] // n_rounds % n_buckets).astype(np.int64)
        ends = np.cumsum(np.bincount(bucket_of, minlength=n_buckets))
        for bucket, own in zip(buckets, np.split(rows[np.argsort(bucket_of)], ends[:-1]), strict=True):
            bucket.append((hashes[own], start + own))
    return buckets


def _match(n_old: int, n_retracted: int, n_fresh: int, *pieces: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Of equal fresh rows, the first ones are taken for the old copies."""
    hashes, rows = map(np.concatenate, zip(*(piece for own in pieces for piece in own), strict=True))
    order = np.lexsort((rows, hashes))
    rows = rows[order]
    _, group_starts, group = np.unique(hashes[order], return_index=True, return_inverse=True)
    n_past = np.bincount(group, rows < n_old + n_retracted)
    n_old_copies = np.bincount(group, rows < n_old)
    n_known = n_old_copies - (n_past - n_old_copies)
    rank_among_fresh = np.arange(len(rows)) - (group_starts + n_past)[group]
    new_rows = rows[rank_among_fresh >= np.maximum(n_known, 0)[group]] - n_old - n_retracted
    bits = np.zeros(n_fresh // 8 + 1, np.uint8)
    np.bitwise_or.at(bits, new_rows // 8, (128 >> new_rows % 8).astype(np.uint8))
    return bits


def _alone(bits: np.ndarray) -> list[np.ndarray]:
    return [bits]


def _union(bits: list[np.ndarray]) -> np.ndarray:
    return np.bitwise_or.reduce(bits)
