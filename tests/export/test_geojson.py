import json
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import shapely
from click.testing import CliRunner

from daskclust import DPOPTICS, CoupledKPrototypes, GridKMeans, InputError
from daskclust.cli.commands import daskclust
from daskclust.export.geojson import to_geojson
from daskclust.model.levels import MAIN
from tests.places import DATE_LINE, GLOBE, OSLO, POLE, SIZES, TRUTH, as_columns, as_geometry, discs
from tests.support import blobs, run


@pytest.fixture(autouse=True)
def _coarse_grids(monkeypatch):
    monkeypatch.setattr("daskclust.explain.outlines.MAX_CELLS", 60)


def exported(model):
    """Each feature's properties, and its shape, which must be as RFC 7946 wants it."""
    features = json.loads(to_geojson(model))["features"]
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    for shape in shapes:
        assert shape.is_valid
        assert shapely.box(-180, -90, 180, 90).covers(shape)
        assert all(part.exterior.is_ccw and not any(hole.is_ccw for hole in part.interiors) for part in shape.geoms)
    return [feature["properties"] for feature in features], shapes


@pytest.mark.parametrize(
    "centres", [OSLO, DATE_LINE, POLE, -np.array(POLE)], ids=["city", "date line", "north", "south"]
)
@pytest.mark.parametrize("estimator", [DPOPTICS(eps=0.5), DPOPTICS(3, assign_noise=True), GridKMeans(3)], ids=str)
def test_outlines_hold_their_rows_and_little_else(centres, estimator):
    points = discs(centres)
    properties, shapes = exported(estimator.fit(as_geometry(points)).model_)
    for label, (own, shape) in enumerate(zip(properties, shapes, strict=True)):
        assert (own["cluster"], own["size"]) == (label, SIZES[label])
        assert GLOBE.inv(own["centre_longitude"], own["centre_latitude"], *centres[label])[2] < 150
        assert 0.9 < own["radius_km"] < 1.25
        is_inside = shapely.intersects_xy(shape, *points.T)
        assert is_inside[label == TRUTH].mean() > 0.99
        assert not is_inside[label != TRUTH].any()
        assert 2.5 < GLOBE.geometry_area_perimeter(shape)[0] / 1e6 < 8
    if centres is DATE_LINE:
        assert [len(shape.geoms) for shape in shapes] == [2, 1, 1]


def test_a_ring_has_a_hole_for_the_cluster_inside_it():
    ring = np.column_stack(GLOBE.fwd(np.zeros(360), np.zeros(360), np.arange(360), np.full(360, 5000))[:2])
    rows = as_columns(np.vstack([ring, np.zeros((20, 2))]))
    properties, (outer, inner) = exported(DPOPTICS(eps=0.4, metric="haversine").fit(rows).model_)
    assert len(outer.geoms[0].interiors) == 1
    assert outer.disjoint(inner)
    assert [own["radius_km"] for own in properties] == pytest.approx([5, 0], abs=0.01)


@pytest.mark.parametrize("scale", [None, "auto"])
def test_plain_degrees_up_to_360_and_names(scale):
    points = discs(DATE_LINE, 5)
    model = GridKMeans(3, scale=scale).fit(as_columns(points).assign(lon=points[:, 0] % 360)).model_
    properties, shapes = exported(model.with_level(MAIN, replace(model.clusters, names={1: 'Île "A"'})))
    assert [own.get("name") for own in properties] == [None, 'Île "A"', None]
    assert properties[2]["centre_longitude"] == pytest.approx(-179.5, abs=0.01)
    assert shapely.intersects_xy(np.array(shapes)[TRUTH], *points.T).mean() > 0.99


def test_other_models_are_refused_with_the_reason():
    rows = as_columns(discs(OSLO))
    for estimator, frame, reason in [
        (GridKMeans(2), rows.assign(price=TRUTH), "not areas on a map"),
        (GridKMeans(2), rows * 100, "not a latitude and a longitude in degrees"),
        (CoupledKPrototypes(2), rows, "does not keep where its rows lie"),
    ]:
        with pytest.raises(InputError, match=reason):
            to_geojson(estimator.fit(frame).model_)


def test_the_command_exports_points_as_geojson_and_rules_but_not_as_sql(tmp_path):
    rows = blobs()[0] / 100 + [10, 50]
    geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(*rows.T), crs=4326).to_parquet(tmp_path / "in.parquet")
    run("fit", tmp_path / "in.parquet", "-k", 3, "--names", "0=North", "--out", tmp_path / "run")

    def export(form):
        return (
            CliRunner()
            .invoke(daskclust, ["export", str(tmp_path / "run"), "--format", form], catch_exceptions=False)
            .stdout
        )

    assert json.loads(export("geojson"))["features"][0]["properties"]["name"] == "North"
    assert "geometry.l" in export("rules")
    with pytest.raises(InputError, match="SQL cannot"):
        export("sql")
