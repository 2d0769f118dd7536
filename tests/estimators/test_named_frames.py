"""`label` gives back the kind of frame that it got, with the clusters' names."""

import datetime as dt

import dask.dataframe as dd
import geopandas
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from daskclust import GridKMeans, InputError, load
from daskclust.estimators.loading import ESTIMATORS
from tests.support import METHODS, as_frame, blobs

ROWS, TRUTH = blobs()
FRAME = as_frame(ROWS)
NAMES = np.array(["A", "cluster 1", "C"])[TRUTH].tolist()


@pytest.fixture
def model():
    return GridKMeans(3, columns=["a", "b"]).fit(FRAME).name_clusters({0: "A", np.int32(2): "C"})


def test_every_kind_of_frame_gets_the_names(model, data):
    for own in (FRAME.set_axis([7] * 600), pa.table(FRAME), pl.from_pandas(FRAME)):
        assert type(labelled := model.label(own)) is type(own)
        assert np.asarray(labelled["cluster_name"]).tolist() == NAMES
        assert own.shape == (600, 2)
    for lazy in (dd.from_pandas(FRAME, 3), data):
        assert model.label(lazy, "seg")["seg_name"].compute().tolist() == NAMES
    with pytest.raises(InputError, match="already has a column 'cluster_name'"):
        model.label(FRAME.assign(cluster_name=""))


@pytest.mark.parametrize("method", METHODS)
def test_polars_gives_what_pandas_does_and_keeps_its_types(method):
    frame = FRAME.assign(s=np.array(["p", "q", "r"])[TRUTH], t=np.array(["u", "v", "w"])[TRUTH])
    polars = pl.from_pandas(frame).with_columns(pl.col("s").cast(pl.Enum(["r", "q", "p"])))
    model = ESTIMATORS[method](3).fit(polars)
    assert np.array_equal(model.labels_, ESTIMATORS[method](3).fit_predict(frame))
    polars = polars.with_columns(day=dt.date(2026, 1, 1), tags=pl.concat_list("t"))
    assert model.label(polars).equals(polars.with_columns(cluster=model.predict(polars)))
    assert model.label(polars).schema == polars.schema | {"cluster": pl.Int32}
    assert model.describe(polars)["size"].tolist() == model.sizes_.tolist()


def test_a_lazy_polars_frame_is_told_what_to_do(model):
    with pytest.raises(InputError, match="collect"):
        model.predict(pl.from_pandas(FRAME).lazy())


def test_a_geodataframe_keeps_its_geometry(model):
    places = geopandas.GeoDataFrame(FRAME, geometry=geopandas.points_from_xy(*ROWS.T), crs=3857).rename_geometry("at")
    labelled = model.label(places)
    assert (type(labelled), labelled.crs, labelled.geometry.name) == (geopandas.GeoDataFrame, places.crs, "at")
    assert labelled["cluster_name"].tolist() == NAMES
    assert list(places) == ["a", "b", "at"]


def test_names_stay_with_their_clusters(model, tmp_path):
    model.partial_fit(FRAME).save(tmp_path / "model.npz")
    assert load(tmp_path / "model.npz").describe(FRAME)["name"].tolist() == ["A", "cluster 1", "C"]
    later = FRAME[TRUTH > 0]
    refit = GridKMeans(2).fit(later).name_clusters({0: "B"}).keep_numbers_of(model, later)
    assert refit.cluster_names_ == {1: "B", 2: "C"}
    assert refit.fit(later).cluster_names_ == {}


@pytest.mark.parametrize(("names", "message"), [({3: "D"}, "no cluster 3"), (["A"], "must map"), ({0: 1}, "must map")])
def test_bad_names(model, names, message):
    with pytest.raises(InputError, match=message):
        model.name_clusters(names)
