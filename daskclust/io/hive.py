"""Sorting rows into hive folders, under names that Spark, DuckDB, Polars and pandas all read alike."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from daskclust.errors import InputError
from daskclust.io.arrow_types import has_dictionary, is_text, plain_type, without_views
from daskclust.io.files import HIVE_NULL

# Other characters stay as they are: Spark would decode an escaped one a byte at a time.
UNSAFE = re.compile(r"(?=[\x00-\x7f])[^\w\-.]", re.ASCII)
MAX_NAME_BYTES = 255  # Of a folder, on nearly every filesystem.


def check_keys(schema: pa.Schema, keys: Sequence[str]) -> None:
    """Keys that the schema lacks are labels."""
    for name in keys:
        # Readers pass over a folder that starts like a hidden file, and not all of them decode a key's name.
        if name.startswith(("_", ".")) or UNSAFE.search(name.replace(" ", "")):
            raise InputError(
                f"--partition-by cannot name folders after {name!r}: not every reader would get that name back. "
                "A key's name starts with a letter or digit, and holds only those, spaces, _, - and ."
            )
    for field in (schema.field(name) for name in keys if name in schema.names):
        checks = is_text, types.is_integer, types.is_boolean, types.is_date, types.is_null
        if not any(check(plain_type(field.type)) for check in checks):
            raise InputError(
                f"--partition-by cannot name folders by {field.name!r}, which holds {field.type}: readers would not "
                "get the same values back. It takes text, whole numbers, dates and booleans"
            )


def by_folder(table: pa.Table, keys: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    """Each folder's rows in their order, without the keys."""
    # Sorting all the rows at once would unite their dictionaries, which could outgrow the type of index.
    has_dictionaries = any(map(has_dictionary, table.drop_columns(keys).schema.types))
    pieces = [pa.Table.from_batches([own]) for own in table.to_batches() if len(own)] if has_dictionaries else [table]
    folders: dict[str, list[pa.Table]] = {}
    for piece in pieces:
        for folder, rows in _sorted_into_folders(piece, keys):
            folders.setdefault(folder, []).append(rows)
    return ((folder, pa.concat_tables(own)) for folder, own in folders.items())


def _sorted_into_folders(table: pa.Table, keys: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
    spelled = [pc.dictionary_encode(_as_text(table[name]).combine_chunks(), null_encoding="encode") for name in keys]
    codes = np.array([own.indices for own in spelled])
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.diff(codes[:, order], prepend=-1).any(axis=0))
    names = [
        [_folder_name(name, value) for value in own.dictionary.to_pylist()]
        for name, own in zip(keys, spelled, strict=True)
    ]
    rest = table.drop_columns(keys)
    plain = pa.schema(field.with_type(without_views(field.type)) for field in rest.schema)  # Arrow cannot sort views.
    rest = rest.cast(plain).take(order).cast(rest.schema)
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), len(table)], strict=True):
        yield "/".join(own[code] for own, code in zip(names, codes[:, order[start]], strict=True)), rest[start:stop]


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(plain_type(column.type)).cast(pa.large_string())


def _folder_name(key: str, value: str | None) -> str:
    if value is None:
        return f"{key}={HIVE_NULL}"
    escaped = UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", value)
    if value.upper() in ("NULL", HIVE_NULL):  # Spelled plainly, these would be read as nulls.
        escaped = f"%{ord(value[0]):02X}{value[1:]}"
    name = f"{key}={escaped}"
    if len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"a value of {key!r} is too long to name a folder: {name[:60]}… Partition by another column")
    return name
