import numpy as np
import pytest

from daskclust import DPOPTICS, ClusteringWarning, CoupledKPrototypes, GridKMeans, InputError
from tests.support import as_frame, blobs, customers, fit_frame, public_folder, run, same_grouping


@pytest.mark.parametrize("estimator", [GridKMeans, CoupledKPrototypes])
@pytest.mark.parametrize(("size", "least"), [("auto", 30), (0.05, 150), (300, 300)])
def test_a_tail_takes_no_small_cluster(estimator, size, least):
    frame = customers() ** 1.5
    assert estimator(4, scale="standard").fit(frame).sizes_.min() < 30
    model = estimator(4, scale="standard", min_cluster_size=size).fit(frame)
    assert np.bincount(model.labels_).tolist() == model.sizes_.tolist()
    assert model.n_clusters_ == 4
    assert model.sizes_.min() >= least


@pytest.mark.parametrize("estimator", [GridKMeans, CoupledKPrototypes])
def test_a_small_group_that_stands_apart_stays_unless_a_size_is_given(estimator):
    rows, truth = blobs([3000, 2000, 200], gap=40)
    assert same_grouping(estimator(3, min_cluster_size="auto").fit_predict(rows), truth)
    with pytest.warns(ClusteringWarning, match="Only 2 of the 3 clusters"):
        assert estimator(min_cluster_size=250).fit(rows).model_.diagnostics.k_choice.case is None


def test_clusters_that_cannot_be_large_enough_are_merged():
    rows = np.repeat([[0.0], [1], [9]], [500, 500, 3], axis=0)
    with pytest.warns(ClusteringWarning, match="Only 2 of the 3 clusters"):
        assert GridKMeans(3, min_cluster_size=10).fit(rows).sizes_.tolist() == [503, 500]
    with pytest.raises(InputError, match="1,003 rows cannot make 3 clusters of 400"):
        GridKMeans(3, min_cluster_size=400).fit(rows)


def test_density_takes_a_share():
    rows = blobs([600, 300, 100])[0]
    assert np.array_equal(
        DPOPTICS(min_cluster_size=0.2).fit_predict(rows), DPOPTICS(min_cluster_size=200).fit_predict(rows)
    )


def far_outliers():
    return as_frame(np.vstack([blobs([1000] * 5, 3)[0], np.random.default_rng(0).uniform(0, 1e4, (100, 3))]))


@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize(
    "make",
    [
        customers,
        far_outliers,
        lambda: as_frame(blobs([20_000, 60, 60, 60], 5)[0]),
        lambda: customers().assign(kind=lambda frame: np.where(frame["a"] > 1, "x", "y")),
    ],
    ids=["skewed", "outliers", "small groups", "mixed"],
)
def test_a_given_k_and_the_same_k_chosen_give_the_same_clusters(tmp_path, make, scale):
    summary, chosen = fit_frame(tmp_path, make(), "--scale", scale, "--no-report")
    _, given = fit_frame(tmp_path, make(), "--scale", scale, "--no-report", "-k", summary["n_clusters"], name="given")
    assert given["cluster"].equals(chosen["cluster"])


def test_real_customers_and_loans(tmp_path):
    summary = run("fit", public_folder() / "tables" / "cdnow_may.parquet", "--out", tmp_path / "customers")
    shares = np.array(summary["sizes"]) / summary["n_rows"]
    assert 4 <= len(shares) <= 8
    assert 0.02 <= shares.min() <= shares.max() <= 0.5
    summary = run("fit", public_folder() / "tables" / "loans.parquet", "--out", tmp_path / "loans")
    assert (summary["n_incomplete"], summary["method"]) == (0, "kprototypes")


def test_twenty_rows_that_stand_apart_are_no_handful():
    rows, truth = blobs([5000, 4000, 20], gap=40)
    assert same_grouping(GridKMeans(3, min_cluster_size="auto").fit_predict(rows), truth)
