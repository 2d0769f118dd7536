"""--names, --totals and --title, through the command."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from daskclust import InputError, load
from tests.report.runs import words
from tests.support import METHODS, as_frame, blobs, labelled, run, write_files

ROWS, TRUTH = blobs()
FRAME = as_frame(ROWS).assign(id=np.arange(600), price=[Decimal(f"{i}.07") for i in range(600)], n=2**62 + TRUTH)
QUICK = "-k", 3, "--no-report"


def names_in(out, column="cluster"):
    table = labelled(out)
    return dict(zip(table[column].to_pylist(), table[f"{column}_name"].to_pylist(), strict=True))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_names_and_adds_up(mixed_data, tmp_path, method):
    flags = "--names", "0=Big, <loyal>,1=Lapsed", "--totals", "a", "--title", "Q1 <b>"
    summary = run("fit", mixed_data, "--out", tmp_path / "run", "--method", method, "-k", 3, *flags)
    assert names_in(tmp_path / "run").items() >= {0: "Big, <loyal>", 1: "Lapsed", 2: "cluster 2"}.items()
    sums = labelled(tmp_path / "run").to_pandas().groupby("cluster")["a"].sum()
    assert summary["totals"]["a"]["sums"] == pytest.approx(sums.loc[[0, 1, 2]].tolist())
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "<loyal>" not in page
    assert all(text in words(page) for text in ("Q1 <b>", "Big, <loyal>", "Total a", "All rows 3,000"))


def test_names_given_to_predict_survive_updates_and_new_fits(data, tmp_path):
    run("fit", data, "--out", tmp_path / "run", *QUICK)
    assert "cluster_name" not in labelled(tmp_path / "run").column_names
    run("predict", tmp_path / "run", data, "--out", tmp_path / "named", "--names", "0=A,1=B,2=C", "--no-report")
    later = write_files(tmp_path / "later", as_frame(ROWS[TRUTH > 0] + 0.01))
    run("update", tmp_path / "named", later, "--out", tmp_path / "next", "--names", "1=Bee", "--label-column", "seg")
    assert names_in(tmp_path / "next", "seg") == {1: "Bee", 2: "C"}
    assert run("inspect", tmp_path / "next")["names"] == {"0": "A", "1": "Bee", "2": "C"}
    run("fit", later, "--out", tmp_path / "refit", "-k", 2, "--keep-numbers", tmp_path / "next", "--no-report")
    assert names_in(tmp_path / "refit") == load(tmp_path / "refit").cluster_names_ == {1: "Bee", 2: "C"}
    run("predict", tmp_path / "refit", data, "--out", tmp_path / "bare", "--names", "1=,2=", "--no-report")
    assert "cluster_name" not in labelled(tmp_path / "bare").column_names


def test_noise_and_incomplete_rows_have_names_and_totals(tmp_path):
    frame = as_frame(np.vstack([ROWS, [[500, 500], [np.nan, np.nan]]])).assign(n=7)
    flags = "--method", "optics", "--columns", "a,b", "--eps", 1, "--names", "-1=Odd", "--totals", "n"
    summary = run("fit", write_files(tmp_path / "in", frame), "--out", tmp_path / "run", *flags)
    assert names_in(tmp_path / "run").items() >= {-1: "Odd", -2: "incomplete"}.items()
    total = summary["totals"]["n"]
    assert (total["noise"]["sum"], total["incomplete"]["sum"], total["all"]["sum"]) == (7 * summary["n_noise"], 7, 4214)


def test_totals_read_columns_that_are_not_kept_and_names_may_be_a_key(tmp_path, small_chunks):
    flags = "--columns", "a,b", "--totals", "price,n", "--names", "0=a/b", "--coarse", 2, *QUICK
    shaping = "--keep-columns", "id", "--partition-by", "cluster_name"
    whole = run("fit", write_files(tmp_path / "one", FRAME), "--out", tmp_path / "whole", *flags)
    slim = run("fit", write_files(tmp_path / "five", FRAME, 5), "--out", tmp_path / "slim", *flags, *shaping)
    assert slim["totals"] == whole["totals"]
    assert slim["totals"]["price"]["sums"] == list(map(str, FRAME.price.groupby(TRUTH).sum()))
    assert slim["totals"]["n"]["sums"] == [300 * 2**62, 200 * (2**62 + 1), 100 * (2**62 + 2)]
    assert sum(slim["levels"]["coarse"]["totals"]["n"]["sums"]) == slim["totals"]["n"]["all"]["sum"]
    found = pd.read_parquet(tmp_path / "slim" / "labels")
    assert list(found) == ["id", "cluster", "cluster_coarse", "cluster_name"]
    assert found["cluster_name"].value_counts().to_dict() == {"a/b": 300, "cluster 1": 200, "cluster 2": 100}


def test_a_number_that_does_not_exist_costs_no_fit_but_stops_a_prediction(data, tmp_path):
    summary = run("fit", data, "--out", tmp_path / "run", "--names", "1=B,3=D", *QUICK)
    assert summary["names"] == {"1": "B"}
    assert "no cluster 3 to name" in summary["notes"][-1]
    with pytest.raises(InputError, match=r"no cluster 3 to name.*0, 1, 2"):
        run("predict", tmp_path / "run", data, "--out", tmp_path / "next", "--names", "3=D")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--totals", "prize"], "no column 'prize'. Did you mean 'price'"),
        (["--totals", "seg_name"], "no total of 'seg_name', which holds"),
        (["--names", "0=A", "--label-column", "seg"], "already has a column 'seg_name'.*--label-column"),
        (["--partition-by", "cluster_name"], "have no names.*--names"),
    ],
)
def test_refusals(tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        run("fit", write_files(tmp_path / "in", FRAME.assign(seg_name="x")), "--out", tmp_path / "run", *flags)


def test_a_job_file_has_a_table_of_names_and_a_dated_title(data, tmp_path):
    (tmp_path / "job.toml").write_text(
        f'action = "update"\ninputs = {json.dumps(str(data))}\nout = {json.dumps(str(tmp_path / "runs"))}\nk = 3\n'
        'totals = ["a"]\ntitle = "{a} of {date}"\nreport = false\n[names]\n0 = "x,1=y"\n-1 = "Odd"'
    )
    summary = run("run", tmp_path / "job.toml", "--date", "2026-03-01")
    assert (summary["names"], summary["title"]) == ({"-1": "Odd", "0": "x,1=y"}, "{a} of 2026-03-01")
    assert list(summary["totals"]) == ["a"]
