import shutil
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, Field, Schema, convert_to_deltalake

from daskclust import GridKMeans, InputError, load
from daskclust.engine import scheduler
from daskclust.io.inputs import open_source
from tests.io.ledger.learner import Learner, ids
from tests.io.tables.writers import WRITERS, DeltaWriter, IcebergWriter
from tests.support import labelled, numbered_rows, run, shell, write_files


class Nightly:
    """A scheduled update of a table."""

    def __init__(self, folder, table):
        self.job, self.out = folder / "job.toml", folder / "runs"
        self.job.write_text(f'action = "update"\ninputs = "{table.path}"\nout = "{self.out}"\nk = 3\nreport = false')

    def new_ids(self, *options):
        return sorted(labelled(run("run", self.job, *options)["out"])["id"].to_pylist())

    @property
    def n_learnt(self):
        return load(self.out).sizes_.sum()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_nightly_job_takes_just_the_appended_rows_that_are_still_there(tmp_path, writer, small_chunks, client):
    table = writer(tmp_path, numbered_rows(0, 500))
    table.append(numbered_rows(500, 1000))
    job = Nightly(tmp_path, table)
    assert job.new_ids() == list(range(1000))
    table.append(numbered_rows(1000, 1200))
    assert job.new_ids() == list(range(1000, 1200))

    table.delete("id < 100")
    table.compact()
    assert "nothing to do" in shell("run", job.job).stderr

    table.append(numbered_rows(1200, 1500))
    table.compact()
    table.delete("id >= 1400")
    table.append(numbered_rows(1500, 1600))
    assert job.new_ids("--scheduler", client.scheduler.address) == [*range(1200, 1400), *range(1500, 1600)]
    table.overwrite(numbered_rows(1500, 1700))
    assert job.new_ids() == list(range(1600, 1700))
    assert job.n_learnt == 1600


def test_an_edited_row_is_not_new_and_a_merged_in_row_is(tmp_path):
    table = DeltaWriter(tmp_path, numbered_rows(0, 500))
    job = Nightly(tmp_path, table)
    job.new_ids()
    table.append(numbered_rows(500, 600))
    table.compact()
    table.table.update({"a": "a + 0.5"}, predicate="id < 200")
    merge = table.table.merge(numbered_rows(550, 700), "old.id = new.id", "new", "old")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    assert job.new_ids() == list(range(500, 700))


def test_a_vacuum_that_follows_no_append_costs_nothing(tmp_path):
    table = DeltaWriter(tmp_path, numbered_rows(0, 500))
    model = GridKMeans(3).fit(table.path)
    table.delete("id % 3 = 0")
    table.forget_history()
    table.append(numbered_rows(500, 600))
    assert model.partial_fit(table.path).sizes_.sum() == 600


@pytest.mark.parametrize("writer", WRITERS)
def test_without_history_appends_are_learnt_and_a_rewrite_is_refused(tmp_path, writer):
    table = writer(tmp_path, numbered_rows(0, 500))
    model = GridKMeans(3).fit(table.path)
    table.append(numbered_rows(500, 600))
    table.forget_history()
    assert model.partial_fit(table.path).sizes_.sum() == 600
    table.append(numbered_rows(600, 700))
    table.compact()
    table.forget_history()
    with pytest.raises(InputError, match="the table no longer keeps those"):
        model.partial_fit(table.path)


@pytest.mark.parametrize("seed", range(3))
def test_new_rows_are_the_difference_of_two_multisets(tmp_path, seed, monkeypatch, small_chunks):
    def draw(n):
        return pa.table({"a": rng.integers(9, size=n) * 1.0, "tag": rng.choice(list("pqr"), n)})

    def counts(rows):
        return Counter(zip(*rows.to_pydict().values(), strict=True))

    rng = np.random.default_rng(seed)
    before, after = draw(300), draw(333)
    table = DeltaWriter(tmp_path, before)
    model = GridKMeans(2).fit(table.path)
    table.overwrite(after)
    monkeypatch.setattr("daskclust.io.ledger.appended.BUCKET_ROWS", 50)
    monkeypatch.setattr(scheduler, "driver_memory", lambda: 10_000)  # So that it takes several rounds.
    new = model.model_.new_rows(open_source(table.path)).source
    found = pa.concat_tables(own for part in new.read(["a", "tag"]).collect(list, "") for own in part)
    assert counts(found) == counts(after) - counts(before)


@pytest.mark.parametrize("is_compacted", [False, True])
@pytest.mark.parametrize("predicate", [None, "id % 2 = 0", "id < 200", "id >= 550"])
def test_rows_that_were_appended_and_then_edited_are_new(tmp_path, predicate, is_compacted, small_chunks):
    table = DeltaWriter(tmp_path, numbered_rows(0, 500))
    learner = Learner(table.path)
    table.append(numbered_rows(500, 600))
    if is_compacted:
        table.compact()
    table.table.update({"a": "a + 0.5"}, predicate=predicate)
    table.append(numbered_rows(600, 700))
    table.table.update({"a": "a - 0.5", "b": "0.0"}, predicate=predicate)
    table.delete("id < 50")
    assert learner.learn(table.path) == ids(500, 700)
    assert learner.learn(table.path) == []


def test_an_edit_may_move_rows_to_another_partition(tmp_path):
    def rows(start, stop):
        return numbered_rows(start, stop).append_column("state", [["open"] * (stop - start)])

    table = DeltaWriter(tmp_path, rows(0, 500), partition_by="state")
    learner = Learner(table.path)
    table.append(rows(500, 600))
    table.table.update({"state": "'closed'"}, predicate="id % 3 = 0")
    assert learner.learn(table.path) == ids(500, 600)


