import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_moons

from daskclust import DPOPTICS, ClusteringWarning, InputError, load, metrics
from tests.support import blobs, embeddings, fit_frame, public_set, same_grouping

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::daskclust.ClusteringWarning")


@pytest.fixture
def small_sample(monkeypatch):
    for module in ("graph", "wide.sample"):
        monkeypatch.setattr(f"daskclust.methods.density.{module}.MAX_ROWS", 500)


def assert_found(labels, truth):
    assert (labels < 0).mean() < 0.03
    assert same_grouping(labels[labels >= 0], truth[labels >= 0])


def random_directions(n, width=256):
    rows = np.random.default_rng(7).normal(size=(n, width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize(("k", "n", "width"), [(2, 300, 1100), (60, 2400, 256)])
def test_topics_are_found_and_new_rows_join_them(k, n, width):
    (rows, truth), (new_rows, new_truth) = embeddings(k, n, width), embeddings(k, 300, width, seed=1)
    model = DPOPTICS(metric="cosine").fit(rows)
    assert_found(np.append(model.labels_, model.predict(new_rows)), np.append(truth, new_truth))
    assert set(model.predict(random_directions(20, width))) == {-1}
    assert "approximate" in model.notes_[0]


@pytest.mark.parametrize(("n_far", "distance"), [(3, 1), (100, 1), (100, 1000)])
def test_rows_like_no_others_are_noise(n_far, distance):
    rows, truth = embeddings(6, 900)
    rows = np.vstack([rows, distance * random_directions(n_far)])
    model = DPOPTICS().fit(rows)
    assert_found(model.labels_[:900], truth)
    assert set(model.labels_[900:]) == {-1}
    assert model.extract(assign_noise=True).labels_.min() == 0


def test_a_far_pile_is_a_cluster_unless_their_number_is_given():
    rows, truth = embeddings(4, 400)
    rows, weights = np.vstack([rows, np.ones(256)]), np.append(np.ones(400), 50)
    model = DPOPTICS().fit(rows, sample_weight=weights)
    assert_found(model.labels_, np.append(truth, 4))
    assert model.sizes_[model.labels_[-1]] == 50
    assert set(model.extract(n_clusters=4).labels_) == {0, 1, 2, 3}
    with pytest.raises(InputError, match="whole numbers"):
        model.fit(rows, sample_weight=weights / 3)


@pytest.mark.parametrize("decay", [0, 0.5, 2])
def test_one_population_is_said_to_have_no_structure(decay):
    rows = np.random.default_rng(0).normal(size=(600, 128)) / np.arange(1, 129) ** decay
    with pytest.warns(ClusteringWarning, match="no cluster structure"):
        assert DPOPTICS().fit(rows).n_clusters_ == 1


def test_curves_in_a_wide_space_stay_whole():
    rows, truth = make_moons(1000, noise=0.05, random_state=0)
    assert_found(DPOPTICS().fit_predict(rows @ random_directions(2)), truth)


def test_a_sample_labels_all_rows_whatever_the_partitions(small_sample, client, tmp_path):
    rows, truth = embeddings(5, 2000, 128)
    model = DPOPTICS(metric="cosine").fit(rows)
    assert_found(model.labels_, truth)
    assert np.array_equal(np.bincount(model.labels_[model.labels_ >= 0]), model.sizes_)
    DPOPTICS(metric="cosine", tile_size=200).fit(da.from_array(rows[::-1], (700, -1))).save(tmp_path / "model.npz")
    assert np.array_equal(load(tmp_path / "model.npz").predict(rows), model.labels_)


def test_sizes_count_the_rows_of_the_whole_data(small_sample):
    rows, _ = blobs((2000, 1500, 300), width=100)
    model = DPOPTICS(min_cluster_size=200).fit(rows)
    assert model.n_clusters_ == 3
    for size in (0.2, 301):
        assert model.extract(min_cluster_size=size).n_clusters_ == 2
    with pytest.warns(ClusteringWarning, match="min_cluster_size is finer than the sample can show, and acts as 38"):
        model.extract(min_cluster_size=10)
    with pytest.warns(ClusteringWarning, match="min_samples is finer"):
        DPOPTICS(min_samples=10).fit(rows)


def test_what_the_exact_tree_cannot_afford_is_sampled(small_sample, monkeypatch):
    monkeypatch.setattr("daskclust.methods.density.tiling.limits.BRUTE_FORCE_BUDGET", 1e5)
    monkeypatch.setattr("daskclust.methods.density.wide.sample.MAX_EXACT_ROWS", 500)
    rows, truth = blobs(width=40)
    model = DPOPTICS().fit(rows)
    assert_found(model.labels_, truth)
    with pytest.raises(InputError, match="need exact distances"):
        model.extract(eps=8)
    assert DPOPTICS().fit(rows[:4].repeat(200, axis=0)).agreement_ == 1  # So few distinct rows are cheap.


def test_eps_and_the_optics_attributes_stay_exact():
    rows, _ = embeddings(4, 300, 128)
    model, reference = DPOPTICS(min_samples=5).fit(rows), DBSCAN(1.1).fit(rows)
    assert np.allclose(model.core_distances_, np.sort(np.linalg.norm(rows[:, None] - rows, axis=2), axis=1)[:, 4])
    labels, core = model.extract(eps=1.1).labels_, reference.core_sample_indices_
    assert same_grouping(labels[core], reference.labels_[core])
    assert np.array_equal(labels < 0, reference.labels_ < 0)
    assert model.notes_ == []


@pytest.mark.parametrize(("flags", "metric"), [((), "cosine"), (("--eps", 1.18, "--no-report"), "euclidean")])
def test_the_command_takes_unit_rows_as_directions_unless_eps_is_given(tmp_path, flags, metric):
    rows, truth = embeddings(4, 400)
    summary, found = fit_frame(tmp_path, pa.table({"vector": list(rows)}), "--method", "optics", *flags, parts=2)
    assert summary["parameters"]["metric"] == metric
    assert_found(found["cluster"].to_numpy(), truth)
    assert np.array_equal(load(tmp_path / "run").predict(found), found["cluster"])


def test_real_titles():
    frame, truth = public_set("embeddings/stackoverflow")
    labels = DPOPTICS(metric="cosine", assign_noise=True).fit_predict(np.stack(frame["embedding"][::4]))
    assert metrics.normalized_mutual_info_score(truth[::4], labels) > 0.65
