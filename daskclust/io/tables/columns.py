"""Matching a table's columns with those of its files."""

from collections.abc import Mapping
from typing import NamedTuple

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.arrow_types import children_of, with_children

FIELD_ID = b"PARQUET:field_id"
DROPPED = "__dropped__"  # No table's field has this name, so the cast to the table's type leaves it out.


class TableColumns(NamedTuple):
    """A table's present columns, which its older files may lack, or hold under other names or narrower types."""

    schema: pa.Schema
    with_ids: pa.Schema | None = None
    """The same with field ids, if the format matches columns by id rather than by name."""
    ids_by_name: Mapping[tuple[int | None, str], int] = {}
    """For files that were written without ids: the id of a field, by its parent's id and its own name."""


def stored_names(columns: TableColumns, stored: pa.Schema, path: str) -> dict[str, str]:
    """For each of the table's columns that a file holds, its name in that file."""
    if columns.with_ids is None:
        by_lower_case = {name.lower(): name for name in stored.names}  # Delta's names ignore case.
        return {name: by_lower_case[name.lower()] for name in columns.schema.names if name.lower() in by_lower_case}
    by_id = {_stored_id(columns, field, None): field for field in stored}
    if list(by_id) == [None]:
        raise InputError(f"{display(path)} has no field ids, and its table no name mapping, to match its columns by")
    return {column.name: by_id[_field_id(column)].name for column in columns.with_ids if _field_id(column) in by_id}


def with_present_names(columns: TableColumns, array: pa.Array, name: str) -> pa.Array:
    """A file's values of the column `name`, with the fields inside them named as the table now names them."""
    if columns.with_ids is None or not pa.types.is_nested(array.type):
        return array
    return array.view(_renamed_type(columns, array.type, columns.with_ids.field(name)))


def _renamed_type(columns: TableColumns, stored: pa.DataType, present: pa.Field) -> pa.DataType:
    if not pa.types.is_nested(stored):
        return stored
    successors = children_of(present.type)
    if pa.types.is_struct(stored):  # The parts of a list or a map cannot be dropped or reordered.
        by_id = {_field_id(member): member for member in successors}
        successors = [by_id.get(_stored_id(columns, member, _field_id(present))) for member in stored]
    children = [
        child.with_name(DROPPED)
        if successor is None
        else pa.field(successor.name, _renamed_type(columns, child.type, successor), child.nullable)
        for child, successor in zip(children_of(stored), successors, strict=True)
    ]
    return with_children(stored, children)


def _stored_id(columns: TableColumns, field: pa.Field, parent: int | None) -> int | None:
    return _field_id(field) or columns.ids_by_name.get((parent, field.name))


def _field_id(field: pa.Field) -> int | None:
    text = (field.metadata or {}).get(FIELD_ID)
    return None if text is None else int(text)
