import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from sklearn import metrics as reference

from daskclust import InputError, metrics
from tests.support import as_frame, blobs


def brute_force_bwp(rows, labels):
    squared = ((rows[:, None] - rows) ** 2).sum(axis=2)
    values = []
    for distances, own in zip(squared, labels, strict=True):
        size = (labels == own).sum()
        within = distances[labels == own].sum() / max(size - 1, 1)
        between = min(distances[labels == other].mean() for other in set(labels) - {own})
        values.append((between - within) / (between + within) if size > 1 else 0)
    return np.mean(values)


TWINS = {
    metrics.bwp_score: brute_force_bwp,
    metrics.calinski_harabasz_score: reference.calinski_harabasz_score,
    metrics.davies_bouldin_score: reference.davies_bouldin_score,
    metrics.silhouette_score: reference.silhouette_score,
}


@pytest.mark.parametrize("score", TWINS, ids=lambda score: score.__name__)
def test_scores_agree_with_their_twins_on_every_input(score):
    rows, labels = blobs((90, 60, 30, 1), width=3, gap=3)
    rows = rows.round()  # Ties and duplicates.
    expected = pytest.approx(TWINS[score](rows, labels), rel=1e-6)
    frame = dd.from_pandas(as_frame(rows).assign(group=np.array(list("wxyz"))[labels]), npartitions=5)
    assert score(rows, labels) == expected
    assert score(rows + 1.7e9, labels) == expected
    assert score(da.from_array(rows, chunks=(50, 2)), da.from_array(labels, chunks=33)) == expected
    assert score(frame, "group") == expected
    assert score(frame[["a", "b", "c"]], frame["group"]) == expected


@pytest.mark.parametrize("score", TWINS, ids=lambda score: score.__name__)
def test_noise_and_incomplete_rows_are_left_out(score):
    rows, labels = blobs(gap=4)
    labels[:30], rows[30:40, 0] = -1, np.nan
    assert score(rows, labels) == pytest.approx(TWINS[score](rows[40:], labels[40:]))


def test_the_sampled_silhouette_ignores_partitions():
    rows, labels = blobs((3000, 2000), gap=4)
    sampled = metrics.silhouette_score(rows, labels, sample_size=800)
    assert sampled == pytest.approx(
        metrics.silhouette_score(da.from_array(rows, chunks=(333, 2)), labels, sample_size=800)
    )
    assert sampled == pytest.approx(reference.silhouette_score(rows, labels), abs=0.03)


def test_one_cluster_is_refused():
    with pytest.raises(InputError, match="at least 2 clusters"):
        metrics.bwp_score(blobs()[0], np.zeros(600, int))
