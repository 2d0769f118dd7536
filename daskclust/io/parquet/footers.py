"""What a Parquet file's footer says of its columns and row groups."""

import hashlib
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError, RunError
from daskclust.formatting import display
from daskclust.io.files import hive_keys
from daskclust.io.parquet import int96
from daskclust.io.parquet.decoding import Int96Unit, no_ranges_error, not_parquet_error, opened, parquet_file
from daskclust.io.parquet.logical_types import INT96, LogicalTypes, special_types
from daskclust.io.parquet.pandas_metadata import RangeIndex, split_range_index
from daskclust.io.parquet.sizes import few_valued, row_bytes
from daskclust.io.parquet.spark_metadata import SPARK
from daskclust.io.storage import stamp
from daskclust.io.tables.columns import stored_names
from daskclust.io.tables.table import File

DIGEST_BYTES = 64 << 10
NOTHING: Mapping[Any, Any] = {}


class Footer(NamedTuple):
    file: File
    stamp: tuple[Any, ...]
    digest: int
    """Recognises the file after it is copied, moved or touched."""
    schema: pa.Schema
    """With no metadata. A table's file has its table's."""
    group_rows: list[int]
    """The rows to read from each row group."""
    row_bytes: dict[str, float]
    """The decoded size of one row of each column."""
    int96_unit: Int96Unit
    metadata: Mapping[bytes, bytes] = NOTHING
    logical_types: LogicalTypes = NOTHING
    range_index: RangeIndex | None = None
    stored_names: Mapping[str, str] | None = None
    """For a table's file: what it calls each column that it holds."""
    has_nanoseconds: bool = False
    """Whether reading its INT96 timestamps in `int96_unit` would drop digits."""
    group_masks: Mapping[int, np.ndarray] = NOTHING
    """For each row group that is read only in part: a bit for each row."""
    few_valued: frozenset[str] = frozenset()
    """The text columns that are stored with a small dictionary."""

    @property
    def n_rows(self) -> int:
        return sum(self.group_rows)

    @property
    def names_in_file(self) -> Mapping[str, str]:
        return self.stored_names or {name: name for name in self.schema.names}

    def select_rows(self, is_wanted: np.ndarray) -> "Footer":
        """The same file, with only some of its present rows to be read."""
        by_group, masks = np.split(is_wanted, np.cumsum(self.group_rows)[:-1]), {}
        for group, own in enumerate(by_group):
            if own.any() and (group in self.group_masks or not own.all()):
                is_read = self._is_read(group)
                is_read[is_read.copy()] = own
                masks[group] = np.packbits(is_read)
        return self._replace(group_rows=[int(own.sum()) for own in by_group][: len(self.group_rows)], group_masks=masks)

    def select_groups(self, is_wanted: np.ndarray) -> "Footer":
        masks = {group: own for group, own in self.group_masks.items() if is_wanted[group]}
        return self._replace(group_rows=(is_wanted * np.array(self.group_rows, int)).tolist(), group_masks=masks)

    def without(self, other: "Footer") -> "Footer":
        """Less the rows that another selection from the same file reads."""
        kept = [np.zeros(0, bool)]
        for group in range(len(self.group_rows)):
            kept.append(~np.isin(np.flatnonzero(self._is_read(group)), np.flatnonzero(other._is_read(group))))
        return self.select_rows(np.concatenate(kept))

    def _is_read(self, group: int) -> np.ndarray:
        """For each stored row of a group, as far as any is read."""
        mask = self.group_masks.get(group)
        return np.ones(self.group_rows[group], bool) if mask is None else np.unpackbits(mask).view(bool)


def read_footer(file: File, int96_unit: Int96Unit = "ns") -> Footer | None:
    """Inspect a file. One of zero bytes, as writers leave for an empty partition, gives None."""
    info = _info(file)
    if info["size"] == 0 and file.table is None:
        return None
    int96_unit = "us" if file.table else int96_unit  # Tables hold microseconds.
    with opened(file) as handle:
        digest = _digest(file, handle, info["size"])
        parquet = parquet_file(handle, int96_unit)
        stored, metadata = parquet.schema_arrow, parquet.metadata
        if len(set(stored.names)) < len(stored):
            raise InputError(f"{display(file.path)} has two columns of one name. Rename one of them")
        group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        sizes = row_bytes(handle, parquet, stored)
        coded = few_valued(parquet, stored, sum(sizes.values()))
        footer = Footer(file, stamp(info), digest, stored.remove_metadata(), group_rows, sizes, int96_unit)
        if file.table:
            names = stored_names(file.table, stored, file.path)
            sizes = {name: sizes[stored_name] for name, stored_name in names.items()}
            coded = frozenset(name for name, stored_name in names.items() if stored_name in coded)
            return footer._replace(schema=file.table.schema, row_bytes=sizes, stored_names=names, few_valued=coded)

        key_values, range_index = split_range_index(stored.metadata or {}, stored.names, metadata.num_rows)
        types = special_types(parquet, stored)
        footer = footer._replace(metadata=key_values, logical_types=types, range_index=range_index, few_valued=coded)
        if not any(INT96 in own for own in types.values()):
            return footer
        leaves = [number for number, leaf in enumerate(parquet.schema) if leaf.physical_type == "INT96"]
        if int96_unit == "ns":
            return read_footer(file, "us") if int96.overflows_nanoseconds(handle, leaves) else footer
        if SPARK in key_values:
            return footer._replace(schema=int96.with_utc(parquet))
        return footer._replace(has_nanoseconds=int96.has_nanoseconds(handle, leaves))


def check_unchanged(footer: Footer) -> None:
    info = footer.file.storage.info(footer.file.path)
    if info is None or stamp(info) != footer.stamp:
        raise RunError(f"{display(footer.file.path)} changed while it was in use. Run again once it is settled")


def _info(file: File) -> dict[str, Any]:
    if (info := file.storage.info(file.path)) is None:
        raise InputError(
            f"{display(file.path)} is missing. If it does exist, the workers cannot see it: use storage that every "
            "worker reaches at the same path, such as a shared mount or s3://"
        )
    if info["size"] is None:
        raise no_ranges_error(file)
    return info


def _digest(file: File, handle: IO[bytes], size: int) -> int:
    """Models store this, so it must never change."""
    head = handle.read(DIGEST_BYTES)
    if not head.startswith(b"PAR1"):
        raise not_parquet_error(file, head)
    handle.seek(max(size - DIGEST_BYTES, 0))
    whereabouts = repr((size, hive_keys(file.storage, file.path))).encode()
    return int(hashlib.blake2b(head + handle.read() + whereabouts, digest_size=8).hexdigest(), 16)
