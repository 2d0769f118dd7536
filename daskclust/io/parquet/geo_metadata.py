"""GeoParquet's metadata for the rows of several files."""

import json
from collections.abc import Sequence
from typing import Any

from daskclust.errors import InputError
from daskclust.formatting import display

GEO = b"geo"
LONGITUDE_LATITUDE = "OGC:CRS84"  # What a column with no `crs` is in.


def merged_geo(documents: Sequence[tuple[str, bytes | None]]) -> bytes | None:
    """From each file's path and metadata."""
    parsed = [(path, json.loads(text)) for path, text in documents if text]
    if not parsed:
        return None
    columns: dict[str, list[tuple[str, dict[str, Any]]]] = {}
    for path, document in parsed:
        for name, column in document["columns"].items():
            columns.setdefault(name, []).append((path, column))
    is_complete = len(parsed) == len(documents)
    merged = {name: _merged_column(name, own, is_complete) for name, own in columns.items()}
    return json.dumps(parsed[0][1] | {"columns": merged}).encode()


def geo_for_output(text: bytes, names: Sequence[str]) -> bytes | None:
    """Without the columns that are not written."""
    document = json.loads(text)
    if not (columns := {name: own for name, own in document["columns"].items() if name in names}):
        return None
    for own in columns.values():
        if any(path[0] not in names for path in own.get("covering", {}).get("bbox", {}).values()):
            del own["covering"]
    primary = document.get("primary_column") if document.get("primary_column") in columns else next(iter(columns))
    return json.dumps(document | {"columns": columns, "primary_column": primary}).encode()


def _merged_column(name: str, per_file: list[tuple[str, dict[str, Any]]], is_complete: bool) -> dict[str, Any]:
    first_path, first = per_file[0]
    for path, column in per_file:
        if difference := _difference(first, column):
            raise InputError(
                f"the geometry column {name!r} has one {difference} in {display(first_path)} and another in "
                f"{display(path)}. Convert the files to one"
            )
    columns = [column for _, column in per_file]
    merged = {
        key: value
        for key, value in first.items()
        if key == "crs" or (key != "bbox" and all(column.get(key) == value for column in columns))
    }
    kinds = [column.get("geometry_types", []) for column in columns]
    merged["geometry_types"] = sorted(set().union(*kinds)) if is_complete and all(kinds) else []  # Empty is unknown.
    if is_complete and (box := _bounding_box([column.get("bbox") for column in columns])):
        merged["bbox"] = box
    return merged


def _difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    """What would make the same bytes mean different places."""
    if crs_identity(one.get("crs", LONGITUDE_LATITUDE)) != crs_identity(other.get("crs", LONGITUDE_LATITUDE)):
        return "coordinate reference system (CRS)"
    if one.get("edges", "planar") != other.get("edges", "planar"):
        return "kind of edge"
    return next((key for key in ("encoding", "epoch") if one.get(key) != other.get(key)), None)


def crs_identity(crs: Any) -> Any:
    """PROJJSON is spelled differently by each version of PROJ, so its code is compared if it has one."""
    if isinstance(crs, dict):
        if "id" not in crs:
            return {key: value for key, value in crs.items() if key != "$schema"}
        crs = f"{crs['id']['authority']}:{crs['id']['code']}"
    return LONGITUDE_LATITUDE if crs == "EPSG:4326" else crs  # GeoParquet puts longitude first in both.


def _bounding_box(boxes: list[Any]) -> list[float] | None:
    if not all(boxes) or len(set(map(len, boxes))) > 1:
        return None
    n_axes = len(boxes[0]) // 2
    if not all(box[0] <= box[n_axes] for box in boxes):  # It crosses the date line, or is NaN for want of rows.
        return None
    ends = list(zip(*boxes, strict=True))
    return [*map(min, ends[:n_axes]), *map(max, ends[n_axes:])]
