from datetime import datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust import InputError
from tests.support import labelled, numbered_rows, run, write_files


def write_with_duckdb(path, columns):
    path.parent.mkdir(exist_ok=True)
    rows = f"select range % 3 * 9 + random() as a, {columns} from range(90)"
    duckdb.connect().sql(f"copy ({rows}) to '{path}' (format parquet, geoparquet_version 'v2')")


def fit(folder):
    return run("fit", folder / "in", "-k", 3, "--out", folder / "run")


def as_duckdb_sees(path):
    rows = duckdb.connect().read_parquet(f"{path}/*", hive_partitioning=False)
    return rows.select("x").types, rows.select("x::varchar").fetchall()


@pytest.mark.parametrize(
    "value",
    [
        "'POINT(1 2)'::geometry",
        "'POINT(1 2)'::geometry('OGC:CRS83')",
        "'12:00:00+02'::timetz",
        "['12:00:00+02'::timetz]",
        "time '12:00'",
        "uuid()",
        """'{"a": 1}'::json""",
        "timestamptz '2026-01-01 03:00:00+00'",
    ],
)
def test_duckdb_gets_its_types_and_values_back(tmp_path, value):
    write_with_duckdb(tmp_path / "in" / "1.parquet", f"{value} as x")
    assert not any("Parquet type" in note for note in fit(tmp_path)["notes"])
    assert as_duckdb_sees(tmp_path / "run" / "labels") == as_duckdb_sees(tmp_path / "in")
    given, written = (pq.ParquetFile(next((tmp_path / name).iterdir())).schema for name in ("in", "run/labels"))
    assert written.column(1).logical_type.type == given.column(1).logical_type.type


def test_what_pyarrow_cannot_write_is_named_and_keeps_its_bytes(tmp_path):
    columns = "interval 3 day as wait, 42::variant as \"any thing\", '12:00:00+02'::timetz as zoned, time '12:00' as t"
    write_with_duckdb(tmp_path / "in" / "1.parquet", columns + ", {'metadata': 'x'::blob} as plain")
    notes = [note for note in fit(tmp_path)["notes"] if "Parquet type" in note]
    assert sorted(note.split("type ")[1].split(",")[0] for note in notes) == [
        "INTERVAL for 'wait'",
        "TIMETZ for 'zoned'",
        "VARIANT for 'any thing'",
    ]
    assert labelled(tmp_path / "run").drop_columns("cluster") == pq.read_table(tmp_path / "in")


def test_two_coordinate_systems_are_refused(tmp_path):
    for name in ("CRS83", "CRS84"):
        write_with_duckdb(tmp_path / "in" / name, f"'POINT(1 2)'::geometry('OGC:{name}') as x")
        rows = pq.ParquetFile(tmp_path / "in" / name)
        assert rows.schema.column(1).logical_type.type == "GEOMETRY"
    with pytest.raises(InputError, match="coordinate reference system"):
        fit(tmp_path)


@pytest.mark.parametrize(("is_mixed", "written_as"), [(False, "INT96"), (True, "microseconds")])
def test_int96_never_comes_back_as_the_nanoseconds_that_spark_refuses(tmp_path, is_mixed, written_as):
    moments = [datetime(1950, 1, 1, 0, 0, 0, 1), None, datetime(2026, 1, 1)] * 30
    rows = numbered_rows(0, 90).append_column("t", pa.array(moments))
    write_files(tmp_path / "in", rows, 2, use_deprecated_int96_timestamps=True, store_schema=False)
    if is_mixed:
        pq.write_table(rows[45:], tmp_path / "in" / "part.1.parquet")
    fit(tmp_path)
    leaf = pq.ParquetFile(tmp_path / "run" / "labels" / "part-00000.parquet").schema.column(3)
    assert written_as in f"{leaf.physical_type} {leaf.logical_type}"
    assert labelled(tmp_path / "run")["t"].cast("timestamp[us]").to_pylist() == moments
