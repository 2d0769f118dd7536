"""Real Spark, in local mode, reads the labels of its own files unchanged, and runs exported SQL."""

import datetime as dt
import os
import sys

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession

from daskclust.export.sql import to_sql
from daskclust.methods.operations import load_model
from tests.export.cases import CASES, PUBLIC, agreement, export, fit_case, fit_public, has_names, with_names
from tests.support import run

MOMENT = "timestamp_micros(id * 86400123457 - 9000000000000)"  # On both sides of 1970.


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.ui.enabled": False,
        "spark.driver.host": "127.0.0.1",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


def assert_same_after_a_fit(spark, folder, *options):
    summary = run("fit", folder / "in", "-k", 3, "--out", folder / "run", *options)
    given, result = (spark.read.parquet(str(folder / name)) for name in ("in", "run/labels"))
    assert result.dtypes[: len(given.dtypes) + 1] == [*given.dtypes, ("cluster", "int")]
    as_text = [f"cast({name} as string)" for name in given.columns]
    assert result.orderBy("id").selectExpr(*as_text).collect() == given.orderBy("id").selectExpr(*as_text).collect()
    return summary


@pytest.mark.parametrize(
    "columns",
    [
        [f"{MOMENT} as t"],
        [f"array({MOMENT}) as list", f"named_struct('at', {MOMENT}, 'n', id) as s", f"map('k', {MOMENT}) as m"],
        [f"{MOMENT} as t", f"named_struct('at', {MOMENT}, 'local', timestamp_ntz '2026-01-01 03:00') as s"],
        ["if(id % 2 = 0, timestamp '9999-12-31', timestamp '0001-01-02') as t", "date '1500-01-01' as d"],
        ["make_ym_interval(1, 2) as months", "make_dt_interval(1, 2) as wait", "cast(id as decimal(7, 2)) as price"],
    ],
    ids=["int96", "nested", "beside local times", "far dates", "intervals"],
)
def test_default_files(spark, tmp_path, columns):
    rows = spark.range(300).selectExpr("id", "id % 3 * 9 + rand(0) as a", *columns, "cast(id % 2 as int) as part")
    rows.write.partitionBy("part").parquet(str(tmp_path / "in"))
    assert_same_after_a_fit(spark, tmp_path, "--columns", "a", "--distance-column", "far")


def test_vectors(spark, tmp_path):
    rows = [(number, number % 3 * 9.0, Vectors.dense([number, 1])) for number in range(90)]
    spark.createDataFrame(rows, ["id", "a", "features"]).write.parquet(str(tmp_path / "in"))
    assert_same_after_a_fit(spark, tmp_path, "--columns", "a")


def test_dense_and_sparse_vectors_are_features(spark, tmp_path):
    kinds = [Vectors.dense([9, 0, 0]), Vectors.sparse(3, {0: 9}), Vectors.sparse(3, {2: 9}), Vectors.dense([0, 9, 0])]
    rows = [(number, kinds[number % 4]) for number in range(80)]
    spark.createDataFrame(rows, ["id", "features"]).write.parquet(str(tmp_path / "in"))
    assert assert_same_after_a_fit(spark, tmp_path)["sizes"] == [40, 20, 20]


def test_text_in_version_2_files(spark, tmp_path):
    rows = spark.range(300).selectExpr("id", "concat('s', id % 3) as s", "concat('t', id % 3) as t")
    options = {"parquet.writer.version": "v2", "parquet.enable.dictionary": "false"}
    rows.write.options(**options).parquet(str(tmp_path / "in"))
    assert assert_same_after_a_fit(spark, tmp_path)["sizes"] == [100] * 3


def test_partitioned_labels_keep_odd_keys_and_nulls(spark, tmp_path):
    values = ["a/b", "50% = ½", " lead+", "NULL", "é'\"", "a\nb", None]
    rows = [(i, i % 3 * 9.0 + i / 999, values[i % 7], dt.date(2024, 1, 1 + i % 2)) for i in range(140)]
    spark.createDataFrame(rows, ["id", "a", "the key", "day"]).write.parquet(str(tmp_path / "in"))
    flags = "--columns", "a", "-k", 3, "--partition-by", "the key,day,cluster"
    run("fit", tmp_path / "in", "--out", tmp_path / "run", *flags)
    found = spark.read.parquet(str(tmp_path / "run/labels")).orderBy("id").collect()
    assert [tuple(row)[:4] for row in found] == rows
    assert {row["cluster"] for row in found} == {0, 1, 2}


def in_spark(spark, query, rows):
    spark.read.parquet(str(rows)).createOrReplaceTempView("data")
    return spark.sql(query).toArrow()


@pytest.mark.parametrize("name", CASES)
def test_exported_sql_gives_the_labels_of_predict(spark, tmp_path, name):
    fitted, rows, expected = fit_case(tmp_path, name)
    assert agreement(in_spark(spark, export(fitted, "--format", "sql", "--dialect", "spark"), rows), expected) == 1


@pytest.mark.parametrize("name", PUBLIC)
def test_exported_sql_on_public_tables(spark, tmp_path, name):
    fitted, rows, expected = fit_public(tmp_path, name)
    share = agreement(in_spark(spark, to_sql(load_model(fitted), "spark"), rows), expected)
    print(f"{name}: {share:.4%} of {len(expected):,} rows agree")
    assert share >= 0.999


def test_exported_names_stay_text(spark, tmp_path):
    fitted, rows, _ = fit_case(tmp_path, "mixed")
    found = in_spark(spark, to_sql(with_names(load_model(fitted)), "spark"), rows)
    assert has_names(found)
