"""A geometry column's points, as degrees on WGS 84."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib.stride_tricks import sliding_window_view

from daskclust.errors import InputError
from daskclust.io.arrow_types import storage_of, without_views
from daskclust.io.geometry_columns import geometry_of
from daskclust.io.parquet.geo_metadata import LONGITUDE_LATITUDE

# WKB starts with a byte for the byte order and four for the type. PostGIS's form may then have four for an SRID.
HEADER_BYTES, SRID_BYTES, XY_BYTES = 5, 4, 16
EMPTY_BYTES = 9  # A header and a count of zero parts.
HAS_SRID, TYPE_BITS = 0x20000000, 0x0FFFFFFF
ISO_STEP = 1000  # ISO's form adds thousands to the type for Z and M.
POINT = 1
WKB_TYPES = {2: "linestring", 3: "polygon", 4: "multipoint", 5: "multilinestring", 6: "multipolygon", 7: "collection"}
MAX_DEGREES = 90, 360  # Of latitude, and of longitude, which some count from 0 to 360.


class Coordinates(NamedTuple):
    xy: np.ndarray
    """In the column's own CRS. NaN for a null, an empty geometry, or one that is not a point."""
    other_type: str | None = None
    """One such type, if there is any."""


def read_points(table: pa.Table, name: str) -> np.ndarray:
    """Each row's latitude and longitude, or NaN if it has no point."""
    if (geometry := geometry_of(table.field(name))) is None:
        if table[name].null_count == len(table):
            return np.full((len(table), 2), np.nan)
        raise InputError(
            f"column {name!r} was fitted as points, but here holds {table[name].type} with no geometry metadata. "
            "Give GeoParquet, Parquet's GEOMETRY type or a GeoDataFrame"
        )
    xy, other_type = coordinates(table, name)
    if other_type:
        raise InputError(
            f"column {name!r} holds geometries of the type {other_type}, and only points can be clustered. "
            "Make points of them, such as their centroids"
        )
    if geometry.crs:
        xy = np.column_stack(_transformer(geometry.crs, name).transform(*xy.T))
    elif not are_degrees(xy):
        raise InputError(
            f"column {name!r} has points that are not longitude and latitude in degrees, and names no other "
            "coordinate reference system (CRS). Write it with its true CRS"
        )
    xy[~np.isfinite(xy).all(axis=1)] = np.nan
    return np.ascontiguousarray(xy[:, ::-1])


def are_degrees(xy: np.ndarray) -> bool:
    return not (np.isfinite(xy) & (np.abs(xy) > MAX_DEGREES[::-1])).any()


def coordinates(table: pa.Table, name: str) -> Coordinates:
    geometry, column = geometry_of(table.field(name)), storage_of(table[name])
    if geometry and not geometry.may_hold_points:
        return Coordinates(np.full((len(table), 2), np.nan), geometry.types[0])
    parts = [_of_chunk(chunk, name) for chunk in column.chunks]
    xy = np.concatenate([np.empty((0, 2)), *(part.xy for part in parts)])
    return Coordinates(xy, min((part.other_type for part in parts if part.other_type), default=None))


def _of_chunk(chunk: pa.Array, name: str) -> Coordinates:
    xy, is_valid = np.full((len(chunk), 2), np.nan), chunk.is_valid().to_numpy(zero_copy_only=False)
    if not is_valid.any():
        return Coordinates(xy)
    chunk, other_type = chunk.cast(without_views(chunk.type)).drop_null(), None
    if pa.types.is_struct(chunk.type):
        xy[is_valid] = np.column_stack([chunk.field(axis).to_numpy(zero_copy_only=False) for axis in "xy"])
    elif pa.types.is_fixed_size_list(chunk.type):
        xy[is_valid] = chunk.flatten().to_numpy(zero_copy_only=False).reshape(len(chunk), -1)[:, :2]
    else:
        xy[is_valid], other_type = _of_wkb(chunk.cast(pa.large_binary()), name)
    return Coordinates(xy, other_type)


def _of_wkb(values: pa.Array, name: str) -> Coordinates:
    _, offsets, content = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    content, starts, lengths = np.frombuffer(content or b"", np.uint8), ends[:-1], np.diff(ends)
    damaged = InputError(f"column {name!r} has a value that is not a geometry in WKB. Set such values to null")
    if (lengths < EMPTY_BYTES).any() or (content[starts] > 1).any():
        raise damaged
    is_big_endian = content[starts] == 0
    codes = _numbers_at(content, starts + 1, is_big_endian, "<u4", 1)[:, 0]
    kinds, skipped = (codes & TYPE_BITS) % ISO_STEP, np.where(codes & HAS_SRID, SRID_BYTES, 0)
    is_point, xy = kinds == POINT, np.full((len(values), 2), np.nan)
    if (is_point & (lengths < HEADER_BYTES + skipped + XY_BYTES)).any():
        raise damaged
    if is_point.any():
        firsts = (starts + HEADER_BYTES + skipped)[is_point]
        xy[is_point] = _numbers_at(content, firsts, is_big_endian[is_point], "<f8", 2)
    others = kinds[~is_point & (lengths > EMPTY_BYTES + skipped)]
    return Coordinates(xy, WKB_TYPES.get(int(others.min()), f"number {others.min()}") if len(others) else None)


def _numbers_at(content: np.ndarray, starts: np.ndarray, is_big_endian: np.ndarray, kind: str, n: int) -> np.ndarray:
    """A row of `n` numbers from each start."""
    numbers = sliding_window_view(content, n * np.dtype(kind).itemsize)[starts].view(kind)
    numbers[is_big_endian] = numbers[is_big_endian].byteswap()
    return numbers


@lru_cache(maxsize=16)
def _transformer(crs: str, name: str) -> Any:
    try:
        import pyproj
    except ImportError:
        raise InputError(
            f"column {name!r} is not in WGS 84's degrees, and converting it needs pyproj: pip install 'daskclust[geo]'"
        ) from None
    try:
        # Geometries put east before north, whatever order their CRS gives its axes.
        return pyproj.Transformer.from_crs(crs, LONGITUDE_LATITUDE, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"column {name!r} has a coordinate reference system (CRS) that cannot be converted to longitude and "
            f"latitude ({str(error)[-200:]}). Write it with a CRS on the Earth, or cluster its x and y as numbers"
        ) from error
