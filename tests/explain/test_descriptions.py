import numpy as np
import pandas as pd
import pytest

from daskclust import DPOPTICS, GridKMeans, load
from daskclust.report.views import heat_columns, shown_columns
from tests.support import customers, fit_frame, run, write_files

"""What is said of a cluster is true of it."""


PLACE = np.arange(100)


def described(**columns):
    """Two clusters of 100 rows, with each further column given as its values in the first and in the second."""
    frame = pd.DataFrame({"x": np.repeat([0.0, 50.0], 100)} | {name: [*a, *b] for name, (a, b) in columns.items()})
    profile = GridKMeans(2, columns=["x"]).fit(frame).profile(frame)
    assert profile.to_frame()["x"].tolist() == [0, 50]
    return profile.to_frame(), {heat.name: heat.texts for heat in heat_columns(shown_columns(profile))}


def test_a_mostly_null_category_is_typically_null():
    table, _ = described(kind=([None] * 87 + ["a"] * 13, ["b"] * 100))
    assert table["kind"].tolist() == ["(null)", "b"]


def test_a_runner_up_does_not_stand_in_for_a_value_that_is_withheld():
    table, _ = described(contact=(["team@example.org"] * 90 + ["post"] * 10, ["phone"] * 100))
    assert table["contact"].isna().tolist() == [True, False]


def test_a_mostly_missing_number_has_no_median_and_a_partly_missing_one_says_so():
    table, heat = described(income=(np.where(PLACE < 87, np.nan, 900), np.where(PLACE < 30, np.nan, 10)))
    assert table["income"].tolist() == pytest.approx([np.nan, 10], nan_ok=True)
    assert table["description"].tolist() == ["low x: x 0", "high x: x 50, income 10 (30% missing)"]
    assert heat["income"] == ["mostly missing", "10"]


@pytest.mark.parametrize(("blank", "shown"), [("", "(blank)"), (" ", "(blank: 1 space)")])
def test_a_blank_category_is_named(blank, shown):
    table, heat = described(kind=([blank] * 58 + ["a"] * 42, ["a"] * 100))
    assert table["description"][0].endswith(f"kind mostly {shown} (58%)")
    assert table["kind"][0] == shown
    assert heat["kind"][0].startswith("(blank")


def test_a_headline_gives_the_share_of_a_value_that_most_of_the_cluster_lacks():
    frame = pd.DataFrame({"lat": np.repeat([0.0, 50.0], 100), "lon": 0.0, "kind": ["a"] * 40 + ["b"] * 160})
    profile = GridKMeans(2, columns=["lat", "lon"]).fit(frame).profile(frame)
    assert [about.title for about in profile.descriptions] == ["kind a (40%)", "kind b"]


def test_only_a_cluster_of_all_rows_is_all_rows():
    frame = pd.DataFrame({"x": np.concatenate([np.linspace(0, 0.1, 20), np.arange(1, 200) * 10])})
    model = DPOPTICS(eps=1, min_samples=5).fit(frame)
    assert model.describe(frame)["description"].tolist() == ["the only cluster"]
    assert model.describe(frame[:20])["description"].tolist() == ["all rows"]


def test_incomplete_rows_are_rows_too():
    model = GridKMeans(2).fit(pd.DataFrame({"x": [0.0] * 20 + [9.0] * 10}))
    table = model.describe(pd.DataFrame({"x": [0.0] * 20 + [np.nan]}))
    assert table["description"].tolist() == ["the only cluster with rows", "no rows"]


def test_a_model_keeps_its_headlines_whatever_rows_it_is_shown(tmp_path):
    summary, rows = fit_frame(tmp_path, customers(), "-k", 4)
    some = rows.loc[rows["cluster"] != 0, list("abc")][:300]
    data = write_files(tmp_path / "some", some)
    assert run("predict", tmp_path / "run", data, "--out", tmp_path / "next")["descriptions"] == summary["descriptions"]
    assert run("update", tmp_path / "run", data, "--out", tmp_path / "more")["descriptions"] == summary["descriptions"]
    assert run("inspect", tmp_path / "run")["descriptions"] == summary["descriptions"]
    described = load(tmp_path / "run").describe(some)["description"]
    assert [text.partition(":")[0] for text in described] == summary["descriptions"]
