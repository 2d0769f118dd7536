import numpy as np
import pytest

from daskclust import DPOPTICS, GridKMeans
from daskclust.errors import ClusteringWarning
from daskclust.report.verdict import drift
from daskclust.report.views import chosen_k
from tests.report.runs import report, words
from tests.support import as_frame, blobs, customers, fit_frame

"""What is found of the fit is never said of a later batch, nor the other way round."""


ROWS, TRUTH = blobs([60] * 5)


@pytest.mark.parametrize("model", [GridKMeans(5), DPOPTICS(5)], ids=["kmeans", "optics"])
def test_a_batch_in_one_cluster_is_no_fault_of_the_model(model):
    summary, page = report(model.fit(ROWS), ROWS[TRUTH == 0])
    assert summary["verdict"].startswith("These rows reach only one of the model's 5 clusters.")
    assert "60 rows labelled by a model of 5 clusters" in words(page)
    assert "Structure at the fit Stronger than chance" in words(page)


def test_separation_is_said_to_be_of_the_batch_and_needs_rows():
    model = GridKMeans(5).fit(ROWS)
    assert report(model, ROWS, "fit")[0]["verdict"].startswith("Well separated. ")
    assert report(model, ROWS)[0]["verdict"].startswith("Well separated in these rows. ")
    one_each = ROWS[np.unique(TRUTH, return_index=True)[1]]
    assert report(model, one_each)[0]["verdict"].startswith("Separation was not measured in these rows.")


def test_a_batch_of_noise_is_called_so():
    model = DPOPTICS(5).fit(ROWS)
    summary, page = report(model, ROWS[:1] + 1000)
    assert summary["verdict"].startswith("None of these rows is in a cluster.")
    assert "1 row (100.0%) belongs to no cluster, and is labelled -1." in words(page)
    assert "would have to change cluster" not in page
    assert report(model, np.vstack([ROWS + 1000, ROWS[:50]]))[0]["verdict"].startswith("Most of these rows are noise.")


def test_a_fit_without_structure_says_nothing_of_a_batch():
    with pytest.warns(ClusteringWarning):
        model = GridKMeans().fit(blobs([500])[0])
    summary, page = report(model, ROWS)
    assert summary["verdict"].startswith("The model has no real cluster structure.")
    assert "About the fit, not these rows: The data shows no cluster structure" in words(page)


def test_drift_counts_the_clusters_that_are_not_shown():
    model = GridKMeans(5).fit(ROWS)
    found = drift(model.profile(ROWS).largest(2), model.model_.clusters.baseline)
    assert found.shares_before.tolist() == found.shares_now.tolist() == [0.2, 0.2]


def test_the_chosen_k_is_the_fits_after_an_update_adds_a_cluster():
    model = GridKMeans().fit(ROWS).partial_fit(ROWS[TRUTH == 0] + 100)
    assert (model.n_clusters_, chosen_k(model.model_.diagnostics.k_choice, model.model_.clusters)) == (6, 5)


@pytest.mark.parametrize("flags", [[], ["-k", 2, "--scale", "standard"], ["-k", 3, "--scale", "none"]], ids=str)
def test_one_skewed_blob_has_no_structure(tmp_path, flags):
    summary, _ = fit_frame(tmp_path, as_frame(np.random.default_rng(0).lognormal(size=(5000, 2))), *flags)
    assert summary["verdict"].startswith("No real cluster structure.")
    assert f"agree on them to {summary['stability']:.2f}" in summary["verdict"]


def test_a_dominant_cluster_is_never_green():
    rows = blobs([5000, 200])[0]
    for action in ("fit", "predict"):
        summary, page = report(GridKMeans(2).fit(rows), rows, action)
        assert "96% of the clustered rows" in summary["verdict"]
        assert "verdict good" not in page


@pytest.mark.parametrize(
    ("frame", "case", "said"),
    [(as_frame(blobs()[0]), "apart", "stand apart, and k is"), (customers(), "overlapping", "The rows overlap, so k")],
)
def test_the_page_says_how_k_was_chosen(tmp_path, frame, case, said):
    summary, _ = fit_frame(tmp_path, frame)
    assert summary["k_choice"]["case"] == case
    assert (summary["stability"] is None) == (case == "apart")
    assert said in (tmp_path / "run" / "report.html").read_text()
