import datetime as dt
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskclust import GridKMeans
from daskclust.errors import InputError
from daskclust.explain.rule_words import spell_condition
from daskclust.explain.thresholds import round_thresholds
from daskclust.export.rules import to_rules
from daskclust.methods.operations import load_model
from daskclust.model.rules import Among, Range
from tests.export.cases import awkward_rows, export, with_names
from tests.support import ROOT, customers, embeddings, labelled, public_folder, run, write_files


def meets(condition, frame):
    column = frame[condition.name]
    if isinstance(condition, Among):
        is_inside = column.isin(condition.values) != condition.is_negated
    else:
        is_inside = (column >= condition.low) & ((column < condition.high) | (condition.high == np.inf))
    return np.where(column.isna(), condition.takes_null, is_inside)


def apply(rules, frame):
    """Each row's label. It must meet exactly one rule."""
    met = np.array([np.all([meets(own, frame) for own in rule.conditions], axis=0) for rule in rules.rules])
    assert (met.sum(axis=0) == 1).all()
    return np.array([rule.label for rule in rules.rules])[met.argmax(axis=0)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A fit of clusters so unequal that their samples' weights differ."""
    folder = tmp_path_factory.mktemp("rules")
    write_files(folder / "data", customers(40_000))
    run("fit", folder / "data", "--out", folder / "run", "-k", 5, "--scale", "standard")
    return folder


def test_the_agreement_is_that_of_all_rows(folder):
    rules, rows = load_model(folder / "run").clusters.rules, labelled(folder / "run").to_pandas()
    assert rules.agreement == pytest.approx((apply(rules, rows) == rows.cluster).mean(), abs=0.015)
    assert rules.agreement > 0.88
    assert sum(rule.share for rule in rules.rules) == pytest.approx(1)
    apply(rules, rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3))  # It saw no nulls, but covers them.


def test_the_report_shows_what_export_prints(folder):
    text, page = export(folder / "run", "--format", "rules"), (folder / "run/report.html").read_text()
    assert text.splitlines()[0].replace("'", "&#39;") in page
    for condition in re.findall(r"^  (?:if |and) (.*)", text, re.M):
        condition = condition.strip("()").removesuffix(" or missing")  # These rows have no null.
        assert f"<div>{condition.replace('<', '&lt;').replace('>', '&gt;')}</div>" in page
    assert "cluster 1 (a\\nb\\r): " in to_rules(with_names(load_model(folder / "run")))


def test_a_rule_beside_a_mass_of_noise_claims_no_agreement_that_the_sample_cannot_show(tmp_path):
    rng = np.random.default_rng(0)
    spots = rng.uniform(0, 100, size=(40, 2)).repeat([1500] * 3 + [60] * 37, axis=0)
    rows = np.vstack([spots + rng.normal(0, 0.02, spots.shape), rng.uniform(0, 100, size=(100_000, 2))])
    data = write_files(tmp_path / "data", pd.DataFrame(rows, columns=["a", "b"]))
    flags = "--method", "optics", "--eps", 0.1, "--min-samples", 30, "--scale", "none"
    run("fit", data, *flags, "--out", tmp_path / "run")
    rules, text = load_model(tmp_path / "run").clusters.rules.rules, export(tmp_path / "run", "--format", "rules")
    assert {rule.is_measured for rule in rules if rule.label >= 0} == {False}
    assert "Giving every row the commonest label would score 93." in text and "nan" not in text
    assert re.search(r"^  (if |and) \(.* or missing\)$", text, re.M)


def test_predict_keeps_the_rules_and_other_runs_learn_their_own(folder, tmp_path):
    before = load_model(folder / "run")
    data = write_files(tmp_path / "data", customers(900, seed=1))
    run("predict", folder / "run", data, "--out", tmp_path / "predicted")
    assert load_model(tmp_path / "predicted").clusters.rules == before.clusters.rules
    assert "of 900 rows the model" in (tmp_path / "predicted/report.html").read_text()

    run("update", folder / "run", data, "--out", tmp_path / "updated")
    assert load_model(tmp_path / "updated").clusters.rules.n_rows == 900
    run("update", folder / "run", data, "--out", tmp_path / "quiet", "--no-report")
    assert load_model(tmp_path / "quiet").clusters.rules is None
    assert export(tmp_path / "quiet/model.npz", "--format", "rules") == export(
        tmp_path / "updated", "--format", "rules"
    )

    assert before.renumbered(np.arange(5)[::-1], 5).clusters.rules is None
    run("fit", data, "--out", tmp_path / "again", "-k", 3, "--keep-numbers", folder / "run")
    rows = labelled(tmp_path / "again").to_pandas()
    assert (apply(load_model(tmp_path / "again").clusters.rules, rows) == rows.cluster).mean() > 0.85