@pytest.mark.parametrize("predicate", ["id < 200", "id >= 550"])
def test_an_edit_of_every_column_among_only_old_or_only_new_files(tmp_path, predicate):
    table = DeltaWriter(tmp_path, numbered_rows(0, 500))
    learner = Learner(table.path)
    table.append(numbered_rows(500, 600))
    table.table.update({"id": "id + 1000", "a": "a + 1", "b": "b + 1"}, predicate=predicate)
    assert sorted(own % 1000 for own in learner.learn(table.path)) == ids(500, 600)


def test_unedited_rows_are_known_where_the_other_columns_say_little(tmp_path):
    def rows(start, stop):
        return pa.table({"a": np.arange(start, stop) * 1.0, "b": np.arange(start, stop) % 2})

    table = DeltaWriter(tmp_path, rows(100, 500))
    learner = Learner(table.path)
    table.append(rows(0, 100))
    table.compact()
    table.table.update({"a": "a + 0.5"}, predicate="a < 10")
    assert list(map(int, learner.learn(table.path, "a"))) == ids(0, 100)


@pytest.mark.parametrize("edit", [{"id": "id + 1", "a": "a + 1", "b": "b + 1"}, {"id": "599 - id"}])
def test_an_edit_that_leaves_nothing_to_know_rows_by_is_refused(tmp_path, edit):
    table = DeltaWriter(tmp_path, numbered_rows(0, 500))
    learner = Learner(table.path)
    table.append(numbered_rows(500, 600))
    table.table.update(edit)
    with pytest.raises(InputError, match="an UPDATE"):
        learner.learn(table.path)


@pytest.mark.parametrize("partition", ["", "day=1"])
def test_a_folder_that_becomes_a_table(tmp_path, partition):
    write_files(tmp_path / partition, numbered_rows(0, 600), 3)
    learner = Learner(tmp_path)
    pq.write_table(numbered_rows(600, 700), tmp_path / partition / "more.parquet")
    keys = {"partition_by": Schema([Field("day", "long")]), "partition_strategy": "hive"} if partition else {}
    convert_to_deltalake(tmp_path, **keys)
    DeltaTable(tmp_path).optimize.compact()
    assert learner.learn(tmp_path) == ids(600, 700)


def test_a_table_that_is_dropped_and_made_again(tmp_path):
    table = DeltaWriter(tmp_path, numbered_rows(0, 300))
    table.append(numbered_rows(300, 500))
    learner = Learner(table.path)
    shutil.rmtree(table.path)
    DeltaWriter(tmp_path, numbered_rows(0, 600))
    assert learner.learn(table.path) == ids(500, 600)


@pytest.mark.parametrize("n_appends", [1, 2, 3])
def test_a_table_that_is_put_back_from_a_copy_and_goes_on(tmp_path, n_appends):
    table = DeltaWriter(tmp_path, numbered_rows(0, 300))
    shutil.copytree(table.path, tmp_path / "copy")
    table.append(numbered_rows(300, 400))
    table.append(numbered_rows(400, 500))
    learner = Learner(table.path)
    shutil.rmtree(table.path)
    (tmp_path / "copy").rename(table.path)
    for start in range(500, 500 + 100 * n_appends, 100):
        table.append(numbered_rows(start, start + 100))
    assert learner.learn(table.path) == ids(500, 500 + 100 * n_appends)
    table.append(numbered_rows(900, 1000))
    table.compact()
    assert learner.learn(table.path) == ids(900, 1000)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("is_compacted", [False, True])
@pytest.mark.parametrize("is_mistake_learnt", [False, True])
def test_a_restore_adds_only_rows_that_were_never_learnt(tmp_path, writer, is_compacted, is_mistake_learnt):
    table = writer(tmp_path, numbered_rows(0, 500))
    learner = Learner(table.path)
    table.append(numbered_rows(500, 600))
    if is_compacted:
        table.compact()
    good = table.version
    table.delete("id >= 200 and id < 550")
    learnt = learner.learn(table.path) if is_mistake_learnt else []
    table.restore(good)
    table.append(numbered_rows(600, 700))
    if is_compacted:
        table.compact()
    assert sorted(learnt + learner.learn(table.path)) == ids(500, 700)


@pytest.mark.parametrize("writer", WRITERS)
def test_going_back_and_forth_adds_nothing(tmp_path, writer):
    table = writer(tmp_path, numbered_rows(0, 500))
    first = table.version
    table.append(numbered_rows(500, 600))
    table.compact()
    second, learner = table.version, Learner(table.path)
    for version in (first, second, first):
        table.restore(version)
        assert learner.learn(table.path) == []


@pytest.mark.parametrize("is_learnt_first", [False, True])
def test_a_restore_that_undoes_an_edit(tmp_path, is_learnt_first):
    table = DeltaWriter(tmp_path, numbered_rows(0, 500))
    learner = Learner(table.path) if is_learnt_first else None
    table.table.update({"a": "a + 1"}, predicate="id < 200")
    learner = learner or Learner(table.path)
    table.restore(0)
    table.append(numbered_rows(500, 600))
    table.compact()
    assert learner.learn(table.path) == ids(500, 600)


def test_an_older_metadata_file_adds_nothing(tmp_path):
    table = IcebergWriter(tmp_path, numbered_rows(0, 500))
    older = table.table.metadata_location
    table.append(numbered_rows(500, 600))
    table.compact()
    learner = Learner(table.path)
    assert learner.learn(older) == []
    table.append(numbered_rows(600, 700))
    table.compact()
    assert learner.learn(table.path) == ids(600, 700)
