import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from daskclust import DPOPTICS, ClusteringWarning, InputError
from tests.support import blobs, same_grouping

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning", "error::RuntimeWarning")


def towns(size=2000):
    """Latitudes and longitudes, with the first town's rows first."""
    rows, truth = blobs([size] * 5, gap=40)
    order = np.argsort(truth, kind="stable")
    return rows[order] / 100 + [48, 2], truth[order]


def assert_towns_found(labels, truth):
    assert same_grouping(labels[labels >= 0], truth[labels >= 0])
    assert (np.bincount(truth, labels < 0) / np.bincount(truth)).max() < 0.05


@pytest.mark.parametrize("options", [{}, {"metric": "haversine"}, {"n_clusters": 5}], ids=str)
@pytest.mark.parametrize("side_by_side", [False, True])
def test_piles_leave_their_town_whole(side_by_side, options):
    rows, truth = towns()
    piles = rows[0] + (rows[:6] - rows[0]) / 1000 if side_by_side else rows[:6]
    labels = DPOPTICS(**options).fit_predict(np.vstack([rows, piles.repeat(600, axis=0)]))
    assert_towns_found(labels[: len(rows)], truth)
    assert set(labels[len(rows) :]) == {labels[: len(rows)][truth == 0].max()}


def test_long_tailed_counts_leave_the_towns_whole():
    rows, truth = towns(600)
    weights = np.random.default_rng(0).zipf(1.8, len(rows))
    assert_towns_found(DPOPTICS().fit_predict(rows, sample_weight=weights), truth)


def test_a_pile_is_never_noise_and_a_remote_one_is_a_cluster():
    rows, truth = blobs()
    centre = rows[truth == 0].mean(axis=0)
    rows = np.vstack([rows, centre + np.array([[0, 4.5], [300, 300]])])
    assert DPOPTICS().fit_predict(rows)[-2:].tolist() == [-1, -1]
    model = DPOPTICS().fit(rows, sample_weight=[1] * 600 + [50, 50])
    assert model.labels_[-2:].tolist() == [0, 3]
    assert model.sizes_[3] == 50


def test_remote_repeated_points_are_one_cluster_if_close_and_otherwise_one_each():
    close, apart = blobs([10])[0] / 100 + 300, np.array([[-300, 0], [0, -500], [-700, -700]])
    weights = [1] * 600 + [8] * 10 + [100] * 3
    labels = DPOPTICS().fit_predict(np.vstack([blobs()[0], close, apart]), sample_weight=weights)
    assert same_grouping(labels[600:], np.array([0] * 10 + [1, 2, 3]))
    assert not set(labels[600:]) & {-1, *labels[:600]}


@pytest.mark.parametrize("options", [{}, {"n_clusters": 1}, {"extraction": "levels"}], ids=str)
@pytest.mark.parametrize("far", [30, 10_000])
def test_a_row_far_from_a_few_repeated_values_is_noise(far, options):
    model = DPOPTICS(**options).fit(np.append(np.arange(5.0).repeat(200), far)[:, None])
    assert model.labels_.tolist() == [0] * 1000 + [-1]
    assert model.predict([[2.5], [5000]]).tolist() == [0, -1]


def test_neighbourhoods_of_repeated_values_do_not_cross_a_gap():
    rows = np.array([0.0, 1, 2, 100, 101, 102]).repeat(200)[:, None]
    assert same_grouping(DPOPTICS().fit_predict(rows), rows[:, 0] > 50)


@pytest.mark.parametrize("width", [1, 2, 5])
def test_a_million_rows_on_fifty_scattered_points_are_fifty_clusters(width):
    rng = np.random.default_rng(0)
    points, weights = rng.random((50, width)), rng.multinomial(10**6, np.full(50, 0.02))
    model = DPOPTICS().fit(points, sample_weight=weights)
    assert np.array_equal(model.sizes_[model.labels_], weights)
    assert model.model_.state.structured
    assert not model.notes_


def test_fifty_repeated_points_keep_their_groups_and_an_even_lattice_has_none():
    points, truth = blobs([10] * 5, gap=30)
    assert adjusted_rand_score(truth, DPOPTICS().fit_predict(points, sample_weight=np.full(50, 20_000))) > 0.95
    lattice = np.indices((7, 7)).reshape(2, -1).T * 0.1
    with pytest.warns(ClusteringWarning, match="no cluster structure"):
        assert set(DPOPTICS().fit_predict(lattice, sample_weight=np.full(49, 20_000))) == {0}


def test_repeating_structureless_rows_makes_no_structure():
    rows = np.random.default_rng(0).random((1000, 2))
    assert DPOPTICS().fit(rows.repeat(10, axis=0)).n_clusters_ == 1


@pytest.mark.parametrize("options", [{}, {"n_clusters": 3}, {"extraction": "levels"}, {"eps": 1}], ids=str)
@pytest.mark.parametrize("weight", [10**9, 10**12])
def test_three_huge_weights_change_few_labels_and_are_counted_exactly(weight, options):
    rows, weights = blobs()[0], np.array([weight] * 3 + [1] * 597)
    model = DPOPTICS(**options).fit(rows, sample_weight=weights)
    labels = model.labels_
    assert adjusted_rand_score(DPOPTICS(**options).fit_predict(rows), labels) > 0.95
    assert np.array_equal(model.sizes_, np.bincount(labels[labels >= 0], weights[labels >= 0]))


def test_a_minimum_size_counts_every_copy():
    rows, truth = blobs()
    weights = np.ones(600)
    weights[[np.argmax(truth == 0), np.argmax(truth == 1)]] = 4e9
    assert DPOPTICS(min_cluster_size=3 * 10**9).fit(rows, sample_weight=weights).n_clusters_ == 2


@pytest.mark.parametrize("weight", [1e14, 1e100])
def test_weights_too_large_to_count_are_refused(weight):
    with pytest.raises(InputError, match="Scale them down"):
        DPOPTICS().fit(blobs()[0], sample_weight=np.full(600, weight))


def test_weights_equal_copies_whatever_the_tiling():
    rows = blobs(gap=6)[0]
    weights = np.random.default_rng(0).zipf(1.8, 600).clip(max=500)
    expected = DPOPTICS().fit_predict(rows, sample_weight=weights).repeat(weights)
    assert np.array_equal(DPOPTICS(tile_size=500).fit_predict(rows.repeat(weights, axis=0)), expected)


def test_a_bounded_model_keeps_a_remote_pile(monkeypatch):
    monkeypatch.setattr("daskclust.methods.density.extraction.select_exemplars.FIRST_SAMPLE", 100)
    rows = np.vstack([blobs()[0], np.full((50, 2), 300)])
    assert DPOPTICS().fit(rows).predict([[300, 300]]).tolist() == [3]
