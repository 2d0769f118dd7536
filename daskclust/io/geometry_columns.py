"""Which columns hold geometries, and in which coordinate reference system (CRS).

Each format says so in its own way. A source restates it as one mark on the column's field, which then travels with
every chunk, so that whatever reads the points knows their CRS.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import pyarrow as pa

from daskclust.io.parquet.geo_metadata import GEO, LONGITUDE_LATITUDE, crs_identity

MARK = b"daskclust.geometry"
EXTENSION_NAME, EXTENSION_DETAILS = b"ARROW:extension:name", b"ARROW:extension:metadata"
DEGREES = (LONGITUDE_LATITUDE, "OGC:CRS84h", "EPSG:4979")  # WGS 84, and its two forms with heights.


class Geometry(NamedTuple):
    crs: str | None
    """As PROJ reads it. None for WGS 84's degrees, which are also assumed where the CRS is unknown."""
    types: list[str]
    """Those that the writer declared, in lower case and without Z or M. Empty if it declared none."""
    is_primary: bool = False

    @classmethod
    def of(cls, crs: Any, encoding: str = "WKB", types: Sequence[str] = (), is_primary: bool = False) -> Self:
        """From a CRS as a code or as PROJJSON, and a GeoParquet or GeoArrow encoding."""
        crs = json.loads(crs) if isinstance(crs, str) and crs.startswith("{") else crs
        text = None if not crs or crs_identity(crs) in DEGREES else crs if isinstance(crs, str) else json.dumps(crs)
        declared = types if encoding.lower() == "wkb" else [encoding]
        return cls(text, sorted({name.split()[0].lower() for name in declared}), is_primary)

    @property
    def may_hold_points(self) -> bool:
        return not self.types or "point" in self.types


def geometry_of(field: pa.Field) -> Geometry | None:
    mark = (field.metadata or {}).get(MARK)
    return Geometry(*json.loads(mark)) if mark else None


def marked(field: pa.Field, geometry: Geometry | None) -> pa.Field:
    return field.with_metadata((field.metadata or {}) | {MARK: json.dumps(geometry)}) if geometry else field


def with_marks(schema: pa.Schema, native: Mapping[str, str] | None = None) -> pa.Schema:
    """`native` has the CRS of each column of Parquet's own GEOMETRY or GEOGRAPHY type."""
    metadata = schema.metadata or {}
    geo = json.loads(metadata.get(GEO, b"{}"))
    systems = {name: _native_crs(crs, metadata) for name, crs in (native or {}).items()}
    fields = []
    geometry: Geometry | None
    for field in schema:
        if (column := geo.get("columns", {}).get(field.name)) is not None:
            crs, is_primary = column.get("crs", systems.get(field.name)), field.name == geo.get("primary_column")
            geometry = Geometry.of(crs, column.get("encoding", "WKB"), column.get("geometry_types", []), is_primary)
        else:
            geometry = Geometry.of(systems[field.name]) if field.name in systems else _geoarrow(field)
        fields.append(marked(field, geometry))
    return pa.schema(fields, schema.metadata)


def with_marks_of(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A table made of some of the schema's columns, with their marks."""
    for position, field in enumerate(table.schema):
        if geometry := geometry_of(schema.field(field.name)):
            table = table.set_column(position, marked(field, geometry), table.column(position))
    return table


def without_mark(field: pa.Field) -> pa.Field:
    if not geometry_of(field):
        return field
    others = {key: value for key, value in field.metadata.items() if key != MARK}
    return field.with_metadata(others) if others else field.remove_metadata()


def _native_crs(crs: str, metadata: Mapping[bytes, bytes]) -> str | None:
    """Parquet may also give an SRID, where 0 is unknown, or the key of the metadata that holds the CRS."""
    scheme, _, rest = crs.partition(":")
    if scheme == "srid":
        return None if rest == "0" else f"EPSG:{rest}"
    return metadata.get(rest.encode(), crs.encode()).decode() if scheme == "projjson" else crs


def _geoarrow(field: pa.Field) -> Geometry | None:
    """Arrow leaves an extension in the field's metadata, unless some library has registered it."""
    if isinstance(field.type, pa.ExtensionType):
        name, details = field.type.extension_name, field.type.__arrow_ext_serialize__()
    else:
        metadata = field.metadata or {}
        name, details = metadata.get(EXTENSION_NAME, b"").decode(), metadata.get(EXTENSION_DETAILS)
    if not name.startswith("geoarrow."):
        return None
    return Geometry.of(json.loads(details or b"{}").get("crs"), name.removeprefix("geoarrow."))
