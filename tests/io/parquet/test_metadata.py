"""The tool that wrote the input reads the labels, and gets the same values."""

import json

import geopandas
import numpy as np
import pandas as pd
import polars
import pyarrow.parquet as pq
import pytest
from shapely import LineString, Point

from daskclust import InputError
from tests.support import as_frame, blobs, run

FRAME = as_frame(blobs((60, 40))[0])


def labels_of(folder, *frames, columns="a,b"):
    (folder / "in").mkdir()
    for number, frame in enumerate(frames):
        (frame.to_parquet if hasattr(frame, "to_parquet") else frame.write_parquet)(folder / "in" / f"{number}.parquet")
    run("fit", folder / "in", "--columns", columns, "-k", 2, "--out", folder / "run", "--no-report")
    return folder / "run" / "labels"


@pytest.mark.parametrize(
    ("first", "second", "value", "expected"),
    [
        ("Float32", "Float64", 16777217.25, "Float64"),
        ("Float32", "float64", 16777217.25, "Float64"),
        ("float32", "float64", 16777217.25, "float64"),
        ("Int8", "Int64", 2**53 + 1, "Int64"),
        ("UInt8", "int16", -300, "Int16"),
        ("Int8", "float64", 0.5, "Float64"),
        ("int8[pyarrow]", "int64[pyarrow]", 2**53 + 1, "int64[pyarrow]"),
        (None, "int64", 2**53 + 1, "Int64"),
        (None, "bool", True, "boolean"),
        ("datetime64[s, UTC]", "datetime64[ns, UTC]", pd.Timestamp(1, tz="UTC"), "datetime64[ns, UTC]"),
    ],
)
def test_pandas_reads_a_column_whose_type_differs_between_files(tmp_path, first, second, value, expected):
    one = FRAME.assign(x=pd.Series([1] * 100).astype(first)) if first else FRAME
    column = pd.read_parquet(labels_of(tmp_path, one, FRAME.assign(x=pd.Series([value] * 100, dtype=second))))["x"]
    assert (column.iloc[-1], str(column.dtype)) == (value, expected)
    assert column[:100].isna().all() == (first is None)


@pytest.mark.parametrize(
    ("names", "columns", "expected"),
    [
        (pd.RangeIndex(2), "0,1", [0, 1, "cluster"]),
        (pd.Index([7, -3]), "7,-3", [7, -3, "cluster"]),
        (pd.Index([0.5, 1.5]), "0.5,1.5", ["0.5", "1.5", "cluster"]),
    ],
)
def test_pandas_reads_names_that_are_not_text(tmp_path, names, columns, expected):
    result = pd.read_parquet(labels_of(tmp_path, FRAME.set_axis(names, axis=1), columns=columns))
    assert result.columns.tolist() == expected
    assert np.array_equal(result.iloc[:, :2], FRAME)


def test_pandas_reads_two_levels_of_names(tmp_path):
    frame = FRAME.set_axis(pd.MultiIndex.from_tuples([("spend", "sum"), ("spend", "max")]), axis=1)
    frame.to_parquet(tmp_path / "in.parquet")
    run("fit", tmp_path / "in.parquet", "--out", tmp_path / "run", "--no-report")
    result = pd.read_parquet(tmp_path / "run" / "labels")
    assert result.columns.tolist() == [*frame.columns, ("cluster", "")]


@pytest.mark.parametrize(
    "indexes",
    [
        [pd.RangeIndex(100, name="key"), pd.RangeIndex(100, 200, name="key")],
        [pd.RangeIndex(100, name="key"), pd.RangeIndex(500, 300, -2, name="key")],
        [pd.RangeIndex(100, name="key"), pd.Index(np.arange(100) ** 2, name="key")],
        [pd.RangeIndex(100), pd.Index(np.arange(100) ** 2)],
        [pd.RangeIndex(100, name="a")],
        [pd.RangeIndex(5, 105)],
    ],
)
def test_pandas_gets_each_rows_index_back(tmp_path, indexes, small_chunks):
    frames = [FRAME.set_axis(index) for index in indexes]
    result = pd.read_parquet(labels_of(tmp_path, *frames))
    pd.testing.assert_frame_equal(result.drop(columns="cluster"), pd.concat(frames))


def test_an_index_that_differs_between_files_stays_as_columns(tmp_path):
    frames = [FRAME.set_axis(pd.Index(np.arange(100) ** 2, name=name)) for name in "pq"]
    result = pd.read_parquet(labels_of(tmp_path, *frames))
    assert result[["p", "q"]].count().tolist() == [100, 100]


def test_what_only_one_file_says_is_not_said_of_all(tmp_path):
    one, other = FRAME.copy(), FRAME.copy()
    one.attrs, other.attrs = {"unit": "km"}, {"unit": "miles"}
    assert pd.read_parquet(labels_of(tmp_path, one, other)).attrs == {}


def test_polars_gets_its_types_back(tmp_path):
    frame = polars.DataFrame(FRAME.to_dict("list")).with_columns(
        kind=polars.lit("q", polars.Enum(["r", "q"])), tag=polars.lit("t", polars.Categorical), text=polars.lit("é")
    )
    assert polars.read_parquet(labels_of(tmp_path, frame)).drop("cluster").equals(frame)


def places(geometry, crs="EPSG:4326"):
    return geopandas.GeoDataFrame(FRAME, geometry=[geometry] * 100, crs=crs)


def test_geoparquet_describes_every_files_rows(tmp_path):
    labels = labels_of(tmp_path, places(Point(1, 2)), places(LineString([(-5, 0), (0, 9)])))
    column = json.loads(pq.read_table(labels).schema.metadata[b"geo"])["columns"]["geometry"]
    assert (column["bbox"], column["geometry_types"]) == ([-5, 0, 1, 9], ["LineString", "Point"])
    result = geopandas.read_parquet(labels)
    assert (result.crs, result.geometry.iloc[0], len(result)) == ("EPSG:4326", Point(1, 2), 200)


@pytest.mark.parametrize("other", ["EPSG:3857", None])
def test_two_coordinate_systems_are_refused(tmp_path, other):
    with pytest.raises(InputError, match=r"one coordinate reference system \(CRS\) in .*0\.parquet and another in"):
        labels_of(tmp_path, places(Point(1, 2)), places(Point(1, 2), other))


@pytest.mark.parametrize("as_index", [False, True])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (pd.array([0.5, 1.5], "Float64"), ["0.5", "1.5"]),
        (pd.array([False, True], "boolean"), ["false", "true"]),
        (pd.array(["1", "2"], "string"), [1, 2]),
        (pd.array([1, 2], "Int8"), [1, 2]),
    ],
)
def test_pandas_reads_a_key_as_the_labels_hold_it(tmp_path, keys, expected, as_index):
    frame = FRAME.assign(key=keys.repeat(50))
    (frame.set_index("key") if as_index else frame).to_parquet(tmp_path / "in", partition_cols=["key"])
    run("fit", tmp_path / "in", "-k", 2, "--out", tmp_path / "run", "--no-report")
    result = pd.read_parquet(tmp_path / "run" / "labels")
    assert (result.index if as_index else result["key"]).unique().tolist() == expected
