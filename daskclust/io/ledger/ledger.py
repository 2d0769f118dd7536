"""What a model remembers of the files and tables that it has learnt from."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.ledger.appended import appended_rows
from daskclust.io.ledger.fingerprints import Fingerprint, columns_to_fingerprint, fingerprint_files, search_rows
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.source import ParquetSource, open_parquet
from daskclust.io.source import Source
from daskclust.io.storage import LOCAL
from daskclust.io.tables.table import Table

MIN_WITNESSES = 3  # Of 8. Among distinct rows chance seldom brings back one, and a rewrite brings back most.
NO_TABLE = 0


class Record(NamedTuple):
    """A learnt file. Places are hashes, so that a model holds no path."""

    path: int
    folder: int
    table: int
    """Its rows could turn up again in a rewritten file of its folder, or of its table if it has one."""
    fingerprint: Fingerprint


class Home(NamedTuple):
    """The input's files in one table, or else in one folder."""

    table: Table | None
    footers: dict[str, Footer]
    """By real path, which is the same however the input was spelled."""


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
    table_versions: dict[str, dict[int, int]] = field(default_factory=dict)
    """For each table, the id of each version that was learnt, in the order of learning."""
    filtered: dict[str, "Ledger"] = field(default_factory=dict)
    """By the text of a filter: the ledger of a dataset that held only the rows that meet it."""

    @cached_property
    def records(self) -> dict[int, Record]:
        """By digest."""
        return {
            digest: Record(path, folder, table, Fingerprint(n_rows, first, total, head, tuple(witnesses)))
            for digest, path, folder, table, n_rows, first, total, head, *witnesses in self.packed_records.tolist()
        }

    def new_rows(self, source: ParquetSource, features: Sequence[str]) -> NewRows:
        """The rows that were learnt neither under the source's own filter, nor under another or none."""
        if not (source.where or self.filtered):
            return self._new_rows(source, features)
        from daskclust.io.filters.parsing import normalised  # Its parser would slow every other run.

        own_text = normalised(source.where.text) if source.where else ""
        ledgers = {"": replace(self, filtered={})} | self.filtered
        new, _, ledgers[own_text] = ledgers.get(own_text, Ledger())._new_rows(source, features)
        assert isinstance(new, ParquetSource)
        for text, ledger in ledgers.items():
            if text != own_text and len(ledger.digests) and new.n_rows:
                new = ledger._without_learnt(new, text, features)
        n_files_seen = sum(own.n_rows > 0 for own in source.footers) - sum(own.n_rows > 0 for own in new.footers)
        return NewRows(new, n_files_seen, replace(ledgers.pop(""), filtered=ledgers))

    def _without_learnt(self, source: ParquetSource, text: str, features: Sequence[str]) -> ParquetSource:
        """For the ledger of the filter `text`, which is not the source's own."""
        from daskclust.io.filters.filtering import Where

        if not self._may_know(source):
            return source
        where = Where(source.dataset, text)
        try:
            if text and not any(footer.n_rows for footer in where.select(source, source.footers)):
                return source
        except InputError as error:
            raise InputError(
                f"the model has learnt these files' rows where {text}, and cannot tell them any more ({error}). "
                "Fit again with --keep-numbers"
            ) from error
        whole = where.open() if text else open_parquet(source.dataset)
        unlearnt = whole if not whole.n_rows else self._new_rows(whole, features).source
        assert isinstance(unlearnt, ParquetSource)
        learnt = {footer.file.path: footer for footer in whole.footers}
        for footer in unlearnt.footers:
            learnt[footer.file.path] = learnt[footer.file.path].without(footer)
        return _narrowed(
            source, [own.without(learnt[own.file.path]) if own.file.path in learnt else own for own in source.footers]
        )

    def _may_know(self, source: ParquetSource) -> bool:
        """Whether it has learnt from one of the source's files, folders or tables."""
        homes = _homes(source.footers, source.lakehouse_tables)
        folders = {_folder(path) for home in homes for path in home.footers}
        return (
            bool(np.isin(np.array([footer.digest for footer in source.footers], np.uint64), self.digests).any())
            or any(record.folder in folders for record in self.records.values())
            or any(table.id in self.table_versions for table in source.lakehouse_tables)
        )

    def _refuse_rows_edited_in(self, source: ParquetSource, new: Iterable[Footer]) -> None:
        """A table's UPDATE adds no rows, but it may bring some under a filter that were never learnt."""
        for table in source.lakehouse_tables if source.where else ():
            paths, place = {file.path for file in table.files}, _place(table.id)
            n_old = sum(own.n_rows for own in source.footers if own.file.path in paths)
            n_old -= sum(own.n_rows for own in new if own.file.path in paths)
            n_learnt = sum(own.fingerprint.n_rows for own in self.records.values() if own.table == place)
            if table.id in self.table_versions and n_old > n_learnt:
                raise InputError(
                    "rows of the table have been edited or restored so that they now meet a filter that the model "
                    "has learnt under, and they cannot be told from the learnt ones. Fit again with --keep-numbers"
                )

    def _new_rows(self, source: ParquetSource, features: Sequence[str]) -> NewRows:
        is_comparable = self.columns and set(self.columns) <= set(features)  # Unnamed input may have other names.
        columns = list(self.columns) if is_comparable else columns_to_fingerprint(source.schema, features)
        footers = [footer for footer in source.footers if footer.n_rows]
        homes = _homes(source.footers, source.lakehouse_tables)
        new, gone = self._compare(source, homes, columns)
        self._refuse_rows_edited_in(source, new.values())

        prints = {digest: record.fingerprint for digest, record in self.records.items()}
        if unrecorded := [footer for footer in footers if footer.digest not in prints]:
            found = fingerprint_files(_narrowed(source, unrecorded), columns)
            prints |= {footer.digest: found[footer.file.path] for footer in unrecorded}
        records = {digest: record for digest, record in self.records.items() if digest not in gone}
        for home in homes:
            table_place = _place(home.table.id) if home.table else NO_TABLE
            for path, footer in home.footers.items():
                if footer.n_rows:
                    records[footer.digest] = Record(_place(path), _folder(path), table_place, prints[footer.digest])
        packed = [
            (digest, path, folder, table, own.n_rows, own.first, own.total, own.head, *own.witnesses)
            for digest, (path, folder, table, own) in records.items()
        ]
        digests = np.union1d(self.digests, np.array([footer.digest for footer in footers], np.uint64))
        versions = dict(self.table_versions)
        for table in source.lakehouse_tables:
            others = {number: own for number, own in versions.get(table.id, {}).items() if number != table.version}
            versions[table.id] = others | {table.version: table.version_id}
        ledger = Ledger(digests, np.array(packed, np.uint64), columns, versions)
        in_order = [new[footer.file.path] for footer in footers if footer.file.path in new]
        return NewRows(_narrowed(source, in_order), len(footers) - len(in_order), ledger)

    def _compare(
        self, source: ParquetSource, homes: list[Home], columns: list[str]
    ) -> tuple[dict[str, Footer], set[int]]:
        """The new rows of each file that has any, by path; and the digests of the learnt files that have gone."""
        present, learnt = {footer.digest for footer in source.footers}, set(self.digests.tolist())
        absent: dict[int, dict[int, Record]] = defaultdict(dict)  # By folder and by table, and then by digest.
        for digest, record in self.records.items():
            if digest not in present:
                absent[record.folder][digest] = absent[record.table][digest] = record
        new: list[Footer] = []
        all_gone: set[int] = set()
        for table, by_path in homes:
            footers = [footer for footer in by_path.values() if footer.n_rows]
            # Besides unseen ones, a file that was learnt, replaced and then written again may hold others' rows.
            written = [footer for footer in footers if footer.digest not in self.records]
            unseen = [footer for footer in footers if footer.digest not in learnt]
            if table and table.id in self.table_versions:
                gone, past = absent[_place(table.id)], table.past_rows(self.table_versions[table.id])
            else:  # A table that is new to the model may be made of a learnt folder, or in the place of another.
                gone, past = {}, None
                for folder in set(map(_folder, by_path)):
                    gone |= absent[folder]
            if table is None:
                gone = _no_longer_in_folder(gone, by_path) if gone and written else {}
            all_gone.update(gone)
            if past is not None and (appended := appended_rows(source, footers, past)) is not None:
                new += appended
            elif gone and unseen:
                earlier = [record.fingerprint for record in gone.values()]
                new += _without_earlier_rows(source.with_footers(written), columns, earlier, learnt)
            else:
                new += unseen
        return {footer.file.path: footer for footer in new}, all_gone


