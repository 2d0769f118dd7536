import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from daskclust import GridKMeans, load, metrics
from tests.support import as_frame, blobs, customers, fit_frame, same_grouping


def groups_beside_noise(n=3000):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=n)
    return as_frame(rng.normal(size=(n, 3)) + np.outer(truth, [20, 0, 0])), truth


def test_pay_tiers_are_found_and_read_in_their_own_units(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 5000, p=[0.6, 0.3, 0.1])
    frame = pd.DataFrame({"pay": 20_000 * 10.0**truth * rng.lognormal(0, 0.35, 5000), "age": rng.normal(40, 9, 5000)})
    summary, rows = fit_frame(tmp_path, frame)
    assert metrics.adjusted_rand_score(truth, rows["cluster"]) > 0.95
    assert summary["centres"]["pay"] == pytest.approx([2e4, 2e5, 2e6], rel=0.06)
    assert "Put on a log scale, for a long tail: pay." in summary["decisions"]
    assert np.array_equal(load(tmp_path / "run").predict(frame), rows["cluster"])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("value", "n_rows", "said"), [(99_999_999, 1, "99999999"), (-999, 30, "-999"), (5e7, 1, "50,000,000")]
)
def test_wild_values_wreck_nothing_and_are_pointed_out(tmp_path, value, n_rows, said, dtype):
    frame, truth = groups_beside_noise()
    frame.loc[: n_rows - 1, "b"] = value
    summary, rows = fit_frame(tmp_path, frame.astype(dtype))
    assert same_grouping(rows["cluster"], truth)
    assert any(f"{said} in b" in note for note in summary["notes"])


def test_near_copies_share_one_vote():
    rng = np.random.default_rng(0)
    size, other = rng.normal(size=(2, 2000))
    frame = pd.DataFrame({f"size{i}": size * (i + 1) + rng.normal(0, 0.02, 2000) for i in range(5)})
    frame = frame.assign(volume=np.exp(size / 2), other=other)
    model = GridKMeans(1, scale="auto").fit(frame)
    assert model.model_.pipeline.copies == [list(frame)[:6]]
    assert model.inertia_ / len(frame) == pytest.approx(2, rel=0.1)


def test_twenty_far_rows_keep_their_centre(tmp_path):
    rows = blobs([100_000, 100_000], 3)[0]
    rows[:20] += 200
    _, found = fit_frame(tmp_path, as_frame(rows), "--no-report")
    assert found["cluster"].value_counts().tolist()[2:] == [20]


def test_the_steps_ignore_partitions_and_order_and_take_weights_for_copies(client):
    frame = customers(20_000).round(3)
    frame.iloc[:6000] = 0.5
    expected = GridKMeans(3, scale="auto").fit(frame)
    shuffled = dd.from_pandas(frame.sample(frac=1, random_state=0, ignore_index=True), npartitions=7)
    counted = frame.value_counts().reset_index()
    for model in (
        GridKMeans(3, scale="auto").fit(shuffled),
        GridKMeans(3, scale="auto").fit(counted, sample_weight="count"),
    ):
        assert model.model_.pipeline == expected.model_.pipeline
        assert np.array_equal(model.predict(frame), expected.labels_)
