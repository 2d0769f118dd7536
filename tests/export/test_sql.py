"""The query runs in DuckDB here, in Spark in tests/spark, and in PostgreSQL in tests/postgres."""

import datetime as dt
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot
from sqlglot import exp

from daskclust import GridKMeans
from daskclust.errors import InputError
from daskclust.export.dialects import DIALECTS
from daskclust.export.sql import to_sql
from daskclust.features.steps import Log, Placeholders, RoundDirections
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.methods.operations import load_model
from daskclust.model.levels import MAIN, Level
from tests.export.cases import (
    CASES,
    ODD_NAME,
    ODD_VALUES,
    agreement,
    export,
    fit_case,
    has_names,
    in_duckdb,
    with_names,
)
from tests.support import ROOT, as_frame, blobs


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    cases = {}
    return lambda name: cases.get(name) or cases.setdefault(name, fit_case(tmp_path_factory.mktemp("case"), name))


@pytest.fixture(scope="module")
def simple():
    return GridKMeans(n_clusters=3).fit(as_frame(blobs()[0])).model_


@pytest.mark.parametrize("name", CASES)
def test_labels_are_those_of_predict(fitted, name):
    run, rows, expected = fitted(name)
    assert agreement(in_duckdb(export(run, "--format", "sql"), rows), expected) == 1


def test_the_cases_reach_every_step_and_label(fitted):
    run, _, expected = fitted("numbers")
    steps = [step for column in load_model(run).pipeline.numbers for step in column.steps]
    assert {step.unit > 0 for step in steps if isinstance(step, Log)} == {True, False}
    assert Placeholders in map(type, steps)
    assert {-2, -1} < set(expected["cluster_fine"].to_pylist())


@pytest.mark.parametrize("run", sorted(ROOT.glob("tests/model/released/*/k*")), ids=lambda run: str(run)[-20:])
def test_released_models(run):
    model = load_model(run)
    rows = pq.read_table(run / "labels").select(model.pipeline.columns)
    assert in_duckdb(to_sql(model), rows)["cluster"].to_pylist() == model.labeller().labels(rows).tolist()


def test_names_follow_renumbered_labels(fitted):
    run, rows, _ = fitted("mixed")
    model = with_names(load_model(run).renumbered(np.array([7, 2, 0, 1]), 8))
    found = in_duckdb(to_sql(model, label_column="it's"), rows)
    assert found.column_names[-4:] == ["it's", "it's_name", "it's_coarse", "it's_fine"]
    for level, column in {MAIN: "it's", "coarse": "it's_coarse", "fine": "it's_fine"}.items():
        assert found[column].to_pylist() == model.labeller(level).labels(pq.read_table(rows)).tolist()
    assert has_names(found, "it's")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_another_parser_reads_names_and_values_as_they_were(fitted, dialect):
    model = with_names(load_model(fitted("mixed")[0]))
    (query,) = sqlglot.parse(to_sql(model, dialect, 'my shop."a""b; --"'), dialect)
    assert [[part.name for part in table.parts] for table in query.find_all(exp.Table)] == [["my shop", 'a"b; --']]
    assert ODD_NAME in {column.name for column in query.find_all(exp.Column)}
    texts = {text.name for text in query.find_all(exp.Literal, exp.ByteString)}
    assert set(ODD_VALUES) - texts <= {"a\nb\r", "${env:HOME}"}  # It leaves CHR and \u0024 as they are.


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
@pytest.mark.parametrize("name", ["numbers", "cosine", "modes"])
def test_dialects_with_no_engine_here_give_the_labels_once_translated(fitted, dialect, name):
    run, rows, expected = fitted(name)
    (query,) = sqlglot.transpile(to_sql(load_model(run), dialect), dialect, "duckdb")
    query = query.replace("AS DECIMAL)", "AS HUGEINT)")  # DuckDB's DECIMAL is narrower than BigQuery's NUMERIC.
    assert agreement(in_duckdb(query, rows), expected) == 1


def test_times_of_day_durations_and_columns_named_like_working_ones(tmp_path):
    seconds = np.random.default_rng(0).integers(86_400, size=(3, 200))
    columns = {
        "dc_x0_1": [dt.time(own // 3600, own // 60 % 60) for own in seconds[0]],
        "DC__position0": pa.array(seconds[1], pa.duration("ms")),
        "nanos": pa.array(seconds[2] * 10**9 + 17 * 10**17, pa.timestamp("ns")),
    }
    pq.write_table(rows := pa.table(columns), tmp_path / "rows.parquet")
    fitted = GridKMeans(n_clusters=5, columns=list(columns), scale="standard").fit(rows)
    found = in_duckdb(to_sql(fitted.model_), tmp_path / "rows.parquet")
    assert found.column_names == [*columns, "cluster"]
    assert found["cluster"].to_pylist() == fitted.labels_.tolist()
    with pytest.raises(InputError, match="holds a time, which Spark lacks"):
        to_sql(fitted.model_, "spark")


def test_a_row_that_predict_would_stop_at_is_not_placed():
    model = GridKMeans(n_clusters=1, missing="error").fit(as_frame(blobs()[0])).model_
    assert in_duckdb(to_sql(model), pa.table({"a": [1, None], "b": [1, 1]}))["cluster"].to_pylist() == [0, -2]


def with_centres(model, k, width):
    column = replace(model.pipeline.numbers[0], is_list=True, width=width, origin=0)
    pipeline = replace(model.pipeline, columns=["a"], numbers=[column])
    centres = np.random.default_rng(0).normal(size=(k, width))
    return replace(model, pipeline=pipeline, predictor=NearestCentre(centres), levels={MAIN: Level.of(np.ones(k))})


def test_a_long_list(simple):
    model = with_centres(simple, 2, 120)
    rows = pa.table({"a": np.random.default_rng(1).normal(size=(50, 120)).tolist()})
    assert in_duckdb(to_sql(model), rows)["cluster"].to_pylist() == model.labeller().labels(rows).tolist()


@pytest.mark.parametrize(
    ("k", "width", "reason"), [(2, 768, "lists of 768 numbers"), (1001, 2, "1,001 centres"), (100, 384, "38,400 terms")]
)
def test_a_large_model_is_refused(simple, k, width, reason):
    with pytest.raises(InputError, match=reason):
        to_sql(with_centres(simple, k, width))


def test_other_refusals(simple):
    with pytest.raises(InputError, match="searching stored rows"):
        export(ROOT / "tests/model/released/v2/optics", "--format", "sql")
    with pytest.raises(InputError, match="--table is not an option of --format rules"):
        export("unread", "--format", "rules", "--table", "t")
    with pytest.raises(InputError, match="step RoundDirections"):
        to_sql(replace(simple, pipeline=replace(simple.pipeline, row_steps=[RoundDirections()])))
    with pytest.raises(InputError, match="already has a column 'a'"):
        to_sql(simple, label_column="A")
    with pytest.raises(InputError, match="Spark cannot hold the name"):
        to_sql(simple, "spark", "${x}")
    assert 'FROM "a.b"."c" ' in to_sql(simple, table='"a.b".c')
    for table in "", "a..b", '"a':
        with pytest.raises(InputError, match="not the name of a table"):
            to_sql(simple, table=table)


def test_help_imports_nothing_heavy():
    code = "import sys, daskclust.cli; assert not {'numpy', 'pyarrow', 'sqlglot'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
