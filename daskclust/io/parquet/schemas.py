"""One schema for files whose columns differ in order, presence or width."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.arrow_types import children_of, plain_type
from daskclust.io.parquet.footers import Footer
from daskclust.io.parquet.metadata import common_metadata
from daskclust.io.parquet.pandas_metadata import RangeIndex
from daskclust.io.tables.table import File


def with_rows(footers: Sequence[Footer]) -> Sequence[Footer]:
    """Writers guess the types of a file with no rows, so such a file gets no say."""
    return [footer for footer in footers if footer.n_rows] or footers


def common_schema(footers: Sequence[Footer], ruled_out: Sequence[File] = ()) -> tuple[pa.Schema, list[str]]:
    """The schema that holds every file's values, and which of its columns are partition keys.

    The folders of files that a filter has `ruled_out` still have a say in the keys' types.
    """
    footers = with_rows(footers)
    fields: dict[str, pa.Field] = {}
    layouts: list[pa.Schema] = []
    for footer in footers:
        if footer.schema not in layouts[-8:]:
            layouts.append(footer.schema)
            for field in footer.schema:
                fields[field.name] = _widen(fields.get(field.name, field), field, footer)
    for name in {name for layout in layouts for name in fields.keys() - set(layout.names)}:
        fields[name] = fields[name].with_nullable(True)
    indexes = _indexes_to_spell_out(footers, fields)
    for index in indexes:
        fields.setdefault(index.column, pa.field(index.column, pa.int64()))
    keys = []
    for key in dict.fromkeys(key for footer in footers for key in footer.file.keys):
        values = {footer.file.keys.get(key) for footer in footers}
        values |= {file.keys[key] for file in ruled_out if key in file.keys}
        # One folder that is named like a stored column may be so by chance, far above the dataset.
        if key not in fields or len(values) > 1 or footers[0].file.table:
            keys.append(key)
        if key not in fields:
            fields[key] = pa.field(key, key_type(values))
    schema = pa.schema(fields.values())
    return schema.with_metadata(common_metadata(footers, schema, indexes)), keys


def conform(batch: pa.RecordBatch, schema: pa.Schema, footer: Footer, first_row: int) -> pa.RecordBatch:
    """Give rows of one file, from its row `first_row` on, the common schema, without changing a value."""
    if batch.schema.equals(schema):
        return batch
    columns, present = [], set(batch.schema.names)
    for field in schema:
        column = batch[field.name] if field.name in present else _unstored(field, footer, first_row, len(batch))
        try:
            columns.append(_cast(column, field.type))
        except pa.ArrowException as error:
            raise InputError(
                f"column {field.name!r} is {column.type} in {display(footer.file.path)} and {field.type} "
                f"in other files, which would change its values ({error}). Give it one type in every file"
            ) from error
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _indexes_to_spell_out(footers: Sequence[Footer], fields: dict[str, pa.Field]) -> list[RangeIndex]:
    """A range index becomes a column if it has a name, or if other files store the same index as one."""
    indexes = {footer.range_index.column: footer.range_index for footer in footers if footer.range_index}
    return [index for index in indexes.values() if index.name is not None or index.column in fields]


def _unstored(field: pa.Field, footer: Footer, first_row: int, n_rows: int) -> pa.Array:
    """A column that the file lacks: its range index, a partition key, or nulls."""
    if (index := footer.range_index) and index.column == field.name:
        return pa.array(index.start + index.step * np.arange(first_row, first_row + n_rows))
    if (value := footer.file.keys.get(field.name)) is None:
        return pa.nulls(n_rows, field.type)
    return pa.repeat(pa.scalar(value, footer.schema.field(field.name).type if footer.file.table else None), n_rows)


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    if pa.types.is_dictionary(kind) and not pa.types.is_dictionary(column.type):
        column = column.cast(kind.value_type).dictionary_encode()
    return column.cast(kind)


def _widen(known: pa.Field, new: pa.Field, footer: Footer) -> pa.Field:
    for pair in ([known, new], [field.with_type(plain_type(field.type)) for field in (known, new)]):
        try:
            wider = pa.unify_schemas([pa.schema([field]) for field in pair], promote_options="permissive")[0]
        except pa.ArrowException:
            continue
        # Arrow would turn a decimal into a float, and its cast does not check what that loses.
        if _decimals(wider.type) >= max(_decimals(known.type), _decimals(new.type)):
            return wider
    raise InputError(
        f"column {new.name!r} is {new.type} in {display(footer.file.path)} but {known.type} in earlier "
        "files. Give it one type in every file"
    )


def _decimals(kind: pa.DataType) -> int:
    return pa.types.is_decimal(kind) + sum(_decimals(child.type) for child in children_of(kind))


def key_type(spellings: set[str | None]) -> pa.DataType:
    """Integers, as other readers give, unless that would lose a spelling such as 00123."""
    present = [text for text in spellings if text is not None]
    if present and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in present):
        return pa.int32() if all(abs(int(text)) < 2**31 for text in present) else pa.int64()
    return pa.string()
