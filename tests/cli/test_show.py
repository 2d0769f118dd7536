import numpy as np
import pandas as pd
import pytest

from daskclust import CoupledKModes, GridKMeans
from daskclust.cli.show import show
from daskclust.report.summary import describe_model
from tests.report.runs import report
from tests.support import as_frame, blobs, fit_frame


@pytest.fixture
def lines(capsys):
    def printed(summary, **options):
        show(summary, as_json=False, **options)
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return printed


def test_a_mode_has_its_share_and_nulls_and_blanks_can_be_seen(lines):
    frame = pd.DataFrame(
        {
            "key": ["p"] * 100 + ["q"] * 50,
            "flag": [None] * 100 + ["y"] * 50,
            "sparse": [None] * 87 + ["a"] * 13 + ["b"] * 50,
            "blank": [""] * 58 + ["c"] * 42 + ["d"] * 50,
        }
    )
    shown = lines(describe_model(CoupledKModes(2, columns=list(frame)).fit(frame).model_))
    assert "0 100 66.7% p 100% (null) 100% - (blank) 58%" in shown
    assert "1 50 33.3% q 100% y 100% b 100% d 100%" in shown
    assert "A dash means that most of the cluster has a null there, or a value too rare to be kept." in shown


def test_imputed_values_are_owned_up_to(lines):
    shown = lines(describe_model(GridKMeans(3, missing="impute").fit(blobs()[0]).model_))
    assert "The centres count each missing value as the one that was imputed for it." in shown


def test_one_of_anything_is_singular(lines):
    frame = as_frame(blobs(width=9)[0])
    model = GridKMeans(3).fit(frame)
    batch = frame[:10].assign(a=[np.nan, *frame["a"][1:10]])
    changes = {"moved": {}, "appeared": [], "emptied": [], "files_seen_before": 1}
    shown = lines(report(model, batch)[0] | {"n_noise": 1, "changes": changes}, max_clusters=2)
    assert "1 more cluster and 1 more column: see --json" in shown
    assert "1 incomplete row is labelled -2, for want of a (see --missing)." in shown
    assert "1 row is noise, and is labelled -1." in shown
    assert "1 file had been seen before, and was not counted again." in shown
    assert lines(report(GridKMeans(1).fit(frame[:1]), frame[:1], "fit")[0])[0] == "1 cluster in 1 row (kmeans)"


def test_a_batch_is_told_from_the_model_and_the_runs_own_notes_are_shown(lines):
    rows = blobs()[0]
    summary = report(GridKMeans(3).fit(rows), rows[:1])[0]
    summary["notes"].append("The report could not be written.")
    shown = lines(summary)
    assert shown[0] == "1 row labelled by a model of 3 clusters (kmeans)"
    assert "The sizes are of these rows, and the columns show the model's centres." in shown
    assert "Note: The report could not be written." in shown


def test_names_and_totals_are_columns_of_the_table(lines, tmp_path):
    rows, truth = blobs()
    frame = as_frame(rows).assign(pay=np.where(np.arange(600) == truth.argmin(), np.nan, 1.25))
    flags = "--columns", "a,b", "-k", 3, "--no-report", "--totals", "pay", "--names", "0=[red]\x1b", "--title", "Q1"
    shown = lines(fit_frame(tmp_path, frame, *flags)[0])
    assert shown[0] == "Q1"
    assert "cluster name rows share total pay share a b" in shown
    assert any(line.startswith(r"0 [red]\x1b 300 50.0% 373.75 49.9% ") for line in shown)
    assert "Total pay of all rows: 748.75, leaving out 1 missing value." in shown