def _homes(footers: Sequence[Footer], tables: Sequence[Table]) -> list[Home]:
    table_of = {file.path: table for table in tables for file in table.files}
    local_paths = [footer.file.path for footer in footers if footer.file.storage.is_local]
    real_paths = dict(zip(local_paths, LOCAL.real_paths(local_paths), strict=True))
    homes: dict[str, Home] = {}
    for footer in footers:
        table, path = table_of.get(footer.file.path), real_paths.get(footer.file.path, footer.file.path)
        homes.setdefault(table.id if table else posixpath.dirname(path), Home(table, {})).footers[path] = footer
    return list(homes.values())


def _no_longer_in_folder(records: dict[int, Record], footers: dict[str, Footer]) -> dict[int, Record]:
    """A learnt file that the input leaves out may still be there, and then no other file has taken over its rows."""
    path, footer = next(iter(footers.items()))
    try:
        intact = {_place(entry.path) for entry in footer.file.storage.entries(posixpath.dirname(path))}
    except (InputError, FileNotFoundError):  # A file may be readable where its folder is not, as on the web.
        intact = {record.path for record in records.values()}
    intact -= set(map(_place, footers))
    return {digest: record for digest, record in records.items() if record.path not in intact}


def _without_earlier_rows(
    source: ParquetSource, columns: list[str], earlier: list[Fingerprint], learnt: set[int]
) -> list[Footer]:
    """The files that are not among the `learnt` digests, less the rows of the earlier files."""
    search = search_rows(source, columns, earlier)
    starts = np.array(list(search.runs.values()), np.int64)
    stops = starts + np.array([earlier[file].n_rows for file in search.runs], np.int64)
    selected, first = [], 0
    for footer in source.footers:
        if footer.digest not in learnt:
            is_new = np.ones(footer.n_rows, bool)
            for run in np.flatnonzero((starts < first + footer.n_rows) & (stops > first)):
                is_new[max(starts[run] - first, 0) : stops[run] - first] = False
            selected.append(footer.select_rows(is_new))
        first += footer.n_rows
    # A table is known to rewrite its rows. Elsewhere, rows that merely look alike are taken for new.
    if search.is_distinctive or source.footers[0].file.table:
        rows = np.delete(search.witness_rows, list(search.runs), axis=0)  # Of the files that were not found.
        holders = np.searchsorted(np.cumsum([footer.n_rows for footer in source.footers]), rows, side="right")
        is_unseen = np.array([footer.digest not in learnt for footer in source.footers])
        is_held = (rows >= 0) & is_unseen[holders]
        is_held[is_held.sum(axis=1) < MIN_WITNESSES] = False
        if is_held.any():
            raise _mixed_rows_error(source.footers[holders[is_held].min()])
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


def _folder(path: str) -> int:
    return _place(posixpath.dirname(path))


def _place(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(display(name).encode(), digest_size=8).digest())
