"""What the command makes of places."""

import dask.dataframe as dd
import geopandas
import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely

from daskclust import DPOPTICS, CoupledKModes, CoupledKPrototypes, GridKMeans, InputError, load
from daskclust.io.inputs import open_source
from daskclust.job.defaults import method_and_parameters
from daskclust.job.spec import Job
from tests.places import DATE_LINE, OSLO, TRUTH, as_columns, as_geometry, discs
from tests.support import labels_in, run, same_grouping, write_files

POINTS, KINDS, PRICES = discs(OSLO), np.array(list("abc"))[TRUTH], np.random.default_rng(0).random(600)


@pytest.mark.parametrize("make", [as_columns, as_geometry])
@pytest.mark.parametrize(
    ("parameters", "method", "metric"),
    [
        ({}, "optics", "haversine"),
        ({"eps": 0.2, "min_samples": 9}, "optics", "haversine"),
        ({"n_clusters": 3, "metric": "haversine"}, "optics", "haversine"),
        ({"n_clusters": 3}, "kmeans", "euclidean"),
        ({"n_clusters": 3, "coarse": 2}, "kmeans", "euclidean"),
        ({"coarse": 2}, "optics", "haversine"),
        ({"k_range": (2, 5)}, "kmeans", "euclidean"),
        ({"scale": "standard"}, "kmeans", "euclidean"),
        ({"missing": "ignore"}, "kmeans", "euclidean"),
        ({"metric": "euclidean"}, "kmeans", "euclidean"),
    ],
)
def test_places_go_by_density_unless_the_options_ask_for_centres(make, parameters, method, metric):
    source = open_source(make(POINTS).assign(kind=KINDS, id=np.arange(600)))
    chosen, values = method_and_parameters(Job("fit", [], "", parameters=parameters), source)
    assert (chosen.name, values["metric"], values["scale"]) == (method, metric, parameters.get("scale"))


def test_what_density_cannot_do_stays_with_k_means():
    source = open_source(as_columns(POINTS).assign(share=PRICES))
    assert method_and_parameters(Job("fit", [], ""), source.weighted("share"))[0].name == "kmeans"
    assert method_and_parameters(Job("fit", [], "", will_be_updated=True), open_source(as_columns(POINTS)))[
        0
    ].can_update


def test_a_named_method_keeps_its_eps_in_degrees(tmp_path):
    data = write_files(tmp_path / "in", as_columns(POINTS))
    summary = run("fit", data, "--method", "optics", "--eps", 0.01, "--no-report", "--out", tmp_path / "run")
    assert summary["sizes"] == [300, 200, 100]
    assert "--metric haversine" in summary["notes"][-1]
    summary = run("fit", data, "--eps", 0.5, "--no-report", "--out", tmp_path / "in km")
    assert summary["notes"][-1] == "These are places, so --eps was read as kilometres."


def test_a_projected_geometry_comes_back_unchanged_and_its_model_takes_any_crs(tmp_path, small_chunks):
    frame = as_geometry(POINTS, kind=KINDS).to_crs(25832)
    frame.loc[0, "geometry"], frame.loc[1, "geometry"] = None, shapely.Point()
    frame.to_parquet(data := tmp_path / "in.parquet", row_group_size=100)
    summary, expected = run("fit", data, "--eps", 0.5, "--out", tmp_path / "run"), [-2, -2, *TRUTH[2:]]
    assert (summary["columns"], summary["incomplete_by_column"]) == (["geometry"], {"geometry": 2})
    np.testing.assert_allclose(summary["centres"]["geometry.latitude"], np.array(OSLO)[:, 1], atol=0.002)
    assert "report.html" in summary["files"]
    assert geopandas.read_parquet(tmp_path / "run/labels").drop(columns="cluster").equals(frame)
    assert pq.read_table(tmp_path / "run/labels").field("geometry").equals(pq.read_schema(data).field("geometry"), True)
    assert labels_in(tmp_path / "run").tolist() == expected

    frame.to_crs(3857).to_parquet(other := tmp_path / "other.parquet", geometry_encoding="geoarrow")
    assert "report.html" in run("predict", tmp_path / "run", other, "--out", tmp_path / "next")["files"]
    assert (
        labels_in(tmp_path / "next").tolist() == load(tmp_path / "run").predict(frame.to_crs(4326)).tolist() == expected
    )
    with pytest.raises(InputError, match="no geometry metadata"):
        load(tmp_path / "run").predict(frame.to_wkb())


