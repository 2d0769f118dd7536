import dask
import numpy as np
import pyarrow as pa
import pytest

from daskclust.io.inputs import open_source
from daskclust.io.parquet.spans import MAX_READERS
from tests.support import labelled, read_all, run, write_files


@pytest.fixture
def table():
    numbers = np.arange(3000)
    lists = [[n] * (n % 3) for n in numbers]
    return pa.table({"x": numbers % 2 * 50.0 + numbers % 7, "text": (numbers % 11).astype(str), "list": lists})


@pytest.mark.parametrize(
    ("n_groups", "threads", "lengths"),
    [
        (1, 1, [3000]),
        (1, 3, [1000] * 3),
        (1, 64, [3000 // MAX_READERS] * MAX_READERS),
        (3, 2, [1000, 1000, 500, 500]),
        (3, 3, [1000] * 3),
    ],
)
def test_threads_that_would_be_idle_share_the_last_row_groups(
    table, tmp_path, small_chunks, n_groups, threads, lengths
):
    write_files(tmp_path, table, row_group_size=len(table) // n_groups)
    with dask.config.set(num_workers=threads):
        assert open_source(tmp_path).lengths(table.column_names) == lengths
        assert read_all(tmp_path).to_pydict() == table.to_pydict()


def test_a_shared_row_group_keeps_its_range_index_and_its_filter(table, tmp_path, small_chunks, monkeypatch):
    monkeypatch.setattr("daskclust.engine.cluster.CPU_COUNT", 3)
    frame = table.to_pandas().set_axis(range(10, 6010, 2)).rename_axis("row")
    frame.to_parquet(tmp_path / "in.parquet")
    run("fit", tmp_path / "in.parquet", "--out", tmp_path / "all", "-k", 2, "--columns", "x", "--no-report")
    assert len(list((tmp_path / "all" / "labels").iterdir())) == 3
    assert labelled(tmp_path / "all")["row"].to_pylist() == list(frame.index)
    run("predict", tmp_path / "all", tmp_path / "in.parquet", "--out", tmp_path / "some", "--where", "x > 3")
    assert labelled(tmp_path / "some")["row"].to_pylist() == list(frame.index[frame.x > 3])
