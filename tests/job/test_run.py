import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust import InputError, load
from tests.support import METHODS, as_frame, blobs, flights, labelled, labels_in, run, write_files

ROWS, TRUTH = blobs()


def awkward_table(part):
    rows, n = ROWS[part::3], 200
    return pa.table(
        {
            "a": rows[:, 0],
            "b": rows[:, 1],
            "big": pa.array([None, 2**53 + 1] * 100),
            "nan": pa.array([None, float("nan"), -0.0, 1.5] * 50),
            "struct": [{"x": i, "y": [str(i)], "z": None} for i in range(n)],
            "map": pa.array(
                [[("k", i)] for i in range(n)], pa.map_(pa.string(), pa.int8() if part > 9 else pa.int16())
            ),
            "binary": [bytes([i, 0, 255]) for i in range(n)],
            "decimal": pa.array([Decimal("12345678901234567890.123")] * n),
            "dictionary": pa.DictionaryArray.from_arrays(
                pa.array(np.arange(n) % 100, pa.int8()), [f"{part}-{i}" for i in range(100)]
            ),
            "moment": pa.array(np.arange(n) + 10**18, pa.timestamp("ns", "Europe/Paris")),
            "nothing": pa.nulls(n),
            "a.b c": pa.array(["中文"] * n, pa.large_string()),
        }
    )


@pytest.mark.parametrize("chunked", [False, True])
def test_every_row_comes_back_intact_and_in_order(tmp_path, request, chunked):
    if chunked:
        request.getfixturevalue("small_chunks")
    paths = [write_files(tmp_path / "in" / f"zip=0012{part}", awkward_table(part), 2) for part in range(3)]
    summary = run("fit", tmp_path / "in", "--columns", "a,b", "-k", 3, "--out", tmp_path / "run")
    given = pa.concat_tables(pq.read_table(path) for path in paths)
    result = labelled(tmp_path / "run")
    assert result.schema.names == [*given.schema.names, "zip", "cluster"]
    for name in given.schema.names:
        assert result[name].type == given[name].type
        assert repr(result[name].to_pylist()) == repr(given[name].to_pylist())
    assert result["zip"].to_pylist() == np.repeat(["00120", "00121", "00122"], 200).tolist()
    assert result["cluster"].type == pa.int32()
    assert np.array_equal(result["cluster"], np.concatenate([TRUTH[part::3] for part in range(3)]))
    assert summary == json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["n_rows"], summary["n_incomplete"], summary["sizes"]) == (600, 0, [300, 200, 100])


def test_pandas_gets_its_index_and_types_back_and_spark_sees_the_labels(tmp_path):
    frame = as_frame(ROWS).assign(
        n=pd.array([None, 2] * 300, "Int64"), kind=pd.Categorical(["y", "x"] * 300, ["y", "z", "x"], True)
    )
    table = pa.Table.from_pandas(frame := frame.set_axis(pd.Index(np.arange(600)[::-1] ** 2, name="key")))
    stale = {b"org.apache.spark.sql.parquet.row.metadata": b"{}"}
    pq.write_table(table.replace_schema_metadata(table.schema.metadata | stale), tmp_path / "in.parquet")
    run("fit", tmp_path / "in.parquet", "--out", tmp_path / "run")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "run" / "labels").drop(columns="cluster"), frame)
    assert list(labelled(tmp_path / "run").schema.metadata) == [b"pandas"]


def test_a_rerun_with_fewer_files_leaves_no_stale_rows(data, tmp_path, small_chunks):
    run("fit", data, "--out", tmp_path / "run")
    run("fit", data / "part.0.parquet", "--out", tmp_path / "run", "--overwrite")
    assert len(labelled(tmp_path / "run")) == 200


def test_output_that_an_input_links_into_is_refused(data, tmp_path):
    run("fit", data, "--out", tmp_path / "run")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "part").symlink_to(tmp_path / "run" / "labels" / "part-00000.parquet")
    with pytest.raises(InputError, match="inside the input"):
        run("fit", tmp_path / "links", "--out", tmp_path / "run", "--overwrite", "--label-column", "again")


def test_an_existing_cluster_column_is_kept(data, tmp_path):
    run("fit", data, "--out", tmp_path / "first")
    with pytest.raises(InputError, match="--label-column"):
        run("fit", tmp_path / "first" / "labels", "--out", tmp_path / "second")
    options = "--label-column", "again", "--distance-column", "far", "--scale", "none"
    run("fit", tmp_path / "first" / "labels", "--out", tmp_path / "second", *options)
    result = labelled(tmp_path / "second")
    assert result["again"] == result["cluster"]
    assert np.allclose(result["far"], load(tmp_path / "second").transform(as_frame(ROWS)).min(axis=1))


def test_predict_stops_if_most_rows_cannot_be_placed(data, tmp_path):
    run("fit", data, "--out", tmp_path / "run", "--missing", "skip")
    gappy = write_files(tmp_path / "gappy", pa.table({"a": [1.0, 2, 3], "b": [None, None, 1.0]}))
    with pytest.raises(InputError, match=r"2 of 3 rows .* 'b' \(67%\)"):
        run("predict", tmp_path / "run", gappy, "--out", tmp_path / "next")
    assert not (tmp_path / "next").exists()


