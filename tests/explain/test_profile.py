import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

from daskclust import GridKMeans
from daskclust.estimators.loading import ESTIMATORS
from tests.support import METHODS, as_frame, blobs


def trips(n=20_000):
    rng = np.random.default_rng(0)
    is_long = rng.random(n) < 0.25
    return pd.DataFrame(
        {
            "distance": np.where(is_long, rng.uniform(2000, 2700, n), rng.uniform(100, 600, n)),
            "origin": np.where(is_long & (rng.random(n) < 0.9), "JFK", rng.choice(["LGA", "EWR"], n)),
            "size": rng.integers(1, 4, n).clip(max=2),
        }
    )


def test_describe_says_what_sets_a_cluster_apart_even_in_other_columns():
    frame = trips()
    model = GridKMeans(2, columns=["distance"]).fit(frame)
    table = model.describe(frame)
    assert table["size"].tolist() == np.bincount(model.labels_).tolist()
    assert table["description"][1] == "high distance: distance 2,070 to 2,630, origin mostly JFK (90%)"
    assert table["distance"].tolist() == pytest.approx([350, 2350], rel=0.02)
    assert (table["origin"][1], table["size (column)"][1]) == ("JFK", "2")


def test_the_sample_is_bounded_and_does_not_depend_on_partitions():
    frame = trips(60_000)
    model = GridKMeans(2, columns=["distance"]).fit(frame)
    assert len(model.profile(frame).sample.labels) <= 24_000
    pd.testing.assert_frame_equal(model.describe(frame), model.describe(dd.from_pandas(frame, 13)))


def test_separation_is_the_silhouette():
    rows, _ = blobs(gap=4)
    model = GridKMeans(3).fit(rows)
    expected = pd.Series(silhouette_samples(rows, model.labels_)).groupby(model.labels_).mean()
    assert model.describe(rows)["separation"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_describes_parquet(mixed_data, method):
    table = ESTIMATORS[method](3).fit(mixed_data).describe(mixed_data)
    assert table["s"].tolist() == ["s0", "s1", "s2"]


def test_a_cluster_of_a_few_rows_is_not_given_away():
    frame = as_frame(np.vstack([blobs()[0], [[777.25, 888.5]]]))
    last = GridKMeans(4).fit(frame).describe(frame).iloc[-1]
    assert last["description"] == "too few rows to describe"
    assert np.isnan(last["a"])


def test_of_too_many_clusters_the_largest_are_sampled_on_any_partitioning(monkeypatch):
    for name, value in {"MAX_FAVOURED": 2, "MAX_VALUES": 0, "SAMPLE_ROWS": 30, "MOST_QUOTA": 20}.items():
        monkeypatch.setattr(f"daskclust.explain.tally.{name}", value)
    frame = as_frame(blobs((90, 80, 70, 60, 50, 40))[0])
    model = GridKMeans(6).fit(frame)
    assert np.bincount(model.profile(frame).sample.labels).tolist() == [20, 20, 5, 5]
    table = model.describe(frame)
    assert table["size"].tolist() == [90, 80, 70, 60, 50, 40]
    assert table["description"].str.startswith("not sampled").tolist() == [False] * 4 + [True] * 2
    pd.testing.assert_frame_equal(table, model.describe(dd.from_pandas(frame, 5)))
