import sys

import duckdb
import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely

from daskclust import InputError
from daskclust.io import points
from daskclust.io.geometry_columns import Geometry, marked
from daskclust.io.inputs import open_source
from daskclust.io.parquet.logical_types import LogicalType, TypeKeeper
from daskclust.io.points import read_points

TEXTS = ["POINT (10.5 59.25)", None, "POINT EMPTY", "POINT (-3 -4)"]
PLACES = [[59.25, 10.5], [np.nan] * 2, [np.nan] * 2, [-4, -3]]
FRAME = geopandas.GeoDataFrame(geometry=shapely.from_wkt(TEXTS), crs=4326)


def places_in(data):
    (tables,) = open_source(data).read_values(["geometry"]).collect(list, "")
    return np.vstack([read_points(table, "geometry") for table in tables])


def wkb_table(values, kind=None, crs=None):
    column = pa.array(values, kind or pa.binary())
    return pa.table([column], schema=pa.schema([marked(pa.field("g", column.type), Geometry.of(crs))]))


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
@pytest.mark.parametrize("crs", [4326, 3857, 4258])
def test_geoparquet_and_frames_give_degrees(tmp_path, encoding, crs):
    frame = FRAME.set_geometry(FRAME.force_3d(7)).to_crs(crs)
    frame.to_parquet(path := tmp_path / "a.parquet", geometry_encoding=encoding)
    for data in path, frame, pq.read_table(path), pa.table(frame.to_arrow(geometry_encoding=encoding)):
        np.testing.assert_allclose(places_in(data), PLACES, atol=1e-9)


@pytest.mark.parametrize("version", ["V1", "V2", "NONE"])
@pytest.mark.parametrize("crs", [None, 3857])
def test_what_duckdb_writes(tmp_path, version, crs):
    texts = pa.table({"text": shapely.to_wkt(FRAME.to_crs(crs or 4326).geometry.to_numpy(), -1)})
    kind = f"GEOMETRY('{pyproj.CRS(crs).to_json().replace(chr(39), '')}')" if crs else "GEOMETRY"
    with duckdb.connect() as database:
        database.register("texts", texts)
        query = f"SELECT text::{kind} AS geometry FROM texts"
        database.sql(f"COPY ({query}) TO '{tmp_path}/a.parquet' (GEOPARQUET_VERSION '{version}')")
    np.testing.assert_allclose(places_in(tmp_path), PLACES, atol=1e-9)


@pytest.mark.parametrize(("kind", "crs"), [("GEOGRAPHY", "OGC:CRS84"), ("GEOMETRY", "srid:3857")])
def test_parquets_own_types_as_arrow_writes_them(tmp_path, kind, crs):
    table = pa.table({"geometry": FRAME.to_crs(crs.replace("srid", "EPSG")).geometry.to_wkb().to_numpy()})
    pq.write_table(
        TypeKeeper({}, {"geometry": LogicalType(kind, crs)}, []).typed(table), tmp_path / "a", store_schema=False
    )
    np.testing.assert_allclose(places_in(tmp_path), PLACES, atol=1e-9)


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary_view()], ids=str)
def test_every_form_of_wkb_in_one_column(kind):
    shapes = shapely.set_srid(shapely.from_wkt(["POINT (1 2)", "POINT Z (1 2 3)", "POINT ZM (1 2 3 4)"]), 4326)
    forms = [{"flavor": "iso"}, {"flavor": "extended"}, {"include_srid": True}]
    values = [own for form in forms for order in (0, 1) for own in shapely.to_wkb(shapes, byte_order=order, **form)]
    table = wkb_table([None, *values, shapely.GeometryCollection().wkb], kind).slice(1)
    np.testing.assert_array_equal(read_points(table, "g"), [[2, 1]] * len(values) + [[np.nan] * 2])


@pytest.mark.parametrize(
    ("value", "crs", "message"),
    [
        (shapely.box(0, 0, 1, 1).wkb, None, "type polygon, and only points"),
        (shapely.Point(1, 2).wkb[:-1], None, "not a geometry in WKB"),
        (b"POINT (1 2)", None, "not a geometry in WKB"),
        (shapely.Point(5e5, 6e6).wkb, None, "not longitude and latitude"),
        (shapely.Point(1, 2).wkb, "EPSG:0", "cannot be converted"),
    ],
)
def test_what_is_no_place_is_refused(value, crs, message):
    with pytest.raises(InputError, match=message):
        read_points(wkb_table([shapely.Point(1, 2).wkb, value], crs=crs), "g")


def test_only_another_crs_needs_pyproj(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    points._transformer.cache_clear()
    assert read_points(wkb_table([shapely.Point(1, 2).wkb], crs="EPSG:4326"), "g").tolist() == [[2, 1]]
    with pytest.raises(InputError, match=r"daskclust\[geo\]"):
        read_points(wkb_table([shapely.Point(1, 2).wkb], crs="EPSG:3857"), "g")
