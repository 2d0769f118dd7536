import os
import signal
import subprocess
import threading
import time

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Security

from daskclust import InputError
from daskclust.engine.cluster import ClusterOptions, connect
from daskclust.engine.partitions import Partitions, total
from daskclust.errors import RunError
from tests.servers import dask_cluster, free_port, listening_addresses, process, wait_until, write_certificates
from tests.support import METHODS, as_frame, blobs, command, labels_in, run, shell, write_files


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("elsewhere")) as (address, _):
        yield "--scheduler", address, "--workers", 2


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_local_labels_on_a_separate_cluster(remote, mixed_data, tmp_path, small_chunks, method):
    options = ["--method", method, *["--tile-size", 500] * (method == "optics")]
    run("fit", mixed_data, *options, "--out", tmp_path / "local")
    run("fit", mixed_data, *options, "--out", tmp_path / "fit", *remote)
    for action in ["predict"] if method == "optics" else ["predict", "update"]:
        run(action, tmp_path / "fit", mixed_data, "--out", tmp_path / action, *remote)
        assert np.array_equal(labels_in(tmp_path / action), labels_in(tmp_path / "local"))
    assert np.array_equal(labels_in(tmp_path / "fit"), labels_in(tmp_path / "local"))


def test_the_demo_runs_on_a_separate_cluster(remote, tmp_path):
    assert run("demo", "--out", tmp_path / "demo", *remote)["n_clusters"] == 5


def test_tls_needs_only_the_environment(mixed_data, tmp_path):
    tls = write_certificates(tmp_path / "tls")
    with dask_cluster(tmp_path, 1, "tls", tls) as (address, _):
        trusted = os.environ | tls | {"DASK_SCHEDULER_ADDRESS": address}
        for method in METHODS:
            assert shell("fit", mixed_data, "--method", method, "--out", tmp_path / method, env=trusted).returncode == 0
        stranger = trusted | write_certificates(tmp_path / "other")
        refused = shell("fit", mixed_data, "--out", tmp_path / "no", "--timeout", 1, env=stranger)
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False)
    assert "TLS settings" in refused.stderr


def test_an_unreachable_scheduler_exits_1(data, tmp_path):
    result = shell(
        "fit", data, "--out", tmp_path / "run", "--scheduler", f"tcp://127.0.0.1:{free_port()}", "--timeout", 1
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "cannot reach a Dask scheduler" in result.stderr
    assert not (tmp_path / "run").exists()


def test_too_few_workers_time_out(remote):
    with pytest.raises(RunError, match="of 3 workers after 1 s"), connect(ClusterOptions(remote[1], 3, timeout=1)):
        pass


@pytest.mark.parametrize(
    ("source", "message"),
    [("__version__ = '0.0.1'", "has daskclust 0.0.1"), ("raise ModuleNotFoundError", "lacks daskclust")],
)
def test_workers_without_this_release_are_named(tmp_path, source, message):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "daskclust.py").write_text(source)
    with (
        dask_cluster(tmp_path, 1, worker_environment={"PYTHONPATH": str(tmp_path / "site")}) as (address, _),
        pytest.raises(InputError, match=f"the worker tcp.* {message}"),
        connect(ClusterOptions(address)),
    ):
        pass


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs a path that differs between processes")
@pytest.mark.parametrize("hidden", ["input", "output"])
def test_a_path_that_the_workers_cannot_see_is_explained(remote, data, monkeypatch, hidden):
    monkeypatch.chdir(data.parent)
    source, out = ("/proc/self/cwd/data", "run") if hidden == "input" else (data, "/proc/self/cwd/run")
    with pytest.raises(InputError, match="the workers cannot see"):
        run("fit", source, "--out", out, *remote)


@pytest.mark.parametrize(("victim", "message"), [(0, "was lost"), (1, "no workers for 3 s")])
def test_losing_the_scheduler_or_every_worker_ends_the_job(tmp_path, victim, message):
    with dask_cluster(tmp_path, 1) as (address, started):
        with connect(ClusterOptions(address)):
            pass
        with pytest.raises(RunError, match=message), connect(ClusterOptions(address, timeout=3)):
            threading.Timer(0.5, started[victim].kill).start()
            Partitions([[60]]).map(time.sleep).reduce(total, "")


