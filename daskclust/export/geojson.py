"""A model of places as GeoJSON (RFC 7946)."""

import json
from typing import Any

from daskclust.explain.outlines import Outline
from daskclust.geometry.contours import Polygon
from daskclust.methods.places import outliner_of
from daskclust.model.levels import Level
from daskclust.model.model import Model

DEGREE_DECIMALS = 7  # A centimetre. Coarser rounding could make the corners of a small outline meet.
KM_DECIMALS = 3


def to_geojson(model: Model) -> str:
    """A FeatureCollection, with a line for each cluster."""
    outliner, level = outliner_of(model), model.clusters
    features = (_feature(level, position, outliner.outline(position)) for position in range(len(level.ids)))
    lines = ",\n".join(json.dumps(feature, allow_nan=False, separators=(",", ":")) for feature in features)
    return f'{{"type":"FeatureCollection","features":[\n{lines}\n]}}\n'


def _feature(level: Level, position: int, outline: Outline) -> dict[str, Any]:
    label = int(level.ids[position])
    properties: dict[str, Any] = {"cluster": label}
    if label in level.names:
        properties["name"] = level.names[label]
    properties |= {
        "size": level.sizes[position].item(),
        "centre_longitude": round(outline.longitude, DEGREE_DECIMALS),
        "centre_latitude": round(outline.latitude, DEGREE_DECIMALS),
        "radius_km": round(outline.radius_km, KM_DECIMALS),
    }
    return {"type": "Feature", "id": label, "properties": properties, "geometry": _geometry(outline.polygons)}


def _geometry(polygons: list[Polygon]) -> dict[str, Any] | None:
    """Always a MultiPolygon, since a layer of a GIS holds one type."""
    coordinates = [[ring.round(DEGREE_DECIMALS).tolist() for ring in polygon] for polygon in polygons]
    return {"type": "MultiPolygon", "coordinates": coordinates} if coordinates else None