def test_a_model_from_python_needs_rows(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"spend": np.append(rng.uniform(3, 41, 90), rng.uniform(63, 99, 60))})
    GridKMeans(n_clusters=2).fit(rows).save(tmp_path / "saved.npz")
    with pytest.raises(InputError, match="Give --data"):
        export(tmp_path / "saved.npz", "--format", "rules")
    text = export(tmp_path / "saved.npz", "--format", "rules", "--data", write_files(tmp_path / "data", rows))
    assert text.startswith("These 2 rules give 100.0% of 150 rows")
    assert "cluster 0: 60.0% of rows, 100.0% agree\n  if  spend < 50 or missing\n" in text
    assert text.endswith("cluster 1: 40.0% of rows, 100.0% agree\n  if  spend >= 50\n")


@pytest.mark.parametrize("name", ["v1/kprototypes", "v2/kmodes", "v2/optics"])
def test_an_older_run_has_its_rows(name):
    assert "the model's own label" in export(ROOT / "tests/model/released" / name, "--format", "rules")


def test_categories_nulls_and_unplaced_rows(tmp_path):
    data = write_files(tmp_path / "data", awkward_rows(0))
    run("fit", data, "--out", tmp_path / "run", "--columns", "word,plain,flag", "-k", 3, "--missing", "skip")
    rules, rows = load_model(tmp_path / "run").clusters.rules, labelled(tmp_path / "run").to_pandas()
    assert -2 in [rule.label for rule in rules.rules]
    assert (apply(rules, rows) == rows.cluster).mean() > 0.85
    apply(rules, awkward_rows(1).to_pandas())


def test_an_embedding_has_no_rules():
    rows = pa.table({"embedding": list(embeddings(3, 90, 32)[0])})
    with pytest.raises(InputError, match="no rules describe this model"):
        to_rules(GridKMeans(n_clusters=3).fit(rows).model_, rows)


def test_eight_rules_give_most_of_a_public_segmentation(tmp_path):
    run("fit", public_folder() / "tables/cdnow_may.parquet", "--out", tmp_path / "run")
    rules, rows = load_model(tmp_path / "run").clusters.rules, labelled(tmp_path / "run").to_pandas()
    assert len(rules.rules) <= 8
    assert min(rules.agreement, (apply(rules, rows) == rows.cluster).mean()) >= 0.9


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ([1.0, 2, 3], None, ["2", "3"]),
        ([-7.3, 0.26, 0.34, 870], None, ["0", "0.3", "500"]),
        (np.array([0.6, 0.7], np.float32), None, ["0.7"]),
        ([1e-300, 3e-300, np.inf, np.nan], None, ["2e-300"]),
        ([(dt.date(2023, month, 9) - dt.date(1970, 1, 1)).days for month in (2, 3)], "date32[day]", ["2023-03-01"]),
        ([1.7e18, 1.7e18 + 3.6e12], "timestamp[ns]", ["2023-11-14 23:00:00"]),
        ([50, 70], "duration[s]", ["0:01:00"]),
        ([4.0, 4.0], None, []),
    ],
)
def test_thresholds_are_round(values, unit, expected):
    values = values if isinstance(values, np.ndarray) else np.array(values, float)
    thresholds, _ = round_thresholds(values, np.zeros(len(values), int), unit)
    spelled = [spell_condition(Range("x", unit, high=own, takes_null=False)) for own in thresholds.tolist()]
    assert spelled == [f"x < {own}" for own in expected]


def test_conditions_in_words():
    assert spell_condition(Range("v[2]", None, 1500.0, 2e4)) == "1500 <= v[2] < 20000 or missing"
    assert spell_condition(Range("v", None, 0, 0)) == "v is missing"
    assert spell_condition(Range("v", None, takes_null=False)) == "v is not missing"
    assert spell_condition(Among("c", ["a", 'b"\n'], False, True)) == 'c is "a", "b\\"\\n" or missing'
    assert spell_condition(Among("c", [1, 2], True, True)) == "c is not 1 or 2, or is missing"
