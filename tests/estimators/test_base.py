import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskclust import GridKMeans, InputError, load
from tests.support import as_frame, blobs, write_files

ROWS, TRUTH = blobs()


def test_every_kind_of_input_gives_the_same_labels_eagerly_or_lazily(data):
    frame = as_frame(ROWS)
    for eager in (ROWS, ROWS.tolist(), frame, pa.table(frame)):
        labels = GridKMeans(3).fit_predict(eager)
        assert isinstance(labels, np.ndarray)
        assert np.array_equal(labels, TRUTH)
    for lazy in (da.from_array(ROWS, (100, 1)), dd.from_pandas(frame, 4), data, str(data / "*.parquet")):
        model = GridKMeans(3).fit(lazy)
        assert np.array_equal(model.labels_.compute(), TRUTH)
        assert np.array_equal(model.label(lazy).compute()["cluster"], TRUTH)
        assert np.array_equal(model.transform(lazy).compute().argmin(axis=1), TRUTH)


def test_twelve_files_whose_indexes_restart_keep_each_label_on_its_row(tmp_path):
    frame = as_frame(ROWS).assign(truth=TRUTH, text="x" * 200, **{f"z{i}": 1.0 for i in range(20)})
    lazy = dd.read_parquet(write_files(tmp_path, frame, 12))
    model = GridKMeans(3, columns=["a", "b"]).fit(lazy)
    narrow = lazy[["a", "b"]].astype("float32")
    for labelled in (model.label(lazy), lazy.assign(cluster=model.predict(lazy))):
        result = labelled.compute()
        assert len(result) == 600
        assert np.array_equal(result["cluster"], result["truth"])
    assert np.array_equal(GridKMeans(3).fit(narrow, sample_weight=np.ones(600)).labels_.compute(), TRUTH)


def test_a_lazy_result_computes_nothing_until_asked():
    reads = []
    lazy = dd.from_pandas(as_frame(ROWS), 3).map_partitions(lambda part: reads.append(1) or part, meta=as_frame(ROWS))
    model = GridKMeans(3).fit(as_frame(ROWS))
    model.label(lazy), model.predict(lazy), model.transform(lazy)
    assert not reads


def test_columns_go_by_name():
    frame = as_frame(ROWS)
    model = GridKMeans(3).fit(frame)
    assert np.array_equal(model.predict(frame[["b", "a"]].assign(extra="x")), TRUTH)
    assert np.array_equal(model.predict(ROWS), TRUTH)
    assert np.array_equal(GridKMeans(3).fit(ROWS).predict(frame), TRUTH)
    assert np.array_equal(GridKMeans(3).fit(pd.DataFrame(ROWS)).predict(pd.DataFrame(ROWS)[[1, 0]]), TRUTH)
    with pytest.raises(InputError, match="no column 'b'"):
        model.predict(frame.rename(columns={"b": "B"}))


def test_label_keeps_the_frame_and_never_replaces_a_column():
    frame = as_frame(ROWS).set_axis([7] * 600)
    model = GridKMeans(3).fit(frame)
    pd.testing.assert_frame_equal(model.label(frame), frame.assign(cluster=TRUTH.astype(np.int32)))
    assert "cluster" not in frame
    with pytest.raises(InputError, match="already has a column 'cluster'"):
        model.label(model.label(frame))


def test_a_refit_can_keep_numbers_and_never_reuses_one():
    previous = GridKMeans(3).fit(ROWS)
    rows = np.vstack([ROWS[TRUTH == 2].repeat(9, axis=0), ROWS[TRUTH == 0]])
    model = GridKMeans(2).fit(rows).keep_numbers_of(previous, rows)
    assert model.cluster_ids_.tolist() == [0, 2]
    assert np.array_equal(model.labels_, previous.predict(rows))
    assert np.array_equal(model.predict(rows), model.labels_)
    assert np.allclose(model.cluster_centers_, previous.cluster_centers_[[0, 2]])


def test_a_number_stays_retired_through_later_refits(tmp_path):
    fewer, others = ROWS[TRUTH < 2], np.vstack([ROWS[TRUTH < 2], ROWS[TRUTH == 2] + 500])
    GridKMeans(2).fit(fewer).keep_numbers_of(GridKMeans(3).fit(ROWS), fewer).save(tmp_path / "model.npz")
    model = GridKMeans(3).fit(others).keep_numbers_of(load(tmp_path / "model.npz"), others)
    assert model.cluster_ids_.tolist() == [0, 1, 3]


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = GridKMeans(3).fit(ROWS)
    for learn in (model.fit, model.partial_fit):
        with pytest.raises(InputError):
            learn(np.full((9, 2), np.nan))
        assert np.array_equal(model.predict(ROWS), TRUTH)


def test_workers_never_import_scikit_learn(data):
    script = f"""
import sys, daskclust, distributed
with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
    daskclust.GridKMeans().fit_predict({str(data)!r}).compute()
    assert not any(client.run(lambda: "sklearn" in __import__("sys").modules).values())
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
