import shutil
import sys

import pytest

from daskclust import InputError
from daskclust.io.inputs import open_source
from tests.io.tables.writers import WRITERS
from tests.support import labelled, numbered_rows, read_all, run


@pytest.fixture(params=WRITERS)
def table(request, tmp_path):
    """2,500 rows, ids 500 to 2999, after a delete and a compaction."""
    writer = request.param(tmp_path, numbered_rows(0, 1500))
    writer.append(numbered_rows(1500, 3000))
    writer.delete("id < 500")
    writer.compact()
    return writer


def test_only_the_current_rows_are_labelled(table, tmp_path, client):
    summary = run("fit", table.path, "--out", tmp_path / "run", "--scheduler", client.scheduler.address)
    assert (summary["n_rows"], summary["n_clusters"]) == (2500, 3)
    assert labelled(tmp_path / "run").drop_columns("cluster").sort_by("id") == numbered_rows(500, 3000)


def test_a_table_is_found_in_a_folder_by_a_glob_and_after_a_move(table, tmp_path):
    shutil.move(table.path, tmp_path / "moved [1]" / "table")
    for path in ("moved [1]", "moved [1]/*", "moved [1]/table/"):
        assert read_all(f"{tmp_path}/{path}").sort_by("id") == numbered_rows(500, 3000)


def test_a_table_on_s3(table, store):
    store.fs.put(str(table.path), f"{store.url}/lake/table", recursive=True)
    assert read_all(f"{store.url}/lake/table").sort_by("id") == numbered_rows(500, 3000)
    with pytest.raises(InputError, match=r"inside the .* table"):
        open_source(next(f"s3://{path}" for path in store.fs.find(store.url) if path.endswith(".parquet")))


def test_no_way_into_a_table_reads_its_files(table, tmp_path):
    file = next(table.path.rglob("*.parquet"))
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "part").symlink_to(file)
    ways = [file, table.path / "*", table.path / "**" / "*.parquet", sorted(table.path.iterdir()), tmp_path / "links"]
    for way in [*ways, *table.path.glob("data")]:
        with pytest.raises(InputError, match=r"lies inside the (Delta|Iceberg) table .* Give .* itself"):
            open_source(way)


def test_a_missing_extra_is_named(table, monkeypatch):
    for package in ("deltalake", "pyiceberg"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=r"pip install 'daskclust\[(delta|iceberg)\]'"):
        open_source(table.path)


def test_an_emptied_table_has_no_rows(table):
    table.delete("id >= 0")
    with pytest.raises(InputError, match="has no rows"):
        open_source(table.path)


@pytest.mark.parametrize("part", ["", "part.0.parquet", "*.parquet"])
def test_hudi_is_refused(data, part):
    (data / ".hoodie").mkdir()
    with pytest.raises(InputError, match=r"Hudi table .* Export its rows"):
        open_source(data / part)
