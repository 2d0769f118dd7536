"""What kind of values an Arrow type holds."""

import re

import pyarrow as pa
from pyarrow import types

from daskclust.io.spark_vectors import as_lists, is_spark_vector

STRING_TYPES = (pa.string(), pa.large_string())


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type of the values, without dictionary encoding."""
    return kind.value_type if types.is_dictionary(kind) else kind


def is_text(kind: pa.DataType) -> bool:
    return plain_type(kind) in (*STRING_TYPES, pa.string_view())


def has_dictionary(kind: pa.DataType) -> bool:
    return "dictionary<" in str(kind)


def is_list(kind: pa.DataType) -> bool:
    """A tensor counts, as the list of its values. So does a Spark vector."""
    if types.is_primitive(kind):  # A small fit asks this a hundred times.
        return False
    checks = types.is_list, types.is_large_list, types.is_fixed_size_list, types.is_list_view, types.is_large_list_view
    return any(check(kind) for check in checks) or isinstance(kind, pa.FixedShapeTensorType) or is_spark_vector(kind)


def item_type(kind: pa.DataType) -> pa.DataType:
    """That of a list's items, or else the type itself."""
    if is_spark_vector(kind):
        return pa.float64()
    return kind.value_type if is_list(kind) else kind


def children_of(kind: pa.DataType) -> list[pa.Field]:
    """A struct's members, a list's element, or a map's key and value."""
    return [kind.key_field, kind.item_field] if types.is_map(kind) else list(map(kind.field, range(kind.num_fields)))


def with_children(kind: pa.DataType, children: list[pa.Field]) -> pa.DataType:
    """The same kind of struct, list or map, around other fields."""
    if types.is_struct(kind):
        return pa.struct(children)
    if types.is_map(kind):
        return pa.map_(*children)
    if types.is_fixed_size_list(kind):
        return pa.list_(*children, kind.list_size)
    return pa.large_list(*children) if types.is_large_list(kind) else pa.list_(*children)


def without_views(kind: pa.DataType) -> pa.DataType:
    """With plain text and bytes for their views, at any depth."""
    if not re.search("(string|binary)_view", str(kind)):
        return kind
    if not types.is_nested(kind):
        return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)
    return with_children(kind, [child.with_type(without_views(child.type)) for child in children_of(kind)])


def storage_of(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values of a tensor or a vector as plain lists, which is how Arrow's functions want them."""
    if is_spark_vector(column.type):
        return pa.chunked_array(map(as_lists, column.chunks), column.type.field("values").type)
    if not isinstance(column.type, pa.BaseExtensionType):
        return column
    return pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)


def is_number(kind: pa.DataType) -> bool:
    """Whether a column is a numeric feature without being named."""
    kind = item_type(kind)
    checks = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_duration
    return any(check(kind) for check in checks)


def can_be_number(kind: pa.DataType) -> bool:
    return is_number(plain_type(kind)) or types.is_temporal(kind)


def is_category(kind: pa.DataType) -> bool:
    """Whether a column is a categorical feature without being named."""
    checks = types.is_string, types.is_large_string, types.is_string_view, types.is_dictionary, types.is_boolean
    return any(check(kind) for check in checks)
