"""Matching a table's columns with those of its files."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.formatting import display

FIELD_ID = b"PARQUET:field_id"


class TableColumns(NamedTuple):
    """A table's present columns, which its older files may lack, or hold under other names or narrower types."""

    schema: pa.Schema
    with_ids: pa.Schema | None = None
    """The same with field ids, if the format matches columns by id rather than by name."""
    ids_by_name: Mapping[str, int] = {}
    """The ids of the columns in files that were written without any."""


def stored_names(columns: TableColumns, stored: pa.Schema, path: str) -> dict[str, str]:
    """For each of the table's columns that a file holds, its name in that file."""
    if columns.with_ids is None:
        by_lower_case = {name.lower(): name for name in stored.names}  # Delta's names ignore case.
        return {name: by_lower_case[name.lower()] for name in columns.schema.names if name.lower() in by_lower_case}
    by_id = {_field_id(field) or columns.ids_by_name.get(field.name): field for field in stored}
    if list(by_id) == [None]:
        raise InputError(f"{display(path)} has no field ids, and its table no name mapping, to match its columns by")
    names = {}
    for column in columns.with_ids:
        if (field := by_id.get(_field_id(column))) is None:
            continue
        then, now = _nested_ids(field.type), _nested_ids(column.type)
        if any(now.get(place) != number for place, number in then.items() if place in now or number in now.values()):
            raise InputError(
                f"a field inside column {column.name!r} was renamed or replaced after {display(path)} was written, "
                "which daskclust cannot follow. Rewrite the table's data files"
            )
        names[column.name] = field.name
    return names


def _field_id(field: pa.Field) -> int | None:
    text = (field.metadata or {}).get(FIELD_ID)
    return None if text is None else int(text)


def _nested_ids(kind: pa.DataType, place: tuple[str, ...] = ()) -> dict[tuple[str, ...], int]:
    """The id of each struct member at any depth. A list's element goes by no name, as writers differ on it."""
    ids = {}
    for child in map(kind.field, range(kind.num_fields)):
        is_member = pa.types.is_struct(kind)
        own_place = (*place, child.name if is_member else "")
        if is_member and (number := _field_id(child)) is not None:
            ids[own_place] = number
        ids |= _nested_ids(child.type, own_place)
    return ids