def test_a_retried_update_labels_its_rows_but_counts_them_once(data, tmp_path):
    run("fit", data, "--out", tmp_path / "run")
    day = write_files(tmp_path / "day", as_frame(np.vstack([ROWS[:100], ROWS[TRUTH == 0] + 90])))
    first = run("update", tmp_path / "run", day, "--out", tmp_path / "next")
    again = run("update", tmp_path / "next", day, "--out", tmp_path / "next", "--overwrite")
    assert first["changes"]["appeared"] == [3]
    assert (again["changes"]["files_seen_before"], again["centres"]) == (1, first["centres"])
    assert np.array_equal(labels_in(tmp_path / "next"), [*TRUTH[:100], *[3] * 300])
    assert load(tmp_path / "next").sizes_.sum() == 1000


def test_a_duration_is_a_feature_and_coordinates_stay_unscaled(tmp_path):
    waits = write_files(tmp_path / "waits", as_frame(ROWS).assign(a=pd.to_timedelta(ROWS[:, 0] + 9, "min")))
    assert run("fit", waits, "--out", tmp_path / "one")["sizes"] == [300, 200, 100]
    places = write_files(tmp_path / "places", pd.DataFrame(ROWS, columns=["lat", "lon"]))
    assert not run("fit", places, "--out", tmp_path / "two")["scaled"]


def test_forgetting_given_to_one_update_does_not_stay(data, tmp_path):
    run("fit", data / "part.0.parquet", "--out", tmp_path / "run")
    run("update", tmp_path / "run", data, "--out", tmp_path / "next", "--forgetting", 0.5)
    model = load(tmp_path / "next")
    assert (model.sizes_.sum(), model.forgetting) == (500, 0)


def test_the_flights(tmp_path):
    frame = flights()
    frame.to_parquet(tmp_path / "flights", partition_cols=["month"])
    columns = "dep_delay,arr_delay,air_time,distance"
    summary = run(
        "fit",
        tmp_path / "flights",
        "--columns",
        columns,
        "-k",
        8,
        "--out",
        tmp_path / "run",
        "--workers",
        2,
        "--scale",
        "standard",
        "--missing",
        "skip",
        "--min-cluster-size",
        1,
    )
    assert (summary["n_rows"], summary["n_incomplete"]) == (336_776, 9_430)
    assert summary["inertia"] == pytest.approx(189_404, rel=0.005)
    result = labelled(tmp_path / "run").to_pandas()
    in_order = frame.sort_values("month", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(result[frame.columns], in_order, check_dtype=False)

    is_last_day = (in_order["month"] == 12) & (in_order["day"] == 31)
    day = write_files(tmp_path / "day", in_order[is_last_day].iloc[:, ::-1])
    run("predict", tmp_path / "run", day, "--out", tmp_path / "next")
    assert np.array_equal(labels_in(tmp_path / "next"), result["cluster"][is_last_day])


@pytest.mark.parametrize("method", METHODS)
def test_many_small_files_give_the_same_rows_and_labels_as_one(mixed_data, tmp_path, method, monkeypatch):
    table = pq.read_table(mixed_data)
    run("fit", write_files(tmp_path / "one", table), "--method", method, "--out", tmp_path / "plain")
    monkeypatch.setattr("daskclust.io.parquet.source.CHUNK_BYTES", 2048)  # So that the files are held.
    run("fit", write_files(tmp_path / "many", table, 100), "--method", method, "--out", tmp_path / "held")
    assert labelled(tmp_path / "held") == labelled(tmp_path / "plain")


def test_a_missing_model_is_refused_before_any_cluster_is_sought(data, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        run("predict", tmp_path / "nowhere", data, "--out", tmp_path / "run", "--scheduler", "tcp://127.0.0.1:1")


def test_a_refit_leaves_out_earlier_results_whatever_their_names(data, tmp_path):
    run("fit", data, "--out", tmp_path / "first", "--label-column", "segment", "--distance-column", "far")
    run("fit", tmp_path / "first" / "labels", "--out", tmp_path / "second", "--label-column", "tier")
    third = run("fit", tmp_path / "second" / "labels", "--out", tmp_path / "third")
    assert third["left_out"] == dict.fromkeys(["segment", "far", "tier"], "an earlier result")


@pytest.mark.parametrize(
    ("names", "factor", "options", "is_scaled"),
    [
        (["pickupLat", "pickupLng"], 1, [], False),
        (["Longitude", "Latitude"], 1, ["--method", "optics"], False),
        (["lat", "lon"], 1, ["--method", "kprototypes"], True),
        (["lat", "lon"], 1, ["--columns", "lat,lon,kind"], True),
        (["p99_lat", "long_calls"], 1, [], True),
        (["disk_lat", "disk_long"], 100, [], True),
    ],
)
def test_only_true_coordinates_by_themselves_stay_unscaled(tmp_path, names, factor, options, is_scaled):
    frame = pd.DataFrame(ROWS * factor, columns=names).assign(kind=TRUTH.astype(str))
    summary = run("fit", write_files(tmp_path / "in", frame), "--out", tmp_path / "run", "--no-report", *options)
    assert summary["scaled"] == is_scaled


@pytest.mark.parametrize("step", ["daskclust.job.explanation.render", "daskclust.explain.tally.Tallier._take"])
def test_a_failed_report_leaves_the_labels_published(data, tmp_path, monkeypatch, step):
    monkeypatch.setattr(step, lambda *_: pa.array([1]).cast(pa.list_(pa.int8())))
    summary = run("fit", data, "--out", tmp_path / "run")
    assert np.array_equal(labels_in(tmp_path / "run"), TRUTH)
    assert "There is no report" in summary["notes"][-1]
    assert {path.name for path in (tmp_path / "run").iterdir()} == {"_SUCCESS", "labels", "model.npz", "summary.json"}
    assert "report.html" not in summary["files"]
