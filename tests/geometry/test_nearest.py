import numpy as np
import pytest

from daskclust.geometry.nearest import nearest, rough_squared_distances, squared_distances


def brute_force(rows, centres):
    return ((rows[:, None].astype(float) - centres) ** 2).sum(axis=2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("width", "k"), [(1, 1), (1, 5), (2, 300), (5, 100), (8, 32), (19, 9), (40, 1), (40, 9), (70, 1), (40, 70)]
)
def test_nearest_equals_brute_force_with_ties_and_duplicates(width, k, dtype):
    rng = np.random.default_rng(width * k)
    rows, centres = (rng.integers(-6, 7, (n, width)).astype(dtype) for n in (777, k))
    rows = rows[np.lexsort(rows.T)]  # In order, so that tiles skip centres.
    expected = brute_force(rows, centres)
    labels, first, second = nearest(rows, centres)
    assert np.array_equal(labels, expected.argmin(axis=1))
    assert np.array_equal(first, expected.min(axis=1))
    assert np.array_equal(second, np.sort(expected, axis=1)[:, 1] if k > 1 else np.full(777, np.inf))


@pytest.mark.parametrize("far", [1e4, 1e9, 1e40])
def test_a_far_group_does_not_blur_wide_rows(far):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(12, 96)) + np.repeat([0, far], 6)[:, None]
    rows = centres[rng.integers(12, size=500)] + rng.normal(size=(500, 96))
    assert np.array_equal(nearest(rows, centres).labels, brute_force(rows, centres).argmin(axis=1))


@pytest.mark.parametrize("pairs", [squared_distances, rough_squared_distances])
@pytest.mark.parametrize("width", [3, 50])
def test_all_pairs(pairs, width):
    points, others = np.random.default_rng(0).normal(size=(2, 30, width)) + 1e6
    assert np.allclose(pairs(points, others), brute_force(points, others))
