"""What a model remembers of the files and tables that it has learnt from."""

import hashlib
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.ledger.appended import appended_rows
from daskclust.io.ledger.fingerprints import (
    N_WITNESSES,
    Fingerprint,
    columns_to_fingerprint,
    fingerprint_files,
    search_files,
)
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.source import ParquetSource
from daskclust.io.source import Source

MIN_WITNESSES = 3  # Of 8. Among distinct rows chance seldom brings back one, and a rewrite brings back most.


class Record(NamedTuple):
    """A learnt file. Places are hashes, so that a model holds no path."""

    path: int
    home: int
    """Its table, or else its folder: where its rows could turn up again, in a rewritten file."""
    fingerprint: Fingerprint


class NewRows(NamedTuple):
    source: Source
    n_files_seen: int
    """The input's files that had no new row."""
    ledger: "Ledger"
    """The ledger once these rows are learnt."""

    @property
    def is_empty(self) -> bool:
        return isinstance(self.source, ParquetSource) and not self.source.n_rows


@dataclass(frozen=True)
class Ledger:
    digests: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """Of every file ever learnt."""
    packed_records: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    """A row for each of those that has not been seen to go."""
    columns: list[str] = field(default_factory=list)
    """Those that the fingerprints are of."""
    table_versions: dict[str, int] = field(default_factory=dict)

    @cached_property
    def records(self) -> dict[int, Record]:
        """By digest."""
        return {
            digest: Record(path, home, Fingerprint(n_rows, first, total, tuple(witnesses)))
            for digest, path, home, n_rows, first, total, *witnesses in self.packed_records.tolist()
        }

    def new_rows(self, source: ParquetSource, features: Sequence[str]) -> NewRows:
        is_comparable = self.columns and set(self.columns) <= set(features)  # Unnamed input may have other names.
        columns = list(self.columns) if is_comparable else columns_to_fingerprint(source.schema, features)
        footers = [footer for footer in source.footers if footer.n_rows]
        table_of = {file.path: table.id for table in source.lakehouse_tables for file in table.files}
        homes = {f.file.path: _place(table_of.get(f.file.path) or posixpath.dirname(f.file.path)) for f in footers}
        by_home: dict[int, list[Footer]] = {}
        for footer in footers:
            by_home.setdefault(homes[footer.file.path], []).append(footer)

        new, gone = self._compare(source, by_home, columns)
        unrecorded = [footer for footer in footers if footer.digest not in self.records]
        prints = {digest: record.fingerprint for digest, record in self.records.items()}
        if unrecorded:
            found = fingerprint_files(_narrowed(source, unrecorded), columns)
            prints |= {footer.digest: found[footer.file.path] for footer in unrecorded}
        records = {digest: record for digest, record in self.records.items() if digest not in gone}
        records |= {f.digest: Record(_place(f.file.path), homes[f.file.path], prints[f.digest]) for f in footers}
        versions = {**self.table_versions, **{table.id: table.version for table in source.lakehouse_tables}}
        digests = np.union1d(self.digests, np.array([footer.digest for footer in footers], np.uint64))
        packed = [
            (digest, path, home, own.n_rows, own.first, own.total, *own.witnesses)
            for digest, (path, home, own) in records.items()
        ]
        ledger = Ledger(digests, np.array(packed, np.uint64), columns, versions)
        in_order = [new[footer.file.path] for footer in footers if footer.file.path in new]
        return NewRows(_narrowed(source, in_order), len(footers) - len(in_order), ledger)

    def _compare(
        self, source: ParquetSource, by_home: dict[int, list[Footer]], columns: list[str]
    ) -> tuple[dict[str, Footer], set[int]]:
        """The new rows of each file that has any, by path; and the digests of the learnt files that have gone."""
        tables = {_place(table.id): table for table in source.lakehouse_tables}
        learnt_at: dict[int, dict[int, Record]] = {}
        for digest, record in self.records.items():
            learnt_at.setdefault(record.home, {})[digest] = record
        present, learnt = {footer.digest for footer in source.footers}, set(self.digests.tolist())
        new: list[Footer] = []
        all_gone: set[int] = set()
        for home, footers in by_home.items():
            table, unseen = tables.get(home), [footer for footer in footers if footer.digest not in learnt]
            gone = {digest: record for digest, record in learnt_at.get(home, {}).items() if digest not in present}
            if table is None:
                gone = _no_longer_in_folder(gone, unseen)
            all_gone.update(gone)
            past = table.past_rows(self.table_versions[table.id]) if table and table.id in self.table_versions else None
            if past is not None and (appended := appended_rows(source, footers, past)) is not None:
                new += appended
            elif gone and unseen:
                earlier = [record.fingerprint for record in gone.values()]
                new += _without_earlier_rows(source.with_footers(unseen), columns, earlier)
            else:
                new += unseen
        return {footer.file.path: footer for footer in new}, all_gone


def _no_longer_in_folder(records: dict[int, Record], unseen: list[Footer]) -> dict[int, Record]:
    """A learnt file that the input leaves out may still be there, and then no other file has taken over its rows."""
    if not (records and unseen):
        return {}
    storage, folder = unseen[0].file.storage, posixpath.dirname(unseen[0].file.path)
    rewritten = {_place(footer.file.path) for footer in unseen}
    try:
        intact = {_place(entry.path) for entry in storage.entries(folder)} - rewritten
    except (InputError, FileNotFoundError):  # A file may be readable where its folder is not, as on the web.
        intact = {record.path for record in records.values()} - rewritten
    return {digest: record for digest, record in records.items() if record.path not in intact}


def _without_earlier_rows(source: ParquetSource, columns: list[str], earlier: list[Fingerprint]) -> list[Footer]:
    searches = search_files(source, columns, earlier)
    is_found = np.zeros(len(earlier), bool)
    has_witnesses = np.zeros((len(earlier), N_WITNESSES), bool)
    selected = []
    for footer, search in zip(source.footers, searches, strict=True):
        is_new = np.ones(footer.n_rows, bool)
        for number, start in search.runs.items():
            if not is_found[number]:
                is_found[number], is_new[start : start + earlier[number].n_rows] = True, False
        selected.append(footer.select_rows(is_new))
        # A table is known to rewrite its rows. Elsewhere, rows that merely look alike are taken for new.
        if search.is_distinctive or footer.file.table:
            has_witnesses |= search.has_witnesses
    if (is_mixed_in := ~is_found & (has_witnesses.sum(axis=1) >= MIN_WITNESSES)).any():
        pairs = zip(source.footers, searches, strict=True)
        raise _mixed_rows_error(next(footer for footer, search in pairs if search.has_witnesses[is_mixed_in].any()))
    return [footer for footer in selected if footer.n_rows]


def _mixed_rows_error(footer: Footer) -> InputError:
    if footer.file.table:
        cause = "was rewritten from files that the model has learnt, and the table no longer keeps those"
        advice = "update more often than old versions are vacuumed or expire"
    else:
        cause = "holds rows that the model has learnt, but no longer all of them in their order"
        advice = "append to a file, or write new rows to new files"
    return InputError(
        f"{display(footer.file.path)} {cause}, so its new rows cannot be told from the old. "
        f"Fit again with --keep-numbers. For later updates, {advice}"
    )


def _narrowed(source: ParquetSource, footers: list[Footer]) -> ParquetSource:
    """The source itself if nothing is left out, since it may hold its files in memory."""
    is_whole = sum(footer.n_rows for footer in footers) == source.n_rows
    return source if is_whole else source.with_footers(footers)


def _place(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(display(name).encode(), digest_size=8).digest())
