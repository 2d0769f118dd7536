"""--where, --keep-columns and --partition-by, through the command."""

import datetime as dt

import duckdb
import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from daskclust import InputError, load
from daskclust.cli.commands import daskclust
from daskclust.io import writer
from tests.support import METHODS, as_frame, blobs, labelled, read_all, run, write_files

ODD_VALUES = ["a/b", "50% = ½", " lead+", "NULL", "é'\"", "..", "a\nb", "_x"]


def frame(n=600, seed=0):
    rows, truth = blobs((n // 2, n // 3, n - n // 2 - n // 3), seed=seed)
    ids = np.arange(n) + 10_000 * seed
    return as_frame(rows).assign(id=ids, month=ids % 6 + 1, s=np.char.add("s", truth.astype(str)))


@pytest.mark.parametrize("method", METHODS)
def test_a_filter_gives_what_a_copy_of_its_rows_does(tmp_path, small_chunks, method):
    whole = frame()
    write_files(tmp_path / "whole", whole, 2, row_group_size=70)
    write_files(tmp_path / "copy", whole[(whole.month <= 4) & (whole.id >= 100)])
    flags = "--method", method, "--no-report", "--exclude", "month"
    summary = run("fit", tmp_path / "whole", "--out", tmp_path / "a", "--where", "month <= 4 AND id >= 100", *flags)
    run("fit", tmp_path / "copy", "--out", tmp_path / "b", *flags)
    assert read_all(tmp_path / "a/labels").equals(read_all(tmp_path / "b/labels"))
    assert summary["where"] == "month <= 4 AND id >= 100"


def test_all_three_on_a_cluster_and_in_predict(tmp_path, cluster):
    write_files(tmp_path / "data", frame(), 3)
    flags = "--where", "month <> 2", "--keep-columns", "id", "--partition-by", "month,cluster"
    run(
        "fit",
        tmp_path / "data",
        "--out",
        tmp_path / "fit",
        "--columns",
        "a,b",
        *flags,
        "--scheduler",
        cluster.scheduler_address,
    )
    run("predict", tmp_path / "fit", tmp_path / "data", "--out", tmp_path / "predict", *flags)
    expected = frame().query("month != 2")
    for name in ("fit", "predict"):
        found = pd.read_parquet(tmp_path / name / "labels").sort_values("id")
        assert list(found) == ["id", "month", "cluster"]
        assert found["cluster"].tolist() == load(tmp_path / "fit").predict(expected).tolist()
    with pytest.raises(InputError, match="no row meets"):
        run("predict", tmp_path / "fit", tmp_path / "data", "--out", tmp_path / "none", "--where", "month = 9")


def learn(tmp_path, *steps):
    """The rows that a model has learnt after each filter, or other step."""
    counts, model = [], None
    for number, step in enumerate(steps):
        if callable(step):
            step()
            continue
        action = ["update", model] if model else ["fit", "--columns", "a,b", "-k", 3]
        run(
            *action,
            tmp_path / "data",
            "--out",
            model := tmp_path / f"run{number}",
            "--no-report",
            *["--where", step][: 2 * bool(step)],
        )
        counts.append(load(model).sizes_.sum())
    return counts


def test_each_row_counts_once_under_any_filters(tmp_path):
    write_files(tmp_path / "data", frame(), 1, row_group_size=70)

    def append():
        write_files(tmp_path / "data", pd.concat([frame(), frame(60, 1)]), 1)

    steps = "month = 1", "month=1", "month = 2", "month <= 3", append, "month = 1", "month <= 3", None, "month > 4"
    assert learn(tmp_path, *steps) == [100, 100, 200, 300, 310, 330, 660, 660]


def test_a_filtered_table_counts_only_its_appended_rows(tmp_path):
    write_deltalake(tmp_path / "data", frame(), partition_by=["s"])

    def append_and_compact():
        write_deltalake(tmp_path / "data", frame(60, 1), mode="append")
        DeltaTable(tmp_path / "data").optimize.compact()

    both, text = pd.concat([frame(), frame(60, 1)]), "s <> 's1' AND month < 4"
    counts = [len(own.query("s != 's1' and month < 4")) for own in (frame(), both)]
    assert learn(tmp_path, text, append_and_compact, text, None) == [*counts, 660]


def test_an_update_is_refused_if_a_learnt_filter_no_longer_tells_its_rows(tmp_path):
    write_deltalake(tmp_path / "data", frame())

    def edit():
        DeltaTable(tmp_path / "data").update({"month": "1"}, predicate="id < 100")

    with pytest.raises(InputError, match="now meet a filter"):
        learn(tmp_path, "month = 1", edit, "month = 1")
    write_files(tmp_path / "folders/data/key=1", frame())
    with pytest.raises(InputError, match="where key <= 2, and cannot tell"):
        learn(
            tmp_path / "folders", "key <= 2", lambda: write_files(tmp_path / "folders/data/key=x", frame(60, 1)), None
        )


def test_a_scheduled_filter_takes_the_date(tmp_path):
    write_files(tmp_path / "data", frame().assign(day=lambda own: [dt.date(2024, 5, m) for m in own.month]))
    job = f"action = 'update'\ninputs = '{tmp_path}/data'\nout = '{tmp_path}/runs'\ncolumns = 'a,b'\nreport = false\n"
    (tmp_path / "job.toml").write_text(job + """where = "day = '{yesterday}' AND s <> '{x}'"\nkeep-columns = ['id']""")
    for day in ("2024-05-02", "2024-05-03", "2024-05-03", "2024-06-01"):
        daskclust.main(["run", str(tmp_path / "job.toml"), "--date", day, "--quiet"], standalone_mode=False)
    assert load(tmp_path / "runs").sizes_.sum() == 200


def test_kept_columns_alone_are_read_and_their_metadata_follows(tmp_path):
    rows = frame().set_index("s")
    places = geopandas.GeoDataFrame(rows, geometry=geopandas.points_from_xy(rows.a, rows.b), crs=3857)
    places.assign(other=places.geometry).to_parquet(tmp_path / "places.parquet", write_covering_bbox=True)
    run("fit", tmp_path / "places.parquet", "--out", tmp_path / "a", "--columns", "a,b", "--keep-columns", "other,id")
    found = geopandas.read_parquet(tmp_path / "a/labels")
    assert (list(found), found.geometry.name, found.crs) == (["other", "id", "cluster"], "other", 3857)
    path = tmp_path / "places.parquet"
    start, content = pq.read_metadata(path).row_group(0).column(3).dictionary_page_offset, path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 50 + content[start + 50 :])
    run("predict", tmp_path / "a", path, "--out", tmp_path / "b", "--keep-columns", "id,cluster")
    assert labelled(tmp_path / "b").column_names == ["id", "cluster"]
    assert b"geo" not in read_all(tmp_path / "b/labels").schema.metadata


def test_every_reader_gets_odd_keys_and_nulls_back(tmp_path):
    values = [*ODD_VALUES, "", None] * 60
    table = pa.table(frame()).append_column("the key", pa.array(values, pa.string_view()))
    write_files(tmp_path / "data", frame().assign(**{"the key": values}), 2)
    pq.write_table(table, tmp_path / "views.parquet")
    for source in ("data", "views.parquet"):
        run(
            "fit",
            tmp_path / source,
            "--out",
            tmp_path / "run",
            "--columns",
            "a,b",
            "--partition-by",
            "the key",
            "--overwrite",
        )
    labels = tmp_path / "run/labels"
    frames = [
        pd.read_parquet(labels, partitioning=ds.partitioning(flavor="hive")),
        pl.read_parquet(labels).to_pandas(),
        duckdb.execute("FROM read_parquet(?)", [f"{labels}/**/*.parquet"]).df(),
    ]
    for found in frames:
        assert pa.array(found.sort_values("id")["the key"]).to_pylist() == values
    run("predict", tmp_path / "run", labels, "--out", tmp_path / "again", "--label-column", "again")
    assert pa.array(labelled(tmp_path / "again").sort_by("id")["the key"]).to_pylist() == values


def test_many_keys_keep_their_order_over_several_batches(tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr(writer, "HELD_BYTES", 5000)
    write_files(tmp_path / "data", frame().assign(key=lambda own: own.id % 97))
    run("fit", tmp_path / "data", "--out", tmp_path / "run", "--columns", "a,b", "--partition-by", "key", "--no-report")
    found = pd.read_parquet(tmp_path / "run/labels")
    assert sorted(found["id"]) == list(range(600))
    assert (found["key"].astype(int) == found["id"] % 97).all()
    assert found.groupby("key", observed=True)["id"].is_monotonic_increasing.all()
    (tmp_path / "run/labels/key=5/mine.txt").write_text("mine")
    with pytest.raises(InputError, match="key=5/mine"):
        run("predict", tmp_path / "run", tmp_path / "data", "--out", tmp_path / "run", "--overwrite")


def test_dictionaries_that_would_not_unite_and_views_are_partitioned_whole(tmp_path):
    (tmp_path / "data").mkdir()
    for part in range(3):
        words = pa.array([f"{part}-{i % 100}" for i in range(600)])
        table = pa.table(frame(seed=part)).append_column("view", words.cast(pa.string_view()))
        coded = words.dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))
        pq.write_table(table.append_column("coded", coded), tmp_path / f"data/{part}.parquet")
    run(
        "fit",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--columns",
        "a,b",
        "--partition-by",
        "month",
        "--no-report",
    )
    query = "SELECT count(*) FROM read_parquet(?) WHERE coded = view AND view = (id // 10000) || '-' || (id % 100)"
    assert duckdb.execute(query, [f"{tmp_path}/run/labels/*/*.parquet"]).fetchone() == (1800,)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--partition-by", "a"], "cannot name folders by 'a'"),
        (["--partition-by", "_c", "--label-column", "_c"], "after '_c'"),
        (["--partition-by", "S", "--label-column", "S"], "take for the column 's'"),
        (["--keep-columns", "id,s", "--label-column", "s"], "already has a column 's'"),
        (["--partition-by", "s,s"], "twice"),
        (["--partition-by", "mnth"], "Did you mean 'month'"),
        (["--keep-columns", "idd"], "Did you mean 'id'"),
        (["--keep-columns", "s", "--partition-by", "s,cluster"], "no column"),
        (["--partition-by", "long"], "too long"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, flags, message):
    write_files(tmp_path / "data", frame().assign(long="x" * 300))
    with pytest.raises(InputError, match=message):
        run("fit", tmp_path / "data", "--out", tmp_path / "run", "--columns", "a,b", "-k", 2, *flags)
    assert not (tmp_path / "run").exists()
