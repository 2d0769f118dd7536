import dask.dataframe as dd
import numpy as np
import pytest

from daskclust import GridKMeans, InputError, metrics
from daskclust.engine.blocks import Block
from daskclust.geometry.cells import pool
from daskclust.geometry.incomplete import assign_with_gaps, incomplete_rows, pool_with_gaps
from tests.support import as_frame, blobs, fit_frame


def with_gaps(rows, share, seed=0):
    return np.where(np.random.default_rng(seed).random(rows.shape) < share, np.nan, rows)


@pytest.mark.parametrize("width", [1, 3, 40, 70])
def test_rows_go_to_the_nearest_centre_by_the_numbers_they_have(width):
    rng = np.random.default_rng(width)
    rows, centres = with_gaps(rng.integers(3, size=(500, width)), 0.2), rng.integers(3, size=(7, width)) * 1.0
    distances = np.nansum((rows[:, None] - centres) ** 2, axis=2)
    found = assign_with_gaps(rows, centres)
    assert np.array_equal(found.closest_dist_sq, distances.min(axis=1))
    assert np.array_equal(distances[np.arange(500), found.labels], distances.min(axis=1))
    assert np.array_equal(centres[found.labels], centres[::-1][assign_with_gaps(rows, centres[::-1]).labels])


def test_centres_are_the_means_of_the_values_present():
    rows = with_gaps(blobs([900, 600, 300], 4)[0], 0.2)
    model = GridKMeans(3, missing="ignore", tol=0).fit(rows)
    labels = model.labels_
    assert np.array_equal(labels == -2, np.isnan(rows).sum(axis=1) > 2)
    assert model.sizes_.tolist() == np.bincount(labels[labels >= 0]).tolist()
    assert model.cluster_centers_ == pytest.approx(np.array([np.nanmean(rows[labels == i], axis=0) for i in range(3)]))
    assert model.inertia_ == pytest.approx(np.nansum((rows - model.cluster_centers_[labels])[labels >= 0] ** 2))
    assert np.array_equal(model.transform(rows)[labels >= 0].argmin(axis=1), labels[labels >= 0])


@pytest.mark.parametrize(("width", "share"), [(4, 0.1), (16, 0.3)])
@pytest.mark.parametrize("flags", [[], ["--strategy", "one-pass"], ["--metric", "cosine"]], ids=str)
def test_scattered_nulls_make_no_clusters_of_their_own(tmp_path, width, share, flags):
    rng = np.random.default_rng(1)
    truth = rng.integers(4, size=4000)
    centres = 12 * np.array([rng.permutation(4) for _ in range(width)]).T - 18
    summary, found = fit_frame(
        tmp_path, as_frame(with_gaps(centres[truth] + rng.normal(size=(4000, width)), share)), *flags
    )
    placed = found["cluster"] >= 0
    assert (summary["n_clusters"], summary["files"][-1]) == (4, "report.html")
    assert placed.mean() > 0.95
    assert metrics.adjusted_rand_score(truth[placed], found["cluster"][placed]) > 0.97


def test_partitions_change_nothing_and_updates_take_gaps(client):
    frame = as_frame(with_gaps(blobs([2000] * 3, 4, gap=4)[0], 0.15))
    model = GridKMeans(3, missing="ignore").fit(dd.from_pandas(frame, npartitions=5))
    assert np.array_equal(model.predict(frame), GridKMeans(3, missing="ignore").fit_predict(frame))
    before = model.sizes_.sum()
    assert model.partial_fit(frame).sizes_.sum() == 2 * before


def test_rows_that_mostly_lack_most_columns_are_refused():
    rows = blobs(width=3)[0]
    rows[:400, :2] = np.nan
    with pytest.raises(InputError, match="400 of 600 rows cannot be placed"):
        GridKMeans(2, missing="ignore").fit(rows)


@pytest.mark.parametrize("k", ["auto", 4])
def test_a_batch_that_lacks_a_column_moves_no_cluster(k):
    rng, centres = np.random.default_rng(0), 12 * np.eye(4) + 30
    rows, batch = (centres[rng.integers(4, size=2000)] + rng.normal(size=(2000, 4)) for _ in range(2))
    batch[:, 0] = np.nan
    model = GridKMeans(k, missing="ignore").fit(rows)
    before = model.cluster_centers_
    assert model.partial_fit(batch).cluster_centers_ == pytest.approx(before, abs=0.5)


@pytest.mark.parametrize(("width", "k"), [(2, 1), (2, 300), (5, 7), (70, 7)])
@pytest.mark.parametrize("share", [0, 0.01, 0.9])
def test_pooling_equals_that_of_the_filled_rows(width, k, share):
    rng = np.random.default_rng(width)
    rows, centres = rng.integers(20, size=(700, width)), rng.integers(20, size=(k, width)) * 1.0
    rows, weights = with_gaps(rows[np.lexsort(rows.T)], share), rng.random(700)  # In order, so that tiles skip centres.
    assert np.array_equal(incomplete_rows(rows), np.flatnonzero(np.isnan(rows).any(axis=1)))
    found = assign_with_gaps(rows, centres)
    assert np.array_equal(found.closest_dist_sq, np.nansum((rows[:, None] - centres) ** 2, axis=2).min(axis=1))
    expected = pool(found.labels, np.where(np.isnan(rows), centres[found.labels], rows), weights)
    assert all(map(np.allclose, pool_with_gaps(found.labels, Block(rows, weights), centres, found), expected))
