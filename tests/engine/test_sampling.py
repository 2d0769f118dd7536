import numpy as np
import pytest

from daskclust.engine.blocks import position_hashes, smallest
from daskclust.engine.sampling import sample_distinct
from tests.support import blocks_of


@pytest.mark.parametrize("distinct", [3, 40, 5000])
def test_smallest_equals_a_full_sort(distinct):
    hashes = np.random.default_rng(distinct).choice(position_hashes(0, distinct), 3000)
    assert np.array_equal(smallest(hashes, 20), np.flatnonzero(np.isin(hashes, np.unique(hashes)[:20])))


def test_position_hashes_depend_only_on_the_position():
    assert np.array_equal(position_hashes(0, 100)[60:], position_hashes(60, 40))


def test_sample_ignores_order_and_partitions_and_counts_copies():
    rng = np.random.default_rng(0)
    rows = rng.integers(30, size=(4000, 2)).astype(float)
    sample = sample_distinct(blocks_of(rows), 50)
    again = sample_distinct(blocks_of(rng.permutation(rows), parts=17), 50)
    assert np.array_equal(sample.rows, again.rows)
    assert sample.weights.tolist() == again.weights.tolist() == [(rows == row).all(axis=1).sum() for row in sample.rows]
    assert len(np.unique(sample.rows, axis=0)) == 50
