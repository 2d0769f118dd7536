from itertools import permutations

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from daskclust import metrics
from tests.support import write_files


@pytest.mark.parametrize("seed", range(6))
def test_scores_agree_with_scikit_learn_and_brute_force(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(1 + seed % 4, size=300)
    predicted = np.where(rng.random(300) < 0.5, true, rng.integers(-1, seed, 300))
    counts = reference.cluster.contingency_matrix(true, predicted)
    assert metrics.adjusted_rand_score(true, predicted) == pytest.approx(reference.adjusted_rand_score(true, predicted))
    assert metrics.normalized_mutual_info_score(true, predicted) == pytest.approx(
        reference.normalized_mutual_info_score(true, predicted)
    )
    assert metrics.purity_score(true, predicted) == counts.max(axis=0).sum() / 300

    n_classes = len(counts)
    padded = np.hstack([counts, np.zeros((n_classes, n_classes))])
    best = list(max(permutations(range(padded.shape[1]), n_classes), key=lambda p: padded[range(n_classes), p].sum()))
    hits = padded[range(n_classes), best]
    assert metrics.matched_accuracy_score(true, predicted) == hits.sum() / 300
    assert metrics.matched_recall_score(true, predicted) == pytest.approx((hits / counts.sum(axis=1)).mean())
    assert metrics.matched_precision_score(true, predicted) == pytest.approx(
        (hits / np.maximum(padded.sum(axis=0)[best], 1)).mean()
    )


def test_every_kind_of_input(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.choice(list("abc"), 200_000), "cluster": rng.integers(3, size=200_000)})
    frame.loc[frame["kind"] == "a", "cluster"] = 7
    lazy = dd.from_pandas(frame, npartitions=4)
    expected = pytest.approx(reference.adjusted_rand_score(frame["kind"], frame["cluster"]))
    assert metrics.adjusted_rand_score(frame["kind"], frame["cluster"]) == expected
    assert metrics.adjusted_rand_score(list(frame["kind"]), da.from_array(frame["cluster"].to_numpy(), 999)) == expected
    assert metrics.adjusted_rand_score(lazy["kind"], lazy["cluster"]) == expected
    assert metrics.adjusted_rand_score("kind", "cluster", data=write_files(tmp_path, frame, 3)) == expected
