"""Which geometry columns can be clustered as places."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import total
from daskclust.io.geometry_columns import Geometry, geometry_of
from daskclust.io.points import are_degrees, coordinates
from daskclust.io.source import Source

GEOMETRY, NOT_POINTS, NOT_DEGREES = "a geometry", "a geometry other than points", "points with no known CRS"


def geometries(source: Source, columns: Sequence[str]) -> dict[str, Geometry]:
    return {name: own for name in columns if (own := geometry_of(source.schema.field(name)))}


def is_one_geometry(source: Source, columns: Sequence[str]) -> bool:
    return len(columns) == 1 and bool(geometries(source, columns))


def find_points(source: Source, columns: Sequence[str]) -> str | None:
    """Of those that hold places: the primary geometry, or else the first."""
    found = geometries(source, columns)
    ranked = sorted(found, key=lambda name: not found[name].is_primary)
    return next((name for name in ranked if why_not_places(source, name) is None), None)


def why_not_places(source: Source, name: str) -> str | None:
    """By a geometry column's values, since Parquet's own types do not declare what they hold."""
    geometry = geometries(source, [name])[name]
    if not geometry.may_hold_points:
        return NOT_POINTS
    if name not in source.known.point_counts:
        counts = source.read([name]).map(_count, name).reduce(total, "Looking for places")
        source.known.point_counts[name] = [0] * 4 if counts is None else counts.tolist()
    n_rows, n_points, has_others, exceeds_degrees = source.known.point_counts[name]
    if has_others or (exceeds_degrees and not geometry.crs):
        return NOT_POINTS if has_others else NOT_DEGREES
    return "mostly null" if 2 * n_points < n_rows else None


def _count(table: pa.Table, name: str) -> np.ndarray:
    xy, other_type = coordinates(table, name)
    return np.array([len(xy), np.isfinite(xy).all(axis=1).sum(), other_type is not None, not are_degrees(xy)])
