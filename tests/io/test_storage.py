import pickle
import shutil

import fsspec
import pytest

from daskclust import InputError, load
from daskclust.io.inputs import open_source
from daskclust.io.storage import locate
from tests.servers import SECRET, file_server, ftp_server
from tests.support import labelled, run, write


def test_a_configured_secret_is_in_no_task(store, data, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "s3", {"key": "testing", "secret": SECRET})  # As FSSPEC_S3_SECRET does.
    store.fs.put(str(data), f"{store.url}/in", recursive=True)
    tables = open_source(f"{store.url}/in").read(["a"])
    storage, _ = locate(store.url)
    assert storage.fs.secret == SECRET
    assert SECRET.encode() not in pickle.dumps([tables.tasks(list, ""), storage])


@pytest.mark.parametrize(
    ("url", "path", "expected"),
    [
        ("s3://bucket/run", "bucket/run/model.npz", "s3://bucket/run/model.npz"),
        ("s3://run/run/", "run/run/model.npz", "s3://run/run/model.npz"),
        ("s3://bucket", "bucket/model.npz", "s3://bucket/model.npz"),
        ("s3://bucket/lake/*", "bucket/lake/table", "s3://bucket/lake/table"),
        ("memory://run", "/run/model.npz", "memory://run/model.npz"),
    ],
)
def test_the_url_of_a_path(url, path, expected):
    assert locate(url)[0].url_of(path) == expected


def test_a_job_on_ftp(data, tmp_path):
    shutil.copytree(data, tmp_path / "served" / "in")
    with ftp_server(tmp_path / "served") as url:
        run("fit", f"{url}/in", "--out", f"{url}/run", "--no-report")
        summary = run("predict", f"{url}/run", f"{url}/in/*.[01].parquet", "--out", f"{url}/run", "--overwrite")
        assert load(f"{url}/run").n_clusters_ == 3
    assert len(labelled(tmp_path / "served" / "run")) == 400
    assert len(list((tmp_path / "served" / "run").iterdir())) == 5
    assert SECRET not in repr(summary)


def test_a_server_without_ranges_is_named_as_the_cause(tmp_path):
    write(tmp_path / "data.parquet", x=range(100_000))
    with file_server(tmp_path) as port, pytest.raises(InputError, match="does not serve ranges"):
        open_source(f"http://127.0.0.1:{port}/data.parquet")
