"""Cutting a dataset down to the rows that meet a condition: by folders, then by statistics, and last by reading."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError
from daskclust.io.files import Dataset
from daskclust.io.filters.conditions import Condition, Outcomes, Ranges
from daskclust.io.filters.parsing import parse, to_condition
from daskclust.io.filters.ranges import key_ranges, stored_ranges, unknown_ranges
from daskclust.io.parquet.decoding import leaf_columns, opened, parquet_file
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.schemas import key_type
from daskclust.io.parquet.source import Chunk, ParquetSource, for_each_file, open_parquet, read_footers
from daskclust.io.tables.table import File


@dataclass(frozen=True)
class Where:
    """A dataset and the text of a condition on its rows."""

    dataset: Dataset
    text: str

    def open(self) -> ParquetSource:
        """A source of those rows. It may have none."""
        source = open_parquet(self.dataset, self._without_excluded_folders())
        return source.filtered(self, self.select(source, source.footers))

    def select(self, source: ParquetSource, footers: Sequence[Footer]) -> list[Footer]:
        """The files, under the source's schema, cut down to those of their present rows that meet the condition."""
        condition = to_condition(parse(self.text), source.schema)
        schema = pa.schema(map(source.schema.field, sorted(condition.columns)))
        outcomes = _outcomes_of_groups(condition, schema, footers)
        doubtful = [
            own.select_groups(found.true & ~found.is_all_true) for own, found in zip(footers, outcomes, strict=True)
        ]
        bits = _evaluate(source.with_footers(doubtful), condition, schema.names)
        selected = []
        for footer, found, unsure in zip(footers, outcomes, doubtful, strict=True):
            footer = footer.select_groups(found.true)
            if unsure.n_rows:
                is_wanted = np.repeat(found.is_all_true, footer.group_rows)
                is_wanted[~is_wanted] = np.concatenate(
                    [np.unpackbits(own, count=n) for own, n in bits[footer.file.path]]
                )
                footer = footer.select_rows(is_wanted)
            selected.append(footer)
        return selected

    def _without_excluded_folders(self) -> list[File]:
        """Their footers are never read. One file stays at least, to give the columns."""
        files = self.dataset.files
        if not any(file.keys for file in files) or not (footers := read_footers(files[:1])):
            return files
        stored = footers[0].schema
        names = {name for file in files for name in file.keys}
        # A plain file's own column counts before a folder of its name.
        keys = {
            name: [file.keys.get(name) for file in files]
            for name in names
            if files[0].table or name not in stored.names
        }
        schema = pa.schema(
            [*stored, *((name, key_type(set(own))) for name, own in keys.items() if name not in stored.names)]
        )
        try:
            condition = to_condition(parse(self.text), schema)
        except InputError:  # Other files may have the column, or give it another type.
            return files
        ranges = {}
        for name in condition.columns:
            kind = schema.field(name).type
            is_key = name in keys and all(name in file.keys for file in files)
            ranges[name] = key_ranges(keys[name], kind) if is_key else unknown_ranges(kind, len(files))
        return list(compress(files, condition.outcomes(ranges).true)) or files[:1]


def _outcomes_of_groups(condition: Condition, schema: pa.Schema, footers: Sequence[Footer]) -> list[Outcomes]:
    return list(chain(*for_each_file(footers).map(_outcomes, condition, schema).collect(list, "Reading statistics")))


def _outcomes(footer: Footer, condition: Condition, schema: pa.Schema) -> Outcomes:
    stored_names = footer.names_in_file
    count = len(footer.group_rows)
    ranges = _stored_ranges(footer, {name: stored_names[name] for name in schema.names if name in stored_names})
    for field in schema:
        if field.name in ranges:
            continue
        if footer.range_index and footer.range_index.column == field.name:
            ranges[field.name] = unknown_ranges(field.type, count)
        else:
            ranges[field.name] = key_ranges([footer.file.keys.get(field.name)] * count, field.type)
    return condition.outcomes(ranges)


def _stored_ranges(footer: Footer, stored_names: dict[str, str]) -> dict[str, Ranges]:
    if not stored_names:
        return {}
    with opened(footer.file) as handle:
        parquet = parquet_file(handle, footer.int96_unit)
        leaves, schema = leaf_columns(parquet), parquet.schema_arrow
        return {
            name: stored_ranges(parquet.metadata, leaves.index(stored), schema.field(stored).type)
            for name, stored in stored_names.items()
        }


def _evaluate(
    source: ParquetSource, condition: Condition, columns: list[str]
) -> dict[str, list[tuple[np.ndarray, int]]]:
    """For each file, in pieces: a bit for each row, and their number."""
    pieces = defaultdict(list)
    if source.n_rows:
        chunks = source.with_origins(source.read, columns)
        for path, bits, n_rows in chain(*chunks.collect(partial(_evaluate_chunks, condition), "Filtering rows")):
            pieces[path].append((bits, n_rows))
    return pieces


def _evaluate_chunks(condition: Condition, chunks: Iterable[Chunk]) -> list[tuple[str, np.ndarray, int]]:
    found = []
    for chunk in chunks:
        is_met = condition.evaluate(chunk.table).fill_null(False).to_numpy()
        by_file = np.split(is_met, np.cumsum([origin.n_rows for origin in chunk.origins])[:-1])
        found += [(origin.path, np.packbits(own), len(own)) for origin, own in zip(chunk.origins, by_file, strict=True)]
    return found
