import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskclust import ClusteringWarning, GridKMeans, InputError, load
from daskclust.engine.partitions import Partitions
from daskclust.geometry.nearest import nearest
from daskclust.methods.kmeans import cell_summary
from tests.support import blobs, embeddings, same_grouping, write_files

WIDE, WIDE_TRUTH = embeddings(80, 6000, 200)
NARROW, NARROW_TRUTH = blobs([20] * 300, width=6, gap=20)


def as_lists(rows):
    return pa.table({"vector": pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])})


@pytest.mark.parametrize(("rows", "truth", "k"), [(WIDE, WIDE_TRUTH, 80), (NARROW, NARROW_TRUTH, 300)])
def test_many_groups_are_all_found_and_counted_exactly(rows, truth, k):
    model = GridKMeans(k).fit(rows)
    assert same_grouping(model.labels_, truth)
    assert np.array_equal(model.labels_, model.predict(rows))
    assert np.array_equal(model.sizes_, np.bincount(model.labels_))
    assert model.inertia_ == pytest.approx(-model.score(rows), rel=1e-5)


def test_files_a_cluster_order_and_waves_give_the_same_centres(tmp_path, client, monkeypatch):
    expected = GridKMeans(100, metric="cosine").fit(WIDE).cluster_centers_
    write_files(tmp_path, as_lists(WIDE[::-1]), 5)
    assert np.array_equal(GridKMeans(100, metric="cosine").fit(tmp_path).cluster_centers_, expected)
    monkeypatch.setattr(Partitions, "fits", lambda _, n_bytes: n_bytes < 2e6)
    assert np.array_equal(
        GridKMeans(100, metric="cosine").fit(da.from_array(WIDE, (1700, -1))).cluster_centers_, expected
    )


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_narrow_types_stay_narrow_in_the_cache_and_give_the_same_result(tmp_path, monkeypatch, dtype):
    rows, sizes, cache = (WIDE * 200).round().astype(dtype), [], Partitions.cache
    expected = GridKMeans(80).fit(rows.astype(np.float32))
    write_files(tmp_path, as_lists(rows), 2)
    monkeypatch.setattr(cell_summary, "SMALL_BYTES", 0)
    monkeypatch.setattr(Partitions, "cache", lambda *own: sizes.append(own[1]) or cache(*own))
    assert np.array_equal(GridKMeans(80).fit(tmp_path).cluster_centers_, expected.cluster_centers_)
    assert sizes[0] < 1.3 * rows.nbytes
    assert np.array_equal(GridKMeans(80).fit_predict(rows), expected.labels_)


@pytest.mark.parametrize("scale", [None, "standard"])
def test_a_matrix_and_its_columns_are_fitted_alike(scale):
    rows = WIDE[:900, :100].astype(float) + np.arange(100) % 3
    rows[0] *= -0.0
    frame = pd.DataFrame(rows).add_prefix("x")
    models = [GridKMeans(70, scale=scale).fit(own) for own in (rows, frame.assign(id="a"), pa.table(frame))]
    assert all(np.array_equal(model.labels_, models[0].labels_) for model in models)
    assert np.array_equal(models[1].predict(rows), models[0].labels_)
    assert np.allclose(models[0].cluster_centers_, models[2].cluster_centers_)


def test_small_far_groups_get_their_centres():
    rng = np.random.default_rng(0)
    far = rng.normal(size=(30, 2)) * 1e4
    rows = np.vstack([rng.normal(size=(60_000, 2)), far])
    assert nearest(far, GridKMeans(300, tol=0.1).fit(rows).cluster_centers_).closest_dist_sq.max() < 1e-6


def test_copies_count_as_weights_and_too_few_rows_are_noted():
    rows, weights = NARROW[:900], np.arange(900) % 3
    weighted = GridKMeans(280, tol=0).fit(rows, sample_weight=weights)
    assert np.array_equal(GridKMeans(280, tol=0).fit(rows.repeat(weights, axis=0)).predict(rows), weighted.labels_)
    with pytest.warns(ClusteringWarning, match="only 200 distinct rows"):
        assert GridKMeans(20_000).fit(rows[:200].repeat(3, axis=0)).inertia_ == 0


def test_gaps_outliers_sizes_and_given_centres_are_honoured():
    holed = np.where(np.random.default_rng(0).random(WIDE.shape) < 0.001, np.nan, WIDE)
    assert same_grouping(GridKMeans(80, missing="ignore").fit_predict(holed), WIDE_TRUTH)
    trimmed = GridKMeans(80, outlier_fraction=0.05).fit(WIDE)
    assert (trimmed.labels_ == -1).sum() == pytest.approx(300, abs=1)
    assert np.array_equal(trimmed.labels_, trimmed.predict(WIDE))
    with_far = np.vstack([NARROW, NARROW[:10] * 50])
    assert GridKMeans(300).fit(with_far).sizes_.min() == 1
    with pytest.warns(ClusteringWarning, match="were merged"):
        assert GridKMeans(310, min_cluster_size=15).fit(with_far).sizes_.min() >= 15
    started = GridKMeans(init=WIDE[:70], max_iter=1).fit(WIDE)
    assert same_grouping(started.labels_, nearest(WIDE, WIDE[:70]).labels)


def test_an_update_keeps_the_numbers_serves_a_new_group_and_survives_a_file(tmp_path):
    rng = np.random.default_rng(0)
    GridKMeans(400).fit(NARROW).save(tmp_path / "model")
    model, group = load(tmp_path / "model"), rng.normal(size=(500, 6)) - 300
    before = model.predict(NARROW)
    model.partial_fit(np.vstack([NARROW[:2000] + 0.01, group]))
    assert (model.predict(NARROW) == before).mean() > 0.95
    assert (model.n_clusters_, model.sizes_.sum()) == (400, 8500)
    assert nearest(group, model.cluster_centers_).closest_dist_sq.mean() < 7
    model.set_params(n_clusters=450).partial_fit(group + 600)
    assert (model.n_clusters_, model.changes_["appeared"]) == (450, list(range(400, 450)))


def test_the_searches_of_a_summary_go_by_region_and_have_a_limit():
    assert same_grouping(GridKMeans(300, strategy="one-pass").fit_predict(NARROW), NARROW_TRUTH)
    with pytest.raises(InputError, match="over 10,000"):
        GridKMeans(10_001, init="network").fit(NARROW)


def test_updates_keep_the_sse_and_the_outliers_right():
    model = GridKMeans(80).fit(WIDE[:2000])
    trimmed = GridKMeans(80, outlier_fraction=0.01).fit(WIDE[:2000])
    for batch in np.split(WIDE[2000:], 2):
        model.partial_fit(batch), trimmed.partial_fit(batch)
    assert model.inertia_ == pytest.approx(-model.score(WIDE), rel=0.01)
    assert 0.002 < (trimmed.predict(WIDE) == -1).mean() < 0.05
    assert (trimmed.predict(WIDE[:100] * 3) == -1).all()


def test_the_sse_of_wide_rows_counts_the_far_ones_once():
    rows = np.vstack([embeddings(4, 1500, 128)[0], 50 * WIDE[:3, :128]])
    model = GridKMeans(4, min_cluster_size="auto").fit(rows)
    assert model.inertia_ == pytest.approx(-model.score(rows), rel=1e-5)
