"""The rendered pods' commands, environments and job file, run as local processes against a local S3 server."""

import os
import re
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from dask.utils import parse_bytes

import daskclust
from tests.servers import BIN, dask_cluster, free_port, process, write_certificates
from tests.support import ROOT, blobs, labels_in

OVERLAYS = ["base", "overlays/multi-pod", "overlays/existing-scheduler"]


def image_environment():
    lines = re.search(r"^ENV (.*?)(?<!\\)$", (ROOT / "deploy" / "Dockerfile").read_text(), re.M | re.S)[1]
    return dict(re.findall(r"(\w+)=(\S+)", lines)) | {"PATH": f"{BIN}{os.pathsep}{os.defpath}"}


def pod(container, root, network, secret):
    """The container's command and environment, with its mounts under `root` and its addresses on loopback."""
    limits, environment = container["resources"]["limits"], image_environment() | secret
    downward = {
        "limits.memory": parse_bytes(limits["memory"]),
        "limits.cpu": limits["cpu"],
        "status.podIP": "127.0.0.1",
    }

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda match: environment[match[1]], text)

    for variable in container["env"]:
        field = next(iter(variable.get("valueFrom", {"": {}}).values()))
        value = (
            expand(variable["value"])
            if "value" in variable
            else downward.get(field.get("resource") or field["fieldPath"], "job")
        )
        environment[variable["name"]] = network.get(variable["name"], str(value))
    mounts = re.compile(rf"(?<![\w/])({'|'.join(mount['mountPath'] for mount in container['volumeMounts'])})\b")
    moved = {name: mounts.sub(rf"{root}\1", value) for name, value in environment.items() if name != "PATH"}
    return [mounts.sub(rf"{root}\1", expand(word)) for word in container["command"]], environment | moved


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_pods_write_labels_to_s3(rendered, s3, data, tmp_path, overlay):
    job = rendered[overlay]["CronJob"]["spec"]["jobTemplate"]["spec"]
    (container,) = job["template"]["spec"]["containers"]
    assert container["image"] == f"daskclust:{daskclust.__version__}"
    assert container["resources"]["requests"] == container["resources"]["limits"]
    for folder in ("etc/daskclust/job", "tmp"):
        (tmp_path / folder).mkdir(parents=True)
    job_file = rendered[overlay]["ConfigMap"]["data"]["job.toml"]
    (tmp_path / "etc/daskclust/job/job.toml").write_text(job_file.replace("s3://example-bucket", s3.url))
    write_certificates(tmp_path / "etc/daskclust/tls")
    s3.fs.put(str(data), f"{s3.url}/events", recursive=True)

    with ExitStack() as stack:
        network = {"SCHEDULER_HOST": "127.0.0.1", "SCHEDULER_PORT": str(free_port())}
        if "existing" in overlay:
            network["DASK_SCHEDULER_ADDRESS"] = stack.enter_context(dask_cluster(tmp_path, environment=s3.environment))[
                0
            ]
        command, environment = pod(container, tmp_path, network, s3.environment)
        log = stack.enter_context((tmp_path / "log").open("w"))
        driver, *workers = (
            stack.enter_context(
                process(
                    *command, env=environment | {"JOB_COMPLETION_INDEX": str(index)}, cwd=tmp_path / "tmp", stderr=log
                )
            )
            for index in range(job.get("parallelism", 1))
        )
        assert driver.wait(240) == 0, (tmp_path / "log").read_text()
        assert len(workers) == int(environment.get("WORKERS", 0))
        for worker in workers:
            worker.terminate()
            assert worker.wait(60) == 143

    latest = s3.fs.read_text(f"{s3.url}/clusters/latest").strip()
    s3.fs.get(f"{s3.url}/clusters/{latest}", str(tmp_path / "result"), recursive=True)
    assert np.array_equal(labels_in(tmp_path / "result"), blobs()[1])


def test_the_wheel_and_a_git_url_install_outside_the_checkout(tmp_path):
    def pip(*arguments):
        subprocess.run([BIN / "pip", *arguments, "--quiet", "--no-deps"], check=True)

    pip("wheel", f"git+{ROOT.as_uri()}", "--wheel-dir", tmp_path)
    pip("install", *tmp_path.glob("*.whl"), "--target", tmp_path / "site")
    script = "import daskclust.cli; print(daskclust.__file__); daskclust.cli.main()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([BIN / "python", "-c", script, "demo"], cwd=tmp_path, env=environment, text=True)
    assert str(tmp_path / "site") in output
    assert (tmp_path / "site" / "daskclust" / "py.typed").exists()
    assert (tmp_path / "daskclust-demo" / "report.html").exists()
