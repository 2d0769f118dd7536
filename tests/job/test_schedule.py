import json
import shutil

import numpy as np
import pytest
from deltalake import DeltaTable, write_deltalake

from daskclust import InputError, load
from daskclust.errors import RunError
from daskclust.job import schedule
from tests.support import as_frame, blobs, labelled, labels_in, numbered_rows, run, shell, write_files

ROWS, TRUTH = blobs()


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def latest(tmp_path):
    return tmp_path / "runs" / (tmp_path / "runs" / "latest").read_text().strip()


def test_a_nightly_update_takes_only_new_files(tmp_path):
    (tmp_path / "job.toml").write_text('action = "update"\ninputs = "events"\nout = "runs"\nk = 3\nforgetting = 0')
    write_files(tmp_path / "events" / "day=1", as_frame(ROWS[:400]))
    assert run("run", "job.toml")["action"] == "fit"
    write_files(tmp_path / "events" / "day=2", as_frame(ROWS[400:]))
    assert run("run", "job.toml")["n_rows"] == 200
    second = latest(tmp_path)
    assert np.array_equal(labels_in(second), TRUTH[400:])
    assert set(labelled(second)["day"].to_pylist()) == {2}

    retry = shell("run", "job.toml")
    assert retry.returncode == 0
    assert "nothing to do" in [json.loads(line) for line in retry.stderr.splitlines()][-1]["message"]
    assert latest(tmp_path) == second
    assert len(list((tmp_path / "runs").iterdir())) == 3
    assert load("runs").sizes_.sum() == load("runs/latest").sizes_.sum() == 600


def test_a_refit_keeps_the_numbers_and_paths_take_the_date(tmp_path):
    (tmp_path / "job.toml").write_text('inputs = ["events/{yesterday:%Y/%m/%d}"]\nout = "runs"\nkeep-numbers = true')
    write_files(tmp_path / "events/2026/02/28", as_frame(ROWS))
    order = np.repeat(np.arange(600), np.where(TRUTH == 2, 9, 1))
    write_files(tmp_path / "events/2026/03/01", as_frame(ROWS[order]))
    run("run", "job.toml", "--date", "2026-03-01")
    assert run("run", "job.toml", "--date", "2026-03-02")["sizes"] == [300, 200, 900]
    assert latest(tmp_path).name.startswith("2026-03-02T")
    assert np.array_equal(labels_in(latest(tmp_path)), TRUTH[order])


def test_of_overlapping_runs_both_are_whole_and_the_later_is_latest(tmp_path, data, monkeypatch):
    (tmp_path / "job.toml").write_text('inputs = "data"\nout = "runs"')

    def overtaken(job, real=schedule.run):
        assert shell("run", "job.toml", "--quiet").returncode == 0
        return real(job)

    monkeypatch.setattr(schedule, "run", overtaken)
    slow = run("run", "job.toml")["out"]
    assert latest(tmp_path) != tmp_path / slow
    assert np.array_equal(labels_in(slow), labels_in(latest(tmp_path)))


def test_an_overtaken_update_fails_and_its_retry_loses_no_rows(tmp_path, monkeypatch):
    def overtaken(job, real=schedule.run):
        assert shell("run", "job.toml", "--date", "2026-03-03").returncode == 0
        return real(job)

    (tmp_path / "job.toml").write_text('action = "update"\ninputs = "events/{date}"\nout = "runs"\nk = 3')
    for day in range(3):
        write_files(tmp_path / "events" / f"2026-03-0{day + 1}", as_frame(ROWS[day::3]))
    run("run", "job.toml", "--date", "2026-03-01")
    with monkeypatch.context() as patch, pytest.raises(RunError, match="Run again"):
        patch.setattr(schedule, "run", overtaken)
        run("run", "job.toml", "--date", "2026-03-02")
    run("run", "job.toml", "--date", "2026-03-02")
    assert load("runs").sizes_.sum() == 600
    assert sum(len(labelled(folder)) for folder in (tmp_path / "runs").glob("2026-*")) == 600


def test_a_failed_run_leaves_the_pointer_and_logs_one_error(tmp_path, data):
    (tmp_path / "job.toml").write_text('inputs = "data"\nout = "runs"')
    run("run", "job.toml")
    before = sorted((tmp_path / "runs").iterdir())
    (data / "part.1.parquet").write_bytes(b"PAR1 and no more")
    result = shell("run", "job.toml")
    assert (result.returncode, json.loads(result.stderr.splitlines()[-1])["level"]) == (2, "error")
    assert sorted((tmp_path / "runs").iterdir()) == before
    assert latest(tmp_path) == before[0]


@pytest.mark.parametrize("setting", ['action = "update"', "keep-numbers = true"])
def test_a_lost_pointer_does_not_renumber_and_a_lost_model_stops_the_job(tmp_path, setting):
    (tmp_path / "job.toml").write_text(f'inputs = "events"\nout = "runs"\nreport = false\n{setting}')
    write_files(tmp_path / "events" / "day=1", as_frame(ROWS))
    run("run", "job.toml")
    (tmp_path / "runs" / "latest").unlink()
    write_files(tmp_path / "events" / "day=2", as_frame(np.tile(ROWS[TRUTH == 2], (9, 1))))
    assert "latest was missing" in run("run", "job.toml")["notes"][-1]
    assert load("runs").sizes_.tolist() == [300, 200, 1000]

    shutil.rmtree(latest(tmp_path))
    with pytest.raises(InputError, match=r"model of the latest run in .* is gone"):
        run("run", "job.toml")


def test_a_run_with_nothing_to_do_renews_what_a_lifecycle_rule_would_expire(store, data, tmp_path):
    def note_writes(method, path, headers):
        if method == "PUT" and "_staging" not in path:
            written.add(path.removeprefix("/"))

    (tmp_path / "job.toml").write_text(f'action = "update"\ninputs = "data"\nout = "{store.url}/runs"\nreport = false')
    run("run", "job.toml")
    written, store.fault = set(), note_writes
    assert shell("run", "job.toml").returncode == 0
    store.fs.rm([path for path in store.fs.find(store.url) if path not in written])
    write_files(data / "more", as_frame(ROWS[:50] + 0.5))
    assert run("run", "job.toml")["n_rows"] == 50
    assert load(f"{store.url}/runs").sizes_.sum() == 650


def test_a_run_with_nothing_to_do_remembers_a_compaction(tmp_path):
    (tmp_path / "job.toml").write_text('action = "update"\ninputs = "table"\nout = "runs"\nreport = false')
    for start in (0, 200, 400):
        write_deltalake("table", numbered_rows(start, start + 200), mode="append")
    run("run", "job.toml")
    DeltaTable("table").optimize.compact()
    assert shell("run", "job.toml").returncode == 0
    DeltaTable("table").vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    write_deltalake("table", numbered_rows(600, 650), mode="append")
    DeltaTable("table").create_checkpoint()
    for old in sorted((tmp_path / "table" / "_delta_log").glob("*.json"))[:3]:
        old.unlink()
    assert run("run", "job.toml")["n_rows"] == 50
    assert load("runs").sizes_.sum() == 650
