import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust import InputError
from daskclust.io.files import find_dataset
from daskclust.io.filters.filtering import Where
from daskclust.io.parquet.source import open_parquet

N = 240


def rows_meeting(path, text, column="id"):
    source = Where(find_dataset([path]), text).open()
    parts = source.read([column]).collect(list, "Reading") if source.n_rows else []
    return [value for part in parts for table in part for value in table[column].to_pylist()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sorted and shuffled columns with nulls, in small row groups under two hive keys."""
    path, rng, ids = tmp_path_factory.mktemp("filtered"), np.random.default_rng(0), np.arange(N)

    def holed(values, kind=None):
        return pa.array(list(values), kind, mask=(rng.random(N) < 0.1) | (ids // 10 == 3))

    start = dt.datetime(2024, 1, 1)
    table = pa.table(
        {
            "id": ids,
            "big": holed(2**53 + ids // 20),
            "small": holed(rng.integers(5, size=N), pa.uint8()),
            "x": holed((ids // 7 / 10).tolist(), pa.float32()),
            "price": holed([Decimal(int(i)) / 4 for i in ids], pa.decimal128(9, 2)),
            "s": holed(rng.choice(["a", "b'c", "é", ""], N).tolist()).dictionary_encode(),
            "view": holed([f"v{i // 30}" for i in ids], pa.string_view()),
            "flag": holed((ids % 50 < 30).tolist()),
            "date": holed([start.date() + dt.timedelta(int(i) // 4) for i in ids]),
            "at": holed([start + dt.timedelta(hours=6 * int(i)) for i in ids], pa.timestamp("ns")),
            "utc": holed([start + dt.timedelta(hours=6 * int(i)) for i in ids], pa.timestamp("ms", "UTC")),
            "Odd name": holed([[i] for i in ids]),
        }
    )
    for number, month in enumerate(["01", "02", "10", "__HIVE_DEFAULT_PARTITION__"]):
        (own := path / f"month={month}" / f"day=2024-03-0{number + 1}").mkdir(parents=True)
        pq.write_table(table[60 * number : 60 * number + 60], own / "part.parquet", row_group_size=10)
    return path


ATOMS = [
    "id < 55", "17 >= ID", "id <> 100", "id BETWEEN 30 AND 129", "id > 99.5", "id > -1", "id = '7'", "small < 300",
    "big = 9007199254740993", "small IN (1, 3)", "small NOT IN (1, NULL)", "small = NULL", "small IS NULL",
    "x = 0.3", "x NOT BETWEEN 1 AND 2", "price >= 12.25", "price < 20.005", "price > id", "x < small", "s = 'b''c'",
    "s > 'a'", "s IN ('é', '')", "view = 'v2'", "flag", "flag IS NOT TRUE", "flag = FALSE", "date >= '2024-01-20'",
    "date < TIMESTAMP '2024-01-10 12:00:00'", "\"at\" <= DATE '2024-02-01'", "\"at\" > '2024-01-15 06:00'",
    "date = \"at\"", "utc < date", "date < DATE '2024-01-10 12:00'",
    "utc < '2024-01-20 01:00:00+01:00'", '"Odd name" IS NOT NULL', "month = 2", "month = '01'", "month > 2",
    "month IS NULL", "day > DATE '2024-03-02'", "day = '2024-03-01'",
]  # fmt: skip


def test_rows_are_those_that_duckdb_selects(folder):
    rng, connection = np.random.default_rng(0), duckdb.connect()
    connection.execute("SET TimeZone = 'UTC'")
    options = "hive_partitioning = true, hive_types = {'month': int, 'day': date}"
    connection.execute(f"CREATE TABLE rows AS FROM read_parquet(?, {options})", [f"{folder}/*/*/*.parquet"])
    shapes = ["NOT ({})", "{} AND {}", "{} OR {}", "NOT ({} OR {})", "NOT (({}) AND {}) AND ({} OR {})"]
    for text in ATOMS + [str(rng.choice(shapes)).format(*rng.choice(ATOMS, 4)) for _ in range(60)]:
        expected = [own for (own,) in connection.execute(f"SELECT id FROM rows WHERE {text} ORDER BY id").fetchall()]
        assert rows_meeting(folder, text) == expected, text


def test_a_date_past_the_range_of_nanoseconds(folder):
    assert rows_meeting(folder, "\"at\" < '9999-12-31'") == rows_meeting(folder, '"at" IS NOT NULL')


def test_views_of_text_come_through_a_filter(folder):
    assert set(rows_meeting(folder, "small = 1 AND id < 30", "view")) <= {"v0", None}


def test_excluded_folders_and_row_groups_are_never_read(tmp_path):
    for month in ("01", "10"):
        (tmp_path / f"month={month}").mkdir()
        pq.write_table(
            pa.table({"id": np.arange(3000), "s": np.arange(1000, 4000).astype(str)}),
            tmp_path / f"month={month}/part.parquet",
            row_group_size=1000,
        )
    (tmp_path / "month=12").mkdir()
    (tmp_path / "month=12/part.parquet").write_text("not Parquet")
    damaged = tmp_path / "month=10/part.parquet"
    start, content = pq.read_metadata(damaged).row_group(2).column(0).dictionary_page_offset, damaged.read_bytes()
    damaged.write_bytes(content[:start] + b"\xff" * 100 + content[start + 100 :])
    assert rows_meeting(tmp_path, "month = 10 AND id < 1500") == list(range(1500))
    assert rows_meeting(tmp_path, "month = 10 AND (s < '2001' OR id < 0)") == list(range(1001))
    assert set(rows_meeting(tmp_path, "month = 10 AND id = 0", "month")) == {"10"}


def test_a_file_with_no_rows_has_no_say_in_a_keys_type(tmp_path):
    for month, ids in {"1": [0], "none": []}.items():
        (tmp_path / f"month={month}").mkdir()
        pq.write_table(pa.table({"id": pa.array(ids, pa.int64())}), tmp_path / f"month={month}/part.parquet")
    assert open_parquet(find_dataset([tmp_path])).schema.field("month").type == pa.int32()
    assert rows_meeting(tmp_path, "id = 0", "month") == [1]


def test_nan_is_null_and_a_time_is_in_its_columns_zone(tmp_path):
    moments = pa.array([0, 3600, 7200], pa.timestamp("s", "Europe/Paris"))
    pq.write_table(pa.table({"id": [0, 1, 2], "x": [1, np.nan, 2], "t": moments}), tmp_path / "rows.parquet")
    found = [rows_meeting(tmp_path, text) for text in ("x > 0", "NOT x = 1", "x IS NULL", "t = '1970-01-01 02:00'")]
    assert found == [[0, 2], [2], [1], [1]]
    evening, day = pa.array([3600], pa.timestamp("s", "America/New_York")), [dt.date(1970, 1, 1)]
    pq.write_table(pa.table({"id": [0], "t": evening, "day": day}), tmp_path / "rows.parquet")
    assert rows_meeting(tmp_path, "t < day AND day > t") == [0]


def test_a_column_that_only_later_files_have(tmp_path):
    for year, table in enumerate([pa.table({"id": [0]}), pa.table({"id": [1, 2], "new": [5, 6]})]):
        (tmp_path / f"year={year}").mkdir()
        pq.write_table(table, tmp_path / f"year={year}/part.parquet")
    assert [rows_meeting(tmp_path, text) for text in ("new = 6", "new IS NULL")] == [[2], [0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s LIKE 'a%'", "cannot use \"s LIKE 'a%'\""),
        ("id + 1 > 2", "cannot use 'id \\+ 1'"),
        ("year(date) = 2024", "cannot use 'YEAR"),
        ("id IN (SELECT 1)", "cannot use 'id IN"),
        ("id = 1; DROP TABLE rows", "must be one condition"),
        ("", "must be one condition"),
        ("id = ", "not a condition in SQL"),
        ("s = 'a", "quote left open"),
        ('s = "US"', "no column 'US'.*single quotes"),
        ("prize > 1", "Did you mean 'price'"),
        ("id = 'seven'", "compares 'id', which holds int64, with 'seven'"),
        ("date = 2024-01-05", "cannot use '2024 - 01 - 05'"),
        ("date > DATE '31/01/2024'", "no date or time"),
        ("s = 5", "every value of 's'.*single quotes"),
        ("utc = '2024-01-01 00:00:00.000000500'", "to the microsecond"),
        ("\"at\" < '2024-01-02T00:00Z'", "has no time zone"),
        ('"Odd name" = 1', "cannot compare a column of list"),
    ],
)
def test_anything_else_is_named(folder, text, message):
    with pytest.raises(InputError, match=message):
        rows_meeting(folder, text)
