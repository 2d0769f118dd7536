import dask.array as da
import numpy as np
import pytest

from daskclust import InputError, quantiles

SHARES = [0, 0.001, 0.1, 0.25, 1 / 3, 0.5, 0.7, 0.999, 1]


@pytest.mark.parametrize("seed", range(4))
def test_quantiles_equal_numpys_order_statistics(seed):
    rng = np.random.default_rng(seed)
    n = [1, 10, 1000, 20_001][seed]
    spiky = rng.choice([-np.inf, -1e300, -0.0, 0.0, 5e-324, 1, np.nextafter(1, 2), np.inf], n)
    gappy = np.where(np.arange(n) % 3 == 1, np.nan, rng.lognormal(0, 9, n))
    rows = np.column_stack([rng.normal(size=n), rng.integers(4, size=n), np.full(n, 7.0), spiky, gappy])
    expected = np.nanquantile(rows, SHARES, axis=0, method="inverted_cdf")
    assert np.array_equal(quantiles(rows, SHARES), expected)
    assert np.array_equal(quantiles(da.from_array(rows, chunks=(max(n // 7, 1), 2)), SHARES), expected)


def test_a_weight_counts_as_copies():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(500, 2)), rng.integers(0, 5, 500)
    expected = np.quantile(rows.repeat(weights, axis=0), SHARES, axis=0, method="inverted_cdf")
    assert np.array_equal(quantiles(rows, SHARES, sample_weight=weights), expected)


def test_parquet_on_workers(data, client):
    import pandas as pd

    expected = np.quantile(pd.read_parquet(data)["b"], 0.5, method="inverted_cdf")
    assert quantiles(data, 0.5, columns=["b"]).tolist() == [expected]


def test_a_share_out_of_range_is_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        quantiles(np.ones((3, 1)), 50)
