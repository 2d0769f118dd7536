import os
import subprocess
import threading
import time

import numpy as np
import pytest

from daskclust import InputError
from daskclust.engine.cluster import ClusterOptions, connect
from daskclust.engine.partitions import Partitions, total
from daskclust.errors import RunError
from tests.servers import dask_cluster, free_port, listening_addresses, process, wait_until, write_certificates
from tests.support import METHODS, command, labels_in, run, shell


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


@pytest.mark.parametrize("options", [[], ["--workers", 2]])
def test_nothing_listens_beyond_loopback(tmp_path, options):
    seen = set()
    with process(*command("demo", *options), cwd=tmp_path, stdout=subprocess.DEVNULL) as job:
        wait_until(lambda: seen.update(listening_addresses(job.pid)) or job.poll() is not None, 200)
    assert job.returncode == 0
    assert len(seen) >= 2
    assert {address.ip for address in seen} == {"127.0.0.1"}