@pytest.mark.parametrize("flags", [[], ["--strategy", "one-pass", "--missing", "impute"]])
def test_k_means_is_on_the_globe_and_updates_from_another_crs(tmp_path, flags):
    frame = as_geometry(discs(DATE_LINE, 5))
    frame[::2].to_parquet(tmp_path / "a.parquet")
    frame[1::2].to_crs(3460).to_parquet(tmp_path / "b.parquet")
    first = run("fit", tmp_path / "a.parquet", "-k", 3, "--no-report", "--out", tmp_path / "run", *flags)
    assert 3 < first["mean_distances"][0] < 3.7  # Kilometres: two thirds of the radius.
    run("update", tmp_path / "run", tmp_path / "b.parquet", "--no-report", "--out", tmp_path / "next")
    assert np.array_equal(labels_in(tmp_path / "next"), TRUTH[1::2])
    assert load(tmp_path / "next").sizes_.tolist() == [300, 200, 100]


@pytest.mark.parametrize(("make", "columns"), [(as_columns, "lat,lon"), (as_geometry, "geometry")])
def test_places_beside_other_numbers_get_a_hint(tmp_path, make, columns):
    make(POINTS).assign(price=PRICES).to_parquet(data := tmp_path / "in.parquet")
    summary = run("fit", data, "-k", 2, "--no-report", "--out", tmp_path / "run")
    assert "price" in summary["columns"]
    assert summary["notes"][-1].endswith(f"give --columns {columns}.")
    assert run("fit", data, "--columns", columns, "--no-report", "--out", tmp_path / "places")["method"] == "optics"


def test_points_are_one_feature_among_others():
    frame = as_geometry(POINTS, kind=KINDS, level=TRUTH + PRICES / 10)
    for model in (
        GridKMeans(3, columns=["geometry", "level"], scale="auto"),
        CoupledKPrototypes(3, columns=["geometry", "kind"]),
    ):
        assert same_grouping(model.fit_predict(frame), TRUTH)
        np.testing.assert_allclose(model.describe(frame)["geometry.longitude"], np.array(OSLO)[:, 0], atol=0.005)
    assert DPOPTICS(eps=0.5, metric="haversine").fit(frame).columns_ == ["geometry"]


def test_a_dask_frame_keeps_its_crs():
    frame = dd.from_pandas(as_geometry(POINTS).to_crs(3857), npartitions=2)
    assert np.array_equal(GridKMeans(3).fit_predict(frame).compute(), TRUTH)


def test_other_geometries_are_left_out_or_refused():
    frame = as_geometry(POINTS, kind=KINDS).assign(area=lambda own: shapely.buffer(own.geometry, 1, quad_segs=1))
    frame = frame.set_geometry("area")
    assert DPOPTICS(eps=0.5).fit(frame).columns_ == ["geometry"]
    with pytest.raises(InputError, match="'area' is a geometry other than points"):
        DPOPTICS(exclude="geometry").fit(frame)
    with pytest.raises(InputError, match="only points can be clustered"):
        GridKMeans(columns="area").fit(frame)
    with pytest.raises(InputError, match="not categories"):
        CoupledKModes(columns="geometry").fit(frame)


def test_a_level_with_an_eps_is_refused_for_its_true_cause(tmp_path):
    data = write_files(tmp_path / "data", as_columns(POINTS))
    with pytest.raises(InputError, match="coarse and fine cannot be combined with eps"):
        run("fit", data, "--eps", 0.2, "--fine", 9, "--out", tmp_path / "run")
