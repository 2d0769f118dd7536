from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from daskclust import GridKMeans, InputError, load
from daskclust.engine import scheduler
from daskclust.io.inputs import open_source
from tests.io.tables.writers import WRITERS, DeltaWriter
from tests.support import labelled, numbered_rows, run, shell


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
