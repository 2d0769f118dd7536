"""pandas's metadata for the rows of several files. It casts each column to the dtype that this names."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

PANDAS = b"pandas"
UNNAMED_INDEX = "__index_level_0__"
MASKED_DTYPES = ("Int", "UInt", "Float", "boolean")


class RangeIndex(NamedTuple):
    """An index that pandas stored as a rule rather than as a column."""

    name: Any
    column: str
    """The name of the column that holds it once it is spelled out."""
    start: int
    step: int


def split_range_index(
    key_values: Mapping[bytes, bytes], names: list[str], n_rows: int
) -> tuple[Mapping[bytes, bytes], RangeIndex | None]:
    """A file's metadata without its range index, which describes its own rows only; and that index."""
    if PANDAS not in key_values:
        return key_values, None
    text, rule = _without_range(key_values[PANDAS])
    index = None
    if rule and len(range(rule["start"], rule["stop"], rule["step"])) == n_rows:
        name = rule["name"]
        index = RangeIndex(
            name, UNNAMED_INDEX if name is None or str(name) in names else str(name), rule["start"], rule["step"]
        )
    return {**key_values, PANDAS: text}, index


def merged_pandas(
    files: Sequence[tuple[pa.Schema, bytes | None]], schema: pa.Schema, indexes: Sequence[RangeIndex]
) -> bytes | None:
    """From each file's schema and metadata, that which is true of `schema`, which has the `indexes` as columns."""
    parsed = [(json.loads(text), stored) for stored, text in files if text]
    if not (documents := [document for document, _ in parsed]):
        return None
    per_file = [_entries(document, stored) for document, stored in parsed]
    columns = {}
    for field in schema:
        if entries := [own[field.name] for own in per_file if field.name in own]:
            is_unchanged = all(field.name in own.names and own.field(field.name).type == field.type for own, _ in files)
            columns[field.name] = _merged_entry(entries, field, is_unchanged)
    for index in indexes:
        columns.setdefault(index.column, _entry(index.name, index.column, "int64"))
    # A column is the index only if it is in every file.
    spelled_out = list(dict.fromkeys(index.column for index in indexes))
    own_indexes = [document["index_columns"] or spelled_out for document in documents]
    is_shared = len(documents) == len(files) and all(own == own_indexes[0] for own in own_indexes)
    merged = documents[0] | {"columns": list(columns.values()), "index_columns": own_indexes[0] if is_shared else []}
    if any(document.get("attributes") != merged.get("attributes") for document in documents):
        merged["attributes"] = {}
    return json.dumps(merged).encode()


def with_range_index(text: bytes, index: RangeIndex, n_rows: int) -> bytes:
    stop = index.start + index.step * n_rows
    rule = {"kind": "range", "name": index.name, "start": index.start, "stop": stop, "step": index.step}
    return json.dumps(json.loads(text) | {"index_columns": [rule]}).encode()


def pandas_for_output(text: bytes, schema: pa.Schema) -> bytes:
    """pandas casts all column names to the type of the original ones, which `cluster` or a hive key may not fit."""
    document = json.loads(text)
    document["columns"] = [entry for entry in document["columns"] if _field_name(entry) in schema.names]
    document["index_columns"] = [
        own for own in document["index_columns"] if not isinstance(own, str) or own in schema.names
    ]
    levels, entries = document.get("column_indexes") or [], document["columns"]
    if all(level["pandas_type"] in ("unicode", "string") for level in levels):
        if len(levels) > 1:  # A MultiIndex, whose names are tuples as text.
            known = set(map(_field_name, entries))
            padding = ("",) * (len(levels) - 1)
            entries += [_entry(str((f.name, *padding)), f.name, "object") for f in schema if f.name not in known]
    else:
        if len(levels) == 1 and levels[0]["pandas_type"].startswith(("int", "uint")):
            for entry in entries:
                if isinstance(entry["name"], str) and entry["name"].removeprefix("-").isdecimal():
                    entry["field_name"], entry["name"] = _field_name(entry), int(entry["name"])
        document["column_indexes"] = []
    return json.dumps(document).encode()


@lru_cache(64)
def _without_range(text: bytes) -> tuple[bytes, dict[str, Any] | None]:
    document = json.loads(text)
    indexes = document.get("index_columns", [])
    rules = [index for index in indexes if isinstance(index, dict)]
    document["index_columns"] = [index for index in indexes if isinstance(index, str)]
    return json.dumps(document).encode(), rules[0] if len(indexes) == len(rules) == 1 else None


def _entries(document: dict[str, Any], stored: pa.Schema) -> dict[str, dict[str, Any]]:
    """By column. pandas also lists the keys that it moved into folder names, with dtypes that those have lost."""
    entries, names = {}, set(stored.names)
    for entry in document["columns"]:
        if (name := _field_name(entry)) in names:
            entries[name] = entry
        elif name in document["index_columns"]:  # pandas cannot restore an index that has no entry.
            entries[name] = _entry(entry["name"], name, "object")
    return entries


def _merged_entry(entries: list[dict[str, Any]], field: pa.Field, is_unchanged: bool) -> dict[str, Any]:
    dtypes = {str(entry["numpy_type"]) for entry in entries}
    if is_unchanged and len(dtypes) == 1:
        return entries[0]
    kind = field.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        if any(dtype.endswith("[pyarrow]") for dtype in dtypes):
            dtype = f"{kind}[pyarrow]"
        elif pa.types.is_floating(kind) and not any(dtype.startswith(MASKED_DTYPES) for dtype in dtypes):
            dtype = f"float{kind.bit_width}"
        else:  # Files may lack the column, and NumPy's integers would become floats beside a null.
            dtype = _masked_dtype(kind)
        return _entry(entries[0]["name"], field.name, dtype)
    if len(dtypes) == 1 and not pa.types.is_temporal(kind):
        return entries[0]
    return _entry(entries[0]["name"], field.name, "object")


def _masked_dtype(kind: pa.DataType) -> str:
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_floating(kind):
        return f"Float{max(kind.bit_width, 32)}"
    return f"{'UInt' if pa.types.is_unsigned_integer(kind) else 'Int'}{kind.bit_width}"


def _entry(name: Any, field_name: str, dtype: str) -> dict[str, Any]:
    """With the dtype `object`, pandas follows the Arrow type."""
    return {"name": name, "field_name": field_name, "pandas_type": "object", "numpy_type": dtype, "metadata": None}


def _field_name(entry: dict[str, Any]) -> str:
    return entry.get("field_name") or str(entry["name"])
