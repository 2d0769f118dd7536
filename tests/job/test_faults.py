import os
import resource
import signal
import subprocess
from contextvars import copy_context

import numpy as np
import pytest
from distributed import Client, LocalCluster

from daskclust.engine.cluster import ClusterOptions
from daskclust.engine.progress import watcher
from daskclust.errors import RunError
from daskclust.job import run as job_run
from daskclust.job.spec import Job
from tests.io.test_output import contents
from tests.servers import SECRET, breakable_link, process, s3_environment
from tests.support import METHODS, command, labels_in, run, shell

MID_FIT = {"kmeans": "Summarising", "optics": "Joining", "kmodes": "Counting co-oc", "kprototypes": "Refining"}


@pytest.fixture(scope="module")
def restarting_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.mark.parametrize("method", METHODS)
def test_killed_workers_change_no_label(restarting_cluster, mixed_data, tmp_path, small_chunks, method):
    parameters = {"tile_size": 400} if method == "optics" else {}
    job = {"action": "fit", "inputs": [mixed_data], "method": method, "parameters": parameters}
    job_run.run(Job(**job, out=str(tmp_path / "calm")))
    stages = [MID_FIT[method], "Writing labels"]

    def kill_a_worker(title, done, total):
        if stages and title.startswith(stages[0]) and done == 1:
            os.kill(victims.pop(), signal.SIGKILL)
            stages.pop(0)

    context, options = copy_context(), ClusterOptions(restarting_cluster.scheduler_address, 2)
    with Client(restarting_cluster) as client:
        client.wait_for_workers(2, timeout=60)
        victims = [nanny.pid for nanny in restarting_cluster.workers.values()]
    context.run(watcher.set, kill_a_worker)
    context.run(job_run.run, Job(**job, out=str(tmp_path / "stormy"), cluster=options))
    assert not stages
    assert np.array_equal(labels_in(tmp_path / "stormy"), labels_in(tmp_path / "calm"))


@pytest.mark.parametrize("method", METHODS)
def test_an_input_that_changes_between_fit_and_write_is_an_error(mixed_data, tmp_path, monkeypatch, method):
    def fit_then_swap(*arguments, fit=job_run.operations.fit):
        model = fit(*arguments)
        (mixed_data / "part.0.parquet").write_bytes((mixed_data / "part.1.parquet").read_bytes())
        return model

    monkeypatch.setattr(job_run.operations, "fit", fit_then_swap)
    with pytest.raises(RunError, match=r"part\.0\.parquet changed"):
        run("fit", mixed_data, "--method", method, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", METHODS)
def test_a_signal_or_a_full_disk_leaves_the_previous_result_whole(mixed_data, tmp_path, method):
    def interrupted(sign, out):
        with process(*command(*fit, out), stderr=subprocess.PIPE, text=True) as job:
            next(line for line in job.stderr if "Writing labels" in line)
            job.send_signal(sign)
            return job.wait(60)

    fit, out = ("fit", mixed_data, "--method", method, "--overwrite", "--out"), tmp_path / "run"
    assert interrupted(signal.SIGKILL, out) == -signal.SIGKILL
    assert not (out / "_SUCCESS").exists()
    run(*fit[:-2], "--out", out)  # What a killed run leaves does not stand in a retry's way.
    before = contents(out)
    assert not any(name.startswith("_staging") for name in before)

    assert interrupted(signal.SIGTERM, out) == 1
    full = shell(*fit, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert (full.returncode, "File too large" in full.stderr, "Traceback" in full.stderr) == (1, True, False)
    assert contents(out) == before
    interrupted(signal.SIGKILL, out)
    assert before.items() <= contents(out).items()


def test_a_job_on_s3_with_its_rules_for_output_and_no_trace_of_the_credentials(s3, mixed_data, tmp_path):
    def on_s3(*arguments):
        return shell(*arguments, env=os.environ | s3.environment)

    s3.fs.put(f"{mixed_data}/", f"{s3.url}/in/day=01/", recursive=True)
    first = on_s3("fit", f"{s3.url}/in", "--out", f"{s3.url}/run", "--workers", 2)
    assert first.returncode == 0, first.stderr
    assert on_s3("fit", f"{s3.url}/in", "--out", f"{s3.url}/run").returncode == 2
    assert on_s3("fit", f"{s3.url}/in", "--out", f"{s3.url}/run/../in/x", "--overwrite").returncode == 2
    again = on_s3(
        "predict", f"{s3.url}/run", f"{s3.url}/in/*/part.[01].parquet", "--out", f"{s3.url}/run", "--overwrite"
    )
    s3.fs.get(f"{s3.url}/run", str(tmp_path / "copy"), recursive=True)
    assert sorted(os.listdir(tmp_path / "copy")) == ["_SUCCESS", "labels", "model.npz", "report.html", "summary.json"]
    assert len(labels_in(tmp_path / "copy")) == 1000
    everything = [*contents(tmp_path / "copy").values(), repr([first, again]).encode()]
    assert not any(SECRET.encode() in content for content in everything)


@pytest.mark.parametrize(
    ("method", "breaks_at"), [*((method, b"/labels/part-") for method in METHODS), ("kmeans", b"GET")]
)
def test_s3_going_away_leaves_the_previous_result_whole(s3, mixed_data, tmp_path, method, breaks_at):
    run("fit", mixed_data, "--out", tmp_path / "run")
    s3.fs.put(str(tmp_path / "run"), f"{s3.url}/run", recursive=True)
    s3.fs.put(str(mixed_data), f"{s3.url}/in", recursive=True)
    before = s3.fs.cat(s3.fs.find(f"{s3.url}/run"))
    with breakable_link(s3.port, breaks_at) as port:
        arguments = "fit", f"{s3.url}/in", "--method", method, "--out", f"{s3.url}/run", "--overwrite"
        result = shell(*arguments, env=os.environ | s3_environment(port))
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert s3.fs.cat([path for path in s3.fs.find(f"{s3.url}/run") if "_staging" not in path]) == before
