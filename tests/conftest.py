from types import SimpleNamespace
from uuid import uuid4

import numpy as np
import pytest
import s3fs
from distributed import Client, LocalCluster

from tests.servers import faulty_s3, s3_environment, s3_server
from tests.support import as_frame, blobs, write_files


@pytest.fixture(autouse=True)
def _no_outside_scheduler(monkeypatch):
    monkeypatch.delenv("DASK_SCHEDULER_ADDRESS", raising=False)


@pytest.fixture(scope="session")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        yield local


@pytest.fixture
def client(cluster):
    """Two worker processes."""
    with Client(cluster) as connected:
        yield connected


@pytest.fixture
def small_chunks(monkeypatch):
    """Cut even small inputs into many partitions and chunks."""
    for module in ("parquet.source", "parquet.spans", "memory"):
        monkeypatch.setattr(f"daskclust.io.{module}.CHUNK_BYTES", 2048)
    monkeypatch.setattr("daskclust.io.parquet.spans.PARTITION_BYTES", 8192)


@pytest.fixture
def data(tmp_path):
    """Three blobs of 300, 200 and 100 rows, in columns a and b of three files."""
    return write_files(tmp_path / "data", as_frame(blobs()[0]), 3)


@pytest.fixture(scope="session")
def _s3_server():
    with s3_server() as server:
        yield server


@pytest.fixture
def s3(_s3_server):
    """A new bucket on a local server: its filesystem, its URL, the server's port and the variables that reach it."""
    port, fs = _s3_server
    fs.mkdir(bucket := f"bucket-{uuid4().hex}")
    return SimpleNamespace(fs=fs, url=f"s3://{bucket}", port=port, environment=s3_environment(port))


@pytest.fixture
def store(s3, monkeypatch):
    """The same as this process's S3, behind a proxy. Set its `fault` to make requests fail."""
    s3.fault = lambda method, path, headers: None
    with faulty_s3(s3.port, lambda *request: s3.fault(*request)) as port:
        for name, value in s3_environment(port).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
        s3fs.S3FileSystem.clear_instance_cache()
        yield s3
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def mixed_data(tmp_path):
    """Three blobs that also show in two text columns, in six files."""
    rows, truth = blobs((1500, 1000, 500))
    words = {name: np.char.add(name, (truth + (rows[:, j] % 1 < 0.1)).astype(str)) for j, name in enumerate("st")}
    return write_files(tmp_path / "mixed", as_frame(rows).assign(**words), 6, row_group_size=100)
