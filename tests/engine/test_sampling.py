import numpy as np
import pytest

from daskclust.engine.sampling import sample_distinct
from tests.support import blocks_of


def test_sample_ignores_order_and_partitions_and_counts_copies():
    rng = np.random.default_rng(0)
    rows = rng.integers(30, size=(4000, 2)).astype(float)
    sample = sample_distinct(blocks_of(rows), 50)
    again = sample_distinct(blocks_of(rng.permutation(rows), parts=17), 50)
    assert np.array_equal(sample.rows, again.rows)
    assert sample.weights.tolist() == again.weights.tolist() == [(rows == row).all(axis=1).sum() for row in sample.rows]
    assert len(np.unique(sample.rows, axis=0)) == 50


@pytest.mark.parametrize("values", [5, 30, 10**6])
@pytest.mark.parametrize("cheap_values", [0, 2000, 10**6])
def test_knowing_the_number_of_rows_does_not_change_the_sample(values, cheap_values, monkeypatch):
    monkeypatch.setattr("daskclust.engine.sampling.CHEAP_VALUES", cheap_values)
    blocks = blocks_of(np.random.default_rng(0).integers(values, size=(4000, 2)).astype(float), parts=7)
    assert all(map(np.array_equal, sample_distinct(blocks, 50), sample_distinct(blocks, 50, n_rows=4000)))
