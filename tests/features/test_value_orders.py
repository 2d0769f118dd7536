import numpy as np
import pandas as pd
import polars as pl
import pytest

from daskclust import CoupledKModes, CoupledKPrototypes, load
from daskclust.features.value_orders import value_orders
from daskclust.io.inputs import open_source

GRADES = ["poor", "fair", "good", "great", "best"]


def graded(values, order=GRADES):
    return pd.DataFrame({"grade": pd.Categorical(values, order, ordered=True)})


def test_files_that_each_know_some_values_give_one_order(tmp_path):
    graded(["good", "poor"], GRADES[:3]).to_parquet(tmp_path / "a.parquet")
    graded(["best", "good", "great"], GRADES[2:]).to_parquet(tmp_path / "b.parquet")
    assert value_orders(open_source(tmp_path), ["grade"])["grade"].to_pylist() == GRADES
    graded(["good", "poor"], GRADES[::-1]).to_parquet(tmp_path / "c.parquet")
    assert value_orders(open_source(tmp_path), ["grade"]) == {}


def test_an_order_that_the_files_leave_open_is_not_guessed(tmp_path):
    graded(["poor", "good"], ["poor", "good", "best"]).to_parquet(tmp_path / "a.parquet")
    graded(["poor", "fair"], ["poor", "fair", "best"]).to_parquet(tmp_path / "b.parquet")
    assert value_orders(open_source(tmp_path), ["grade"]) == {}


def test_a_polars_enum_has_its_order():
    frame = pl.DataFrame({"grade": GRADES[::-1]}, {"grade": pl.Enum(GRADES)})
    assert value_orders(open_source(frame.to_arrow()), ["grade"])["grade"].to_pylist() == GRADES


@pytest.mark.parametrize("estimator", [CoupledKModes, CoupledKPrototypes])
def test_neighbouring_values_cluster_together(estimator, tmp_path):
    values = np.random.default_rng(0).choice(["poor", "fair", "great", "best"], 400)
    graded(values).to_parquet(tmp_path / "rows.parquet")
    estimator(2).fit(tmp_path / "rows.parquet").save(tmp_path / "model")
    model = load(tmp_path / "model")
    distances = model.value_distances_["grade"]
    assert distances.loc["poor", "best"] == pytest.approx(16 * distances.loc["poor", "fair"])
    assert model.predict(graded(["poor", "fair", "great", "best"])).tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])
    distances = model.partial_fit(graded(["good"] * 9)).value_distances_["grade"]
    assert distances.loc["poor", "good"] == pytest.approx(4 * distances.loc["poor", "fair"])
