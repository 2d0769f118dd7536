import numpy as np
import pytest

from daskclust import CoupledKModes, GridKMeans
from daskclust.methods.parameters import k_bounds
from tests.support import blobs


@pytest.mark.parametrize(
    ("k_range", "n_rows", "expected"),
    [
        (None, 9, (2, 3)),
        (None, 10**6, (2, 64)),
        ((5, None), 10**6, (5, 64)),
        ((60, None), 10**6, (60, 120)),
        ((100, None), np.inf, (100, 164)),
        ((10, None), 50, (10, 20)),
        ((100, None), 240, (100, 120)),
        ((100, None), 50, (100, 100)),
        ((990, None), 10**6, (990, 1000)),
        ((100, 100), 10**6, (100, 100)),
    ],
)
def test_the_range_of_k(k_range, n_rows, expected):
    assert k_bounds(k_range, n_rows, limit=1000) == expected


def test_k_means_searches_above_a_low_end():
    assert GridKMeans(k_range=(66, None)).fit(blobs([20] * 72, gap=30)[0]).n_clusters_ == 72


def test_k_modes_searches_above_a_low_end():
    rows = np.arange(37).repeat(300)[:, None].repeat(4, axis=1)
    assert CoupledKModes(k_range=(34, None)).fit(rows).n_clusters_ == 37
