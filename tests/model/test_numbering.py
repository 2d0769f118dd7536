import numpy as np
import pytest
from scipy.sparse import csr_array

from daskclust.model.numbering import inherit_numbers


@pytest.mark.parametrize("shape", [(40, 40), (25, 60), (60, 25), (1, 5)])
def test_sparse_matching_keeps_as_much_weight_as_dense(shape, monkeypatch):
    monkeypatch.setattr("daskclust.model.numbering.MAX_DENSE", 0)
    rng = np.random.default_rng(0)
    for density in (0, 0.03, 0.1, 0.5, 1):
        shared = rng.integers(1, 4, shape) * (rng.random(shape) < density)  # Small counts, so many tie.
        kept = []
        for numbers in (inherit_numbers(shared), inherit_numbers(csr_array(shared))):
            is_old = numbers < len(shared)
            kept.append(shared[numbers[is_old], is_old])
            assert len(set(numbers)) == shape[1]
            assert kept[-1].all()
        assert kept[0].sum() == kept[1].sum()


def test_more_clusters_than_a_dense_table_could_hold():
    k = 100_000
    old, new = np.random.default_rng(0).permutation(k), np.arange(k)
    shared = csr_array((np.repeat([3, 2], k), (np.tile(old, 2), np.append(new, np.roll(new, 1)))))
    assert np.array_equal(inherit_numbers(shared), old)
