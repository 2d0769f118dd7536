import pickle
import shutil
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import fsspec
import pytest

from daskclust import InputError, load
from daskclust.errors import RunError
from daskclust.io.inputs import open_source
from daskclust.io.storage import locate
from tests.servers import SECRET, file_server, ftp_server, http_server
from tests.support import labelled, read_all, run, write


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


@pytest.mark.parametrize("read", [open_source, load])
@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (404, InputError, "does not exist"),
        (410, InputError, "does not exist"),
        (403, RunError, "403 Forbidden"),
        (503, RunError, "503 Service Unavailable"),
    ],
)
def test_only_a_server_that_says_so_means_that_a_file_does_not_exist(read, status, error, message):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status if "file" in self.path else 403)

        do_HEAD = do_GET

    with http_server(Refusing) as port, pytest.raises(error, match=message) as caught:
        read(f"http://127.0.0.1:{port}/folder/file?signature={SECRET}")
    assert SECRET not in str(caught.value)


def test_a_server_that_fails_mid_job_is_not_taken_for_a_changed_file(tmp_path):
    class Failing(SimpleHTTPRequestHandler):
        is_down = False

        def send_head(self):
            return self.send_error(503) if self.is_down else super().send_head()

    write(tmp_path / "data.parquet", x=[1])  # So small that every read of it starts at its first byte.
    with http_server(partial(Failing, directory=tmp_path)) as port:
        source = open_source(f"http://127.0.0.1:{port}/data.parquet")
        Failing.is_down = True
        with pytest.raises(RunError, match="503 Service Unavailable"):
            read_all(source)
