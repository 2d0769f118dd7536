import json

import numpy as np
import pytest

from daskclust import load
from daskclust.errors import RunError
from daskclust.job import schedule
from tests.support import as_frame, blobs, labelled, labels_in, run, shell, write_files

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
