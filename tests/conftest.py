import pytest
from distributed import Client, LocalCluster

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
    for module in ("parquet", "memory"):
        monkeypatch.setattr(f"daskclust.io.{module}.CHUNK_BYTES", 2048)
    monkeypatch.setattr("daskclust.io.parquet.PARTITION_BYTES", 8192)


@pytest.fixture
def data(tmp_path):
    """Three blobs of 300, 200 and 100 rows, in columns a and b of three files."""
    return write_files(tmp_path / "data", as_frame(blobs()[0]), 3)
