import numpy as np
import pytest

from daskclust.geometry.cells import merge, neighbourhoods, pool


@pytest.mark.parametrize("key_step", [1, 10**15])
def test_merged_parts_equal_the_plain_statistics(key_step):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(500, 3)) + 1e6, rng.uniform(0.1, 3, 500)
    keys = rng.choice([0, 2, 9], 500) * key_step
    cells = merge([pool(keys[part], rows[part], weights[part]) for part in np.split(np.arange(500), [0, 7, 300])])
    assert cells.keys.tolist() == [0, 2 * key_step, 9 * key_step]
    for key, weight, mean, scatter in zip(*cells, strict=True):
        members = keys == key
        assert weight == pytest.approx(weights[members].sum())
        assert np.allclose(mean, np.average(rows[members], axis=0, weights=weights[members]), rtol=1e-14)
        assert np.allclose(scatter, weights[members] @ (rows[members] - mean) ** 2)


def test_equal_rows_keep_their_exact_value():
    cells = pool(np.zeros(7, int), np.full((7, 1), 0.1), np.ones(7)).rounded_reproducibly()
    assert (cells.means.item(), cells.scatter.item()) == (0.1, 0)


def test_neighbourhoods_cover_each_point_once():
    groups = neighbourhoods(np.random.default_rng(0).integers(3, size=(1000, 2)).astype(float), 64)
    assert max(map(len, groups)) <= 64
    assert sorted(np.concatenate(groups)) == list(range(1000))
