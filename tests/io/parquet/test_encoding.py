import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust.io.inputs import open_source
from daskclust.io.parquet.sizes import MIN_CODED_ROWS
from tests.support import labelled, run, write_files

N_ROWS = 2 * MIN_CODED_ROWS
AS_TEXT_IN_TWO_GROUPS = {"store_schema": False, "row_group_size": MIN_CODED_ROWS}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    is_far = rng.random(N_ROWS) < 0.4
    return pa.table(
        {
            "x": is_far * 20 + rng.normal(size=N_ROWS),
            "price": pa.array(rng.integers(50, size=N_ROWS) / 4, mask=rng.random(N_ROWS) < 0.1),
            "side": np.where(is_far, "far-side", "near-side"),
            "town": pa.array(
                rng.choice(["Århus", "", "東京"], N_ROWS), pa.large_string(), mask=rng.random(N_ROWS) < 0.2
            ),
            "token": [rng.bytes(8).hex() for _ in range(N_ROWS)],
        }
    )


def fit(tmp_path, *flags):
    run("fit", tmp_path / "in", "--out", tmp_path / "run", "-k", 2, "--columns", "x", *flags)
    return sorted((tmp_path / "run" / "labels").rglob("*.parquet"))


def stored_values(path, name):
    return set(pq.read_table(path, read_dictionary=[name])[name].combine_chunks().dictionary.to_pylist())


def test_text_written_as_its_dictionary_reads_back_as_text(table, tmp_path):
    write_files(tmp_path / "in", table)
    other = table.slice(0, 50).set_column(2, "side", pa.array(["plain"] * 50))
    pq.write_table(other, tmp_path / "in" / "part.1.parquet", use_dictionary=False)
    source, whole = open_source(tmp_path / "in"), pa.concat_tables([table, other])
    (kinds,) = source.read_to_write(table.column_names).map(lambda rows: {rows.schema}).reduce(lambda own: own[0], "")
    assert [field.name for field in kinds if pa.types.is_dictionary(field.type)] == ["side", "town"]

    (path,) = fit(tmp_path)
    assert labelled(tmp_path / "run").drop_columns("cluster").equals(whole)
    assert pq.read_metadata(path).num_row_groups == 1
    assert pl.read_parquet(path).drop("cluster").equals(pl.from_arrow(whole))
    assert duckdb.execute("SELECT count(*) FROM read_parquet(?) WHERE side = 'plain'", [str(path)]).fetchone() == (50,)


def test_pandas_gets_its_own_types_of_text_back(table, tmp_path):
    frame = table.to_pandas().astype({"side": "category", "town": "string"})
    (tmp_path / "in").mkdir()
    frame.to_parquet(tmp_path / "in" / "all.parquet")
    (path,) = fit(tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(path).drop(columns="cluster"), frame)


@pytest.mark.parametrize("flags", [["--where", "x < 10"], ["--partition-by", "cluster"]])
def test_a_file_holds_no_text_of_rows_that_it_lacks(table, tmp_path, flags):
    write_files(tmp_path / "in", table)
    assert stored_values(fit(tmp_path, *flags)[0], "side") == {"near-side"}


def test_each_row_group_holds_only_its_own_text_whatever_the_inputs_dictionaries_hold(table, tmp_path):
    day = np.arange(N_ROWS) // MIN_CODED_ROWS
    codes = pa.array(day, pa.int32(), mask=np.arange(N_ROWS) % 9 == 0)
    who = pa.DictionaryArray.from_arrays(codes, ["first", "second"])
    write_files(tmp_path / "in", pa.table({"x": table["x"], "day": day, "who": who}), 1, **AS_TEXT_IN_TWO_GROUPS)
    assert stored_values(tmp_path / "in" / "part.0.parquet", "who") == {"first", "second"}
    (path,) = fit(tmp_path, "--where", "day = 1")
    assert stored_values(path, "who") == {"second"}
    assert pq.read_table(path)["who"].to_pylist() == who[MIN_CODED_ROWS:].to_pylist()


def test_floats_get_a_dictionary_only_if_they_repeat(table, tmp_path):
    write_files(tmp_path / "in", table)
    group = pq.read_metadata(fit(tmp_path)[0]).row_group(0)
    assert [group.column(place).has_dictionary_page for place in (0, 1)] == [False, True]
