import shutil

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust import GridKMeans, InputError, load
from daskclust.estimators.loading import ESTIMATORS
from tests.io.ledger.learner import Learner, ids
from tests.support import labelled, numbered_rows, run, write_files


def rewrite(path, *tables, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.concat_tables(tables), path, **options)
    return path


@pytest.mark.parametrize("method", ["kmeans", "kmodes", "kprototypes"])
def test_a_file_that_grows_counts_only_its_new_rows(mixed_data, tmp_path, method, small_chunks):
    rows, path = pq.read_table(mixed_data), tmp_path / "in" / "all.parquet"
    ESTIMATORS[method](3).fit(rewrite(path, rows[:1000])).save(tmp_path / "model")
    model = load(tmp_path / "model")
    for size in (1000, 1777, 3000):
        rewrite(path, rows[:size], row_group_size=400, compression="zstd")
        assert model.partial_fit(path).sizes_.sum() == size
        assert model.changes_["files_seen_before"] == (size == 1000)
    assert len(model.labels_) == 3000


def test_a_scheduled_update_labels_only_the_added_rows_with_their_index(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text('action = "update"\ninputs = "all.parquet"\nout = "runs"\nreport = false')
    frame = numbered_rows(0, 900).to_pandas().rename_axis("row")
    frame[:600].to_parquet("all.parquet")
    run("run", "job.toml")
    frame.to_parquet("all.parquet", row_group_size=250)
    written = pd.read_parquet(f"{run('run', 'job.toml')['out']}/labels")
    pd.testing.assert_frame_equal(written.drop(columns="cluster"), frame[600:])


def test_the_command_labels_every_row_and_learns_the_new_ones(tmp_path):
    path = rewrite(tmp_path / "in" / "all.parquet", numbered_rows(0, 400))
    run("fit", path, "--out", tmp_path / "run", "--no-report")
    run("update", tmp_path / "run", rewrite(path, numbered_rows(0, 600)), "--out", tmp_path / "next", "--no-report")
    assert len(labelled(tmp_path / "next")) == load(tmp_path / "next").sizes_.sum() == 600


def test_files_compacted_under_a_new_name_among_new_rows(tmp_path):
    model = GridKMeans(3).fit(write_files(tmp_path / "in", numbered_rows(0, 900), 3))
    shutil.rmtree(tmp_path / "in")
    ranges = (900, 950), (600, 900), (0, 300), (950, 1000), (300, 600)
    rewrite(tmp_path / "in" / "compacted.parquet", *(numbered_rows(*own) for own in ranges))
    assert model.partial_fit(tmp_path / "in").sizes_.sum() == 1000


def test_a_file_that_was_moved_and_then_grew(tmp_path):
    model = GridKMeans(3).fit(rewrite(tmp_path / "in" / "all.parquet", numbered_rows(0, 400)))
    moved = (tmp_path / "in").rename(tmp_path / "moved")
    assert model.partial_fit(moved).sizes_.sum() == 400
    assert model.partial_fit(rewrite(moved / "all.parquet", numbered_rows(0, 500))).sizes_.sum() == 500


def test_a_file_that_is_replaced_by_other_rows_is_new(tmp_path):
    path, rng = tmp_path / "in" / "today.parquet", np.random.default_rng(0)
    model = GridKMeans(3).fit(rewrite(path, numbered_rows(0, 400)))
    assert model.partial_fit(rewrite(path, numbered_rows(400, 900))).sizes_.sum() == 900
    alike = (pa.table({"a": rng.integers(4, size=300), "b": rng.integers(4, size=300)}) for _ in range(6))
    model = GridKMeans(3).fit(rewrite(path, next(alike)))
    assert [model.partial_fit(rewrite(path, rows)).sizes_.sum() for rows in alike] == [600, 900, 1200, 1500, 1800]


@pytest.mark.parametrize("rows", [numbered_rows(0, 600).sort_by("a"), numbered_rows(50, 600)])
def test_learnt_rows_that_cannot_be_told_apart_are_refused(tmp_path, rows):
    model = GridKMeans(3).fit(path := rewrite(tmp_path / "in" / "all.parquet", numbered_rows(0, 400)))
    with pytest.raises(InputError, match=r"all\.parquet holds rows that the model has learnt"):
        model.partial_fit(rewrite(path, rows))
    assert model.sizes_.sum() == 400


@pytest.mark.parametrize("spelling", ["../data", "../link", "../link/*.parquet", "../linked.parquet"])
def test_a_file_that_grew_is_known_however_its_path_is_spelled(tmp_path, monkeypatch, spelling):
    path = rewrite(tmp_path / "data" / "all.parquet", numbered_rows(0, 400))
    (tmp_path / "link").symlink_to(path.parent)
    (tmp_path / "linked.parquet").symlink_to(path)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    learner = Learner(path)
    rewrite(path, numbered_rows(0, 500))
    assert learner.learn(spelling) == ids(400, 500)
    assert learner.learn(rewrite(path, numbered_rows(0, 600))) == ids(500, 600)


def test_a_folder_that_dask_writes_again_in_other_partitions(tmp_path, small_chunks, client):
    def write_again(n_rows, n_files):
        frame = dd.from_pandas(numbered_rows(0, n_rows).to_pandas(), npartitions=n_files)
        frame.to_parquet(tmp_path / "in", overwrite=True)
        return tmp_path / "in"

    learner = Learner(write_again(900, 3))
    assert learner.learn(write_again(1000, 2)) == ids(900, 1000)
    assert learner.learn(write_again(1200, 4)) == ids(1000, 1200)  # Three of these files are the first three again.
    assert learner.learn(write_again(1300, 13)) == ids(1200, 1300)
    assert learner.learn(write_again(1300, 1)) == []
    assert learner.learn(write_again(1300, 13)) == []
    assert learner.learn(write_again(1400, 3)) == ids(1300, 1400)


def test_a_file_that_was_emptied_into_another(tmp_path):
    learner = Learner(write_files(tmp_path, numbered_rows(0, 600), 2))
    rewrite(tmp_path / "part.1.parquet", numbered_rows(0, 0))
    rewrite(tmp_path / "part.0.parquet", numbered_rows(0, 700))
    assert learner.learn(tmp_path) == ids(600, 700)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_repeated_rows_are_found_across_other_file_boundaries(tmp_path, small_chunks, is_sorted):
    values = np.random.default_rng(0).integers(2, size=3000)
    rows = pa.table({"id": np.arange(3000), "a": np.sort(values) if is_sorted else values})
    learner = Learner(write_files(tmp_path, rows[:2500], 5), ["a"])
    assert learner.learn(write_files(tmp_path, rows, 7)) == ids(2500, 3000)
