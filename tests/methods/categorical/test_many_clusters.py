import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from daskclust import ClusteringWarning, CoupledKModes, InputError
from daskclust.methods.categorical.centres import Centres


def classes(k, n, noise=0.1):
    rng = np.random.default_rng(0)
    modes, truth = rng.integers(12, size=(k, 10)), np.arange(n) % k
    codes = np.where(rng.random((n, 10)) < noise, rng.integers(12, size=(n, 10)), modes[truth])
    return pd.DataFrame(codes.astype(str)).add_prefix("c"), truth


def test_tiles_give_each_row_its_cheapest_cluster(monkeypatch):
    rng = np.random.default_rng(0)
    centres = Centres(1.0 * rng.integers(2, size=(6, 30)), 1.0 * rng.integers(2, size=(1, 30)), np.zeros(30))
    rows = np.column_stack([rng.integers(6, size=(200, 5)), rng.integers(2, size=200)]).astype(float)
    at_once = centres.assign(rows)[0]
    monkeypatch.setattr("daskclust.methods.categorical.centres.TILE", 7)
    labels, costs = centres.assign(rows)
    expected = centres.table[rows[:, :5].astype(int)].sum(axis=1) + (rows[:, 5:] - centres.means) ** 2
    assert np.array_equal(costs, expected.min(axis=1))
    assert np.array_equal(labels, at_once)


def test_many_classes_are_found():
    frame, truth = classes(150, 2400)
    assert adjusted_rand_score(truth, CoupledKModes(150).fit_predict(frame)) > 0.97


def test_many_clusters_keep_to_a_least_size():
    model = CoupledKModes(100, min_cluster_size=20)
    with pytest.warns(ClusteringWarning, match="The rest were merged"):
        assert model.fit(classes(70, 2100, noise=0.02)[0]).sizes_.min() >= 20


def test_an_update_adds_the_many_clusters_that_a_small_first_batch_could_not_fill():
    frame, truth = classes(150, 2400, noise=0)
    with pytest.warns(ClusteringWarning, match="only 20 distinct rows"):
        model = CoupledKModes(150).fit(frame[truth < 20])
    before = model.labels_
    assert adjusted_rand_score(truth, model.partial_fit(frame).labels_) == 1
    assert np.array_equal(model.labels_[truth < 20], before)


def test_too_many_clusters_are_refused():
    frame = pd.DataFrame({name: (np.arange(1250) % 250).astype(str) for name in "ab"})
    for options, message in [
        ({"n_clusters": 10_001}, "from 1 to 10,000"),
        ({"n_clusters": 9000}, "500 category values and numbers there can be at most 8,192 clusters"),
        ({"k_range": (2, 1001)}, "from 2 to 1,000"),
        ({"n_clusters": 1001, "init": "density-peaks"}, "from 1 to 1,000"),
    ]:
        with pytest.raises(InputError, match=message):
            CoupledKModes(**options, columns=["a", "b"]).fit(frame)
