"""A real PostgreSQL server runs exported SQL. It lives in a temporary folder, and listens only on a socket there."""

import io
import os
import shutil
import subprocess
import tempfile
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

from daskclust import GridKMeans
from daskclust.export.sql import to_sql
from daskclust.methods.operations import load_model
from tests.export.cases import CASES, PUBLIC, agreement, export, fit_case, fit_public, has_names, in_duckdb, with_names
from tests.servers import process, wait_until

TYPES = {
    "bool": "boolean",
    "int32": "integer",
    "int64": "bigint",
    "float": "real",
    "double": "double precision",
    "decimal128(4, 2)": "numeric(4, 2)",
    "string": "text",
    "large_string": "text",
    "date32[day]": "date",
    "time64[us]": "time",
    "timestamp[us]": "timestamp",
    "timestamp[us, tz=Asia/Tokyo]": "timestamptz",
    "list<element: double>": "double precision[]",
}


@pytest.fixture(scope="module")
def psql():
    """A function that runs a statement, and gives what it prints."""
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders can be too long for a socket's path.
        owner = {"cwd": folder}
        if os.geteuid() == 0:  # The server refuses to run as root.
            shutil.chown(folder, "nobody")
            owner["user"] = "nobody"
        create = "initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        subprocess.run(create, check=True, stdout=subprocess.DEVNULL, **owner)
        settings = "--listen_addresses=", "--fsync=off", "--timezone=America/New_York"
        address = "-h", folder, "-p", "5432", "-U", "test", "-d", "postgres"
        environment = {"PATH": os.environ["PATH"], "PGCLIENTENCODING": "UTF8"}  # No PG variable may lead elsewhere.

        def run(script):
            command = "psql", *address, "-X", "-q", "--csv", "-v", "ON_ERROR_STOP=1"
            result = subprocess.run(command, input=script.encode(), capture_output=True, env=environment)
            assert result.returncode == 0, result.stderr.decode()
            return result.stdout

        with process("postgres", "-D", "data", "-k", folder, "-p", 5432, *settings, **owner) as server:
            wait_until(lambda: subprocess.run(["pg_isready", "-q", *address], env=environment).returncode == 0)
            yield run
            server.terminate()
            server.wait()


def in_postgres(psql, query, rows):
    table, content = pq.read_table(rows), io.BytesIO()
    columns = ", ".join('"' + own.name.replace('"', '""') + f'" {TYPES[str(own.type)]}' for own in table.schema)
    csv.write_csv(
        pa.table(list(map(as_copied, table.columns)), table.column_names),
        content,
        csv.WriteOptions(include_header=False),
    )
    load = f"CREATE TEMPORARY TABLE data ({columns});\nCOPY data FROM STDIN (FORMAT csv);\n"
    printed = io.BytesIO(psql(f"{load}{content.getvalue().decode()}\\.\n{query}"))
    as_null = csv.ConvertOptions(strings_can_be_null=True, null_values=[""])
    return csv.read_csv(printed, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=as_null)


def as_copied(column):
    if not pa.types.is_list(column.type):
        return column
    spelling = str.maketrans("[]", "{}")
    return [None if own is None else str(own).translate(spelling).replace("None", "NULL") for own in column.to_pylist()]


@pytest.mark.parametrize("name", CASES)
def test_labels_are_those_of_predict(psql, tmp_path, name):
    run, rows, expected = fit_case(tmp_path, name)
    assert agreement(in_postgres(psql, export(run, "--format", "sql", "--dialect", "postgres"), rows), expected) == 1


@pytest.mark.parametrize("name", PUBLIC)
def test_public_tables_here_and_in_duckdb(psql, tmp_path, name):
    """DuckDB shares the fits, which are too slow for `make test`."""
    run, rows, expected = fit_public(tmp_path, name)
    for dialect, engine in {"postgres": partial(in_postgres, psql), "duckdb": in_duckdb}.items():
        share = agreement(engine(to_sql(load_model(run), dialect), rows), expected)
        print(f"{name} in {dialect}: {share:.4%} of {len(expected):,} rows agree")
        assert share >= 0.999


@pytest.mark.parametrize("conforming", ["on", "off"])
def test_names_stay_text_whatever_a_backslash_means(psql, tmp_path, conforming):
    run, rows, _ = fit_case(tmp_path, "mixed")
    model = with_names(load_model(run))
    found = in_postgres(psql, f"SET standard_conforming_strings = {conforming};\n{to_sql(model, 'postgres')}", rows)
    assert has_names(found)


def test_times_of_day(psql, tmp_path):
    table = pa.table({"at": pa.array(range(0, 86_400 * 10**6, 10**9), pa.time64("us"))})
    pq.write_table(table, tmp_path / "rows.parquet")
    fitted = GridKMeans(n_clusters=4, columns=["at"]).fit(table)
    found = in_postgres(psql, to_sql(fitted.model_, "postgres"), tmp_path / "rows.parquet")
    assert found["cluster"].to_pylist() == fitted.labels_.tolist()
