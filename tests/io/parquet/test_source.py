import os
import shutil
from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust import InputError
from daskclust.errors import RunError
from daskclust.formatting import display
from daskclust.io.files import find_dataset
from daskclust.io.inputs import open_source
from daskclust.io.parquet.source import open_parquet
from tests.support import numbered_rows, read_all, run, write, write_files


def test_columns_may_differ_in_order_presence_and_width(tmp_path):
    write(
        tmp_path / "1",
        x=pa.array([1], pa.int8()),
        y=pa.array([0.5], pa.float32()),
        s=pa.array(["p"]).dictionary_encode(),
    )
    write(tmp_path / "2", z=["new"], y=[0.1], x=[2**53 + 1], s=["q"])
    assert read_all(tmp_path).to_pydict() == {"x": [1, 2**53 + 1], "y": [0.5, 0.1], "s": ["p", "q"], "z": [None, "new"]}


@pytest.mark.parametrize("other", [["text"], [0.5]])
def test_a_type_change_that_would_alter_values_names_the_column(tmp_path, other):
    write(tmp_path / "1", x=[2**53 + 1])
    write(tmp_path / "2", x=other)
    with pytest.raises(InputError, match=f"column 'x' is .* in {tmp_path}"):
        read_all(tmp_path)


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: [value]])
def test_a_decimal_is_never_rounded_to_match_a_float(tmp_path, wrap):
    write(tmp_path / "1", x=[wrap(Decimal("1234567890123456.78"))])
    write(tmp_path / "2", x=[wrap(0.5)])
    with pytest.raises(InputError, match=r"column 'x' is .*double"):
        read_all(tmp_path)


@pytest.mark.parametrize("n_files", [1, 2])
def test_sparks_far_future_timestamps_do_not_wrap(tmp_path, n_files):
    moments = [datetime(2020, 1, 1), datetime(9999, 12, 31)]
    write_files(tmp_path, pa.table({"t": moments}), n_files, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_all(tmp_path)["t"].to_pylist() == moments


def test_far_timestamps_never_cost_other_files_their_nanoseconds(tmp_path):
    for name, moments in {"far": [datetime(9999, 12, 31)], "fine": pa.array([1001], pa.timestamp("ns"))}.items():
        pq.write_table(pa.table({"t": moments}), tmp_path / name, use_deprecated_int96_timestamps=True)
    with pytest.raises(InputError, match="fine has INT96 timestamps with nanoseconds"):
        open_source(tmp_path)


def test_an_empty_file_lends_no_metadata_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr("daskclust.engine.scheduler.thread_count", lambda: 1)
    table = pa.table({"x": [1]}, metadata={"from": "rows"})
    pq.write_table(table.slice(0, 0).replace_schema_metadata({"from": "none"}), tmp_path / "1")
    pq.write_table(table, tmp_path / "2")
    assert open_source(tmp_path).schema.metadata == {b"from": b"rows"}


def test_the_partitions_stay_as_planned_when_workers_come_and_go(tmp_path, small_chunks, monkeypatch):
    source = open_source(write_files(tmp_path, pa.table({"x": np.zeros(4000)}), 20))
    lengths = source.lengths(["x"])
    monkeypatch.setattr("daskclust.engine.scheduler.thread_count", lambda: 9)
    assert source.read(["x"]).map(len).collect(sum, "") == lengths


def test_small_files_that_are_held_are_not_opened_again(tmp_path, small_chunks):
    table = pa.table({"x": np.arange(4000), "s": np.arange(4000).astype(str)})
    source = open_source(write_files(tmp_path / "data", table, 100))
    source.hold_small_files()
    shutil.rmtree(tmp_path / "data")
    assert read_all(source) == table
    assert source.read_values(["s"]).map(len).collect(sum, "") == source.lengths(["s"])


@pytest.mark.parametrize("groups", [1, 100])
def test_one_large_file_streams_in_bounded_chunks(tmp_path, small_chunks, groups):
    write_files(tmp_path, pa.table({"x": np.zeros(20_000)}), row_group_size=20_000 // groups)
    partitions = open_source(tmp_path).read(["x"]).map(len).collect(list, "")
    assert sum(map(sum, partitions)) == 20_000
    assert max(map(max, partitions)) <= 512
    assert (len(partitions) > 10) == (groups > 1)


def test_many_small_files_share_a_partition(tmp_path):
    source = open_source(write_files(tmp_path, pa.table({"x": np.arange(300)}), 300))
    assert source.lengths(["x"]) == [300]


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:4] + b"\xff" * 60 + b[64:], lambda b: b"\0" * 99]
)
def test_a_corrupt_file_is_named(data, damage):
    victim = data / "part.1.parquet"
    victim.write_bytes(damage(victim.read_bytes()))
    with pytest.raises(InputError, match=r"part\.1\.parquet is .*corrupt"):
        read_all(data)


def test_a_csv_gets_a_way_to_convert_it(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=r"read_csv\(.*data\.csv.*to_parquet"):
        open_source(tmp_path / "data.csv")


def test_a_missing_input_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        open_source(tmp_path / "nowhere")


@pytest.mark.parametrize("change", [os.remove, lambda path: write(path, a=[1.0], b=[2.0])])
def test_a_file_that_changes_after_planning_is_an_error(data, change):
    source = open_source(data)
    change(data / "part.1.parquet")
    with pytest.raises(RunError, match=r"part\.1\.parquet changed"):
        source.read(["a"]).collect(list, "")


def test_urls_are_shown_without_secrets():
    assert display("s3://key:sec/ret@bucket/day=1/a?X-Signature=secret") == "s3://bucket/day=1/a"
    assert display("s3://bucket/part-?.parquet") == "s3://bucket/part-?.parquet"


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_update_takes_the_new_rows_of_a_file_with_string_views(tmp_path, is_nested):
    texts = [[str(n)] if is_nested else str(n) for n in range(900)]
    kind = pa.list_(pa.string_view()) if is_nested else pa.string_view()
    table = numbered_rows(0, 900).append_column("text", pa.array(texts, kind))
    pq.write_table(table[200:700], tmp_path / "rows")
    run("fit", tmp_path / "rows", "--columns", "a,b", "-k", 3, "--out", tmp_path / "run", "--no-report")
    pq.write_table(table, tmp_path / "rows")
    assert sum(run("update", tmp_path / "run", tmp_path / "rows", "--out", tmp_path / "next")["sizes"]) == 900

    source, is_new = open_source(tmp_path / "rows"), np.repeat([True, False, True], [200, 500, 200])
    new_rows = read_all(source.with_footers([source.footers[0].select_rows(is_new)]))
    assert new_rows == pa.concat_tables([table[:200], table[700:]])


def test_a_file_that_goes_before_it_is_opened_is_called_missing(data):
    dataset = find_dataset([data])
    (data / "part.1.parquet").unlink()
    with pytest.raises(InputError, match=r"part\.1\.parquet is missing"):
        open_parquet(dataset)
