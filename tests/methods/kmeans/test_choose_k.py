import dask.array as da
import numpy as np
import pytest

from daskclust import ClusteringWarning, GridKMeans, InputError, metrics
from tests.support import blobs, public_set, same_grouping


@pytest.mark.parametrize(
    ("sizes", "width"),
    [([300] * 2, 1), ([200] * 7, 2), ([100] * 12, 8), ([20_000, 3000, 500, 100, 40], 2), ([20_000, 60, 60, 60], 5)],
)
def test_k_is_found_for_even_and_very_uneven_clusters(sizes, width):
    rows, truth = blobs(sizes, width)
    assert same_grouping(GridKMeans().fit_predict(rows), truth)


@pytest.mark.parametrize("reach", [100, 1e4, 1e8])
def test_far_outliers_neither_change_k_nor_take_a_centre(reach):
    rows, truth = blobs([1000] * 5, 3)
    everything = np.vstack([rows, np.random.default_rng(0).uniform(0, reach, (100, 3))])
    model = GridKMeans().fit(everything)
    assert model.n_clusters_ == 5
    assert same_grouping(model.labels_[:5000], truth)
    assert model.labels_.min() == 0
    assert "lie far from every cluster" in model.notes_[0]
    assert model.inertia_ == pytest.approx(-model.score(everything))


@pytest.mark.parametrize(
    "disguise", [np.round, lambda rows: (rows * 0.7).round(), lambda rows: rows[:100].repeat(30, axis=0)]
)
def test_rounded_or_repeated_rows_make_no_further_clusters(disguise):
    assert GridKMeans().fit(disguise(blobs([2000] * 3)[0])).n_clusters_ == 3


def test_pure_bwp_keeps_every_score_and_the_winners_is_exact():
    rows, _ = blobs([3000] * 4)
    model = GridKMeans(criterion="bwp", k_range=(2, 9)).fit(rows)
    assert list(model.k_scores_) == list(range(2, 10))
    assert model.n_clusters_ == max(model.k_scores_, key=model.k_scores_.get) == 4
    assert model.k_scores_[4] == pytest.approx(metrics.bwp_score(rows, model.labels_))


@pytest.mark.parametrize(("k_range", "end"), [((2, 4), "upper"), ((4, 9), "lower")])
def test_a_winner_at_an_end_of_the_range_is_pointed_out(k_range, end):
    with pytest.warns(ClusteringWarning, match=f"{end} end"):
        assert GridKMeans(k_range=k_range).fit(blobs([200] * 4)[0]).n_clusters_ == 4


@pytest.mark.parametrize("shape", [(300, 2), (5000, 1), (5000, 6)])
@pytest.mark.parametrize("noise", ["normal", "random"])
def test_noise_is_said_to_have_no_structure(noise, shape):
    with pytest.warns(ClusteringWarning, match="no cluster structure"):
        GridKMeans().fit(getattr(np.random.default_rng(0), noise)(size=shape))


def test_the_choice_ignores_partitions():
    rows, _ = blobs([500] * 6, gap=4)
    assert GridKMeans().fit(rows).k_scores_ == pytest.approx(GridKMeans().fit(da.from_array(rows, (170, 2))).k_scores_)


def test_a_bad_range_is_refused():
    with pytest.raises(InputError, match="range of k"):
        GridKMeans(k_range=(5, 3)).fit(blobs()[0])


@pytest.mark.parametrize(("name", "k"), [("unbalance", 8), ("s4", 15), ("d31", 31)])
def test_public_sets(name, k):
    assert GridKMeans().fit(public_set(f"numeric/{name}")[0]).n_clusters_ == k


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("k", [2, 3])
def test_groups_that_touch_are_not_cut_into_segments(k, width):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, width))
    rows[:, 0] += 4.5 * rng.integers(k, size=6000)
    assert GridKMeans().fit(rows).n_clusters_ == k


@pytest.mark.parametrize(("mean", "width"), [(3, 2), (1, 3), (6, 1)])
def test_the_steps_of_counts_are_not_groups(mean, width):
    with pytest.warns(ClusteringWarning, match="no cluster structure"):
        assert GridKMeans(scale="auto").fit(np.random.default_rng(0).poisson(mean, (3000, width))).n_clusters_ <= 10


@pytest.mark.parametrize("seed", range(4))
def test_scaling_hides_no_smaller_group(seed):
    truth = np.repeat(np.arange(4), [1000, 600, 100, 20])
    rows = np.array([[0, 0], [12, 0], [0, 12], [30, 30]])[truth] + np.random.default_rng(seed).normal(size=(1720, 2))
    assert same_grouping(GridKMeans(scale="auto").fit_predict(rows), truth)