def test_a_default_run_opens_no_port(tmp_path):
    seen = set()
    with process(*command("demo"), cwd=tmp_path) as job:
        wait_until(lambda: seen.update(listening_addresses(job.pid)) or job.poll() is not None, 200)
    assert (job.returncode, seen) == (0, set())


def test_every_port_of_local_workers_is_on_loopback_and_wants_this_runs_credentials():
    before = listening_addresses(os.getpid())
    with connect(ClusterOptions(workers=1)) as client:
        assert client.submit(abs, -1).result() == 1
        ports = listening_addresses(os.getpid()) - before
        (worker,) = client.scheduler_info()["workers"].values()
        assert {f"tls://{ip}:{port}" for ip, port in ports} >= {client.scheduler.address, worker["nanny"]}
        assert [ip for ip, _ in ports] == ["127.0.0.1"] * 3  # The scheduler, the nanny and the worker: no HTTP.
        assert os.stat(os.path.dirname(os.path.dirname(worker["local_directory"]))).st_mode & 0o077 == 0
        for scheme, security in (("tcp", None), ("tls", Security.temporary())):
            with pytest.raises(OSError):
                Client(client.scheduler.address.replace("tls", scheme), security=security, timeout=0.5)


@pytest.mark.parametrize("moment", ["starting", "Measuring columns"])
def test_ctrl_c_with_workers_gives_one_message(data, tmp_path, moment):
    arguments = command("fit", data, "--out", tmp_path / "run", "--workers", 2)
    with process(*arguments, stderr=subprocess.PIPE, text=True) as job:
        if moment == "starting":
            wait_until(lambda: len(psutil.Process(job.pid).children()) >= 3)
        else:
            next(line for line in job.stderr if moment in line)
        os.killpg(job.pid, signal.SIGINT)  # As a terminal does.
        rest = [line for line in job.stderr if not line[0].isdigit()]
        assert (job.wait(60), rest) == (1, ["Error: stopped by a signal. The unfinished output was removed\n"])
    assert not (tmp_path / "run").exists()


def test_threads_have_stopped_when_a_failed_job_ends():
    def chunks(part):
        for _ in range(100_000):
            read.append(1 / part)
            time.sleep(0.001)
            yield 0

    read = []
    with pytest.raises(ZeroDivisionError), connect(ClusterOptions()):
        Partitions([1, 0], chunks).reduce(total, "")
    n_read = len(read)
    time.sleep(0.05)
    assert len(read) == n_read < 100_000


def test_a_tight_memory_limit_is_kept_and_an_impossible_one_refused(tmp_path):
    data = write_files(tmp_path / "in", as_frame(blobs((1_200_000, 800_000), width=8)[0]))
    fit = "fit", data, "-k", 2, "--out", tmp_path / "run", "--memory-limit"
    refused = shell(*fit, "100MB")
    assert (refused.returncode, "needs more memory" in refused.stderr) == (2, True)
    assert shell(*fit, "500MB").returncode == 0
    assert len(labels_in(tmp_path / "run")) == 2_000_000


def test_workers_that_stay_paused_end_the_job(tmp_path):
    def shrink(dask_worker):
        dask_worker.memory_manager.memory_limit = 20_000_000

    with dask_cluster(tmp_path, 1) as (address, _):
        with (
            pytest.raises(RunError, match="needs more memory: Dask has paused 1 of 1"),
            connect(ClusterOptions(address, timeout=8)) as client,
        ):
            client.run(shrink)
            Partitions([[0.2]] * 60).map(time.sleep).reduce(total, "")
        with pytest.raises(RunError, match="needs more memory"), connect(ClusterOptions(address, timeout=1)):
            pass


def test_an_adaptive_cluster_with_no_workers_is_woken(data, tmp_path):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        assert run("fit", data, "--out", tmp_path / "run", "--scheduler", cluster.scheduler_address)["n_rows"] == 600
