"""Parquet types that Arrow reads as plainer ones, and how to write them back."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.errors import InputError, listed
from daskclust.io.parquet.decoding import leaf_columns
from daskclust.io.parquet.geo_metadata import LONGITUDE_LATITUDE, crs_identity


class LogicalType(NamedTuple):
    name: str
    crs: str | None = None


LogicalTypes = Mapping[str, frozenset[LogicalType]]
"""Those of each column's leaves. A column with none of note is left out."""

# Which of these a column gets is one setting for the whole file, so the plain two are of note as well.
INT96, TIMESTAMP, TIMETZ, TIME = map(LogicalType, ("INT96", "TIMESTAMP", "TIMETZ", "TIME"))
VARIANT = LogicalType("VARIANT")
SPATIAL = ("GEOMETRY", "GEOGRAPHY")
LOST_AS = {  # What is left of the types that pyarrow cannot write, or cannot always.
    "INTERVAL": "its 12 bytes",
    "VARIANT": "a struct of its encoded parts",
    "BSON": "binary",
    "TIMETZ": "a time in UTC with no zone",
    "GEOMETRY": "WKB in binary",
    "GEOGRAPHY": "WKB in binary",
}


def special_types(parquet: pq.ParquetFile, schema: pa.Schema) -> LogicalTypes:
    kinds = {field.name: field.type for field in schema if not _is_plain(field.type)}
    found: dict[str, frozenset[LogicalType]] = {}
    for leaf, name in enumerate(leaf_columns(parquet) if kinds else ()):
        if name in kinds and (own := _logical_type(parquet.schema.column(leaf))):
            found[name] = found.get(name, frozenset()) | {own}
    # VARIANT marks a group of leaves, and pyarrow shows a group's type only in print.
    candidates = [name for name, kind in kinds.items() if "metadata: binary" in str(kind)]
    printed = re.split(r"\n  (?=\w)", str(parquet.schema)) if candidates else []
    for name in candidates:
        if any("(Variant(" in own and re.match(rf"\w+ group \S+ {re.escape(name)} [({{]", own) for own in printed):
            found[name] = found.get(name, frozenset()) | {VARIANT}
    return found


def common_types(per_file: Iterable[LogicalTypes]) -> LogicalTypes:
    merged: dict[str, frozenset[LogicalType]] = {}
    for types in per_file:
        for name, own in types.items():
            merged[name] = merged.get(name, frozenset()) | own
    for name, own in merged.items():
        systems = [crs_identity(_parsed(kind.crs)) for kind in own if kind.name in SPATIAL]
        if any(other != systems[0] for other in systems):
            raise InputError(
                f"column {name!r} has different coordinate reference systems in different files. Convert them to one"
            )
    return merged


def native_systems(types: LogicalTypes, schema: pa.Schema) -> dict[str, str]:
    """The CRS of each column that is itself a GEOMETRY or a GEOGRAPHY."""
    flat = {name: own for name, own in types.items() if not pa.types.is_nested(schema.field(name).type)}
    return {name: kind.crs for name, own in flat.items() for kind in sorted(own, key=str) if kind.crs}


class TypeKeeper(NamedTuple):
    """What a writer needs in order to keep the input's Parquet types."""

    options: dict[str, bool]
    """For `ParquetWriter`."""
    spatial: dict[str, LogicalType]
    notes: list[str]
    """On the types that cannot be kept."""

    @classmethod
    def plan(cls, types: LogicalTypes, schema: pa.Schema, int96_unit: str) -> Self:
        present = frozenset().union(*types.values())
        # Dates that overflow nanoseconds are not written as INT96, since pyarrow and pandas would misread them.
        keeps_int96 = INT96 in present and TIMESTAMP not in present and int96_unit == "ns"
        keeps_zones = TIMETZ in present and TIME not in present
        spatial = {
            name: min(own, key=str)
            for name, own in types.items()
            if len(names := {kind.name for kind in own}) == 1
            and names <= set(SPATIAL)
            and schema.field(name).type in (pa.binary(), pa.large_binary())
        }
        lost: dict[str, list[str]] = {}
        for name, own in types.items():
            for type_name in sorted({kind.name for kind in own} & LOST_AS.keys()):
                if name not in spatial and not (type_name == TIMETZ.name and keeps_zones):
                    lost.setdefault(type_name, []).append(name)
        notes = [
            f"pyarrow cannot write the Parquet type {type_name} for {listed(names)}, "
            f"so the labels hold {LOST_AS[type_name]}."
            for type_name, names in lost.items()
        ]
        options = {"use_deprecated_int96_timestamps": keeps_int96, "write_time_adjusted_to_utc": keeps_zones}
        return cls(options, spatial, notes)

    def typed(self, table: pa.Table) -> pa.Table:
        """Arrow writes the spatial types only from GeoArrow's extension type."""
        for name, kind in self.spatial.items():
            position, column = table.schema.get_field_index(name), table[name]
            details = {"crs": _parsed(kind.crs)} | ({"edges": "spherical"} if kind.name == "GEOGRAPHY" else {})
            wkb = _Wkb(column.type, json.dumps(details).encode())
            table = table.set_column(position, table.field(position).with_type(wkb), wkb.wrap_array(column))
        return table


class _Wkb(pa.ExtensionType):
    """Never registered, so that it cannot change what any other code in the process reads."""

    def __init__(self, storage_type: pa.DataType, details: bytes) -> None:
        self.details = details
        super().__init__(storage_type, "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return self.details

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: pa.DataType, details: bytes) -> Self:
        return cls(storage_type, details)


def _is_plain(kind: pa.DataType) -> bool:
    checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_string, pa.types.is_large_string
    return any(check(kind) for check in checks)


def _logical_type(leaf: pq.ColumnSchema) -> LogicalType | None:
    if leaf.physical_type == "INT96":
        return INT96
    details = json.loads(leaf.logical_type.to_json())
    name = details["Type"].upper()
    if name == "TIME" and details["isAdjustedToUTC"]:
        return TIMETZ
    if name in SPATIAL:
        return LogicalType(name, details.get("crs") or LONGITUDE_LATITUDE)
    return LogicalType(name) if name in (TIME.name, TIMESTAMP.name, *LOST_AS) else None


def _parsed(crs: Any) -> Any:
    """A CRS is a code such as EPSG:3857, or PROJJSON."""
    return json.loads(crs) if crs.startswith("{") else crs
