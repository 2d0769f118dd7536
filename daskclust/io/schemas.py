"""One schema for files whose columns differ in order, presence or width."""

import re
from collections.abc import Sequence

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.footers import Footer

# Writers' own copies of the schema. Left in the output, they would hide the new columns from those tools.
STALE_METADATA = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema", b"avro.schema")


def common_schema(footers: Sequence[Footer]) -> tuple[pa.Schema, list[str]]:
    """The schema that holds every file's values, and which of its columns are hive keys."""
    # Writers guess the types of a file with no rows, so such a file gets no say.
    footers = [footer for footer in footers if any(footer.group_rows)] or footers
    fields: dict[str, pa.Field] = {}
    layouts: list[pa.Schema] = []
    for footer in footers:
        if footer.schema not in layouts[-8:]:
            layouts.append(footer.schema)
            for field in footer.schema:
                fields[field.name] = _widen(fields.get(field.name, field), field, footer)
    for name in {name for layout in layouts for name in fields.keys() - set(layout.names)}:
        fields[name] = fields[name].with_nullable(True)
    keys = list(dict.fromkeys(key for footer in footers for key in footer.file.keys))
    for key in keys:
        fields.setdefault(key, pa.field(key, _key_type({footer.file.keys.get(key) for footer in footers})))
    metadata = {key: value for key, value in (layouts[0].metadata or {}).items() if key not in STALE_METADATA}
    return pa.schema(fields.values(), metadata), keys


def conform(batch: pa.RecordBatch, schema: pa.Schema, footer: Footer) -> pa.RecordBatch:
    """Give one file's rows the common schema, without changing a value."""
    if batch.schema.equals(schema):
        return batch
    columns, present = [], set(batch.schema.names)
    for field in schema:
        if field.name in present:
            column = batch.column(field.name)
        else:
            column = pa.repeat(pa.scalar(footer.file.keys.get(field.name)), len(batch))
        try:
            if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(column.type):
                column = column.cast(field.type.value_type).dictionary_encode()
            columns.append(column if column.type == field.type else column.cast(field.type))
        except pa.ArrowException as error:
            raise InputError(
                f"column {field.name!r} is {column.type} in {display(footer.file.path)} and {field.type} "
                f"in other files, which would change its values ({error}). Give it one type in every file"
            ) from error
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type of the values, without dictionary encoding."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def has_dictionary(kind: pa.DataType) -> bool:
    return "dictionary<" in str(kind)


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
    return pa.types.is_decimal(kind) + sum(_decimals(kind.field(child).type) for child in range(kind.num_fields))


def _key_type(spellings: set[str | None]) -> pa.DataType:
    """Integers, as other readers give, unless that would lose a spelling such as 00123."""
    present = [text for text in spellings if text is not None]
    if present and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in present):
        return pa.int32() if all(abs(int(text)) < 2**31 for text in present) else pa.int64()
    return pa.string()
