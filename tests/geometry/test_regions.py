import numpy as np

from daskclust.geometry.regions import compact_groups


def test_compact_groups_hold_each_point_once_even_among_outliers():
    points = np.random.default_rng(0).standard_cauchy((2000, 3)) ** 5
    groups = compact_groups(points, 100, np.random.default_rng(0))
    assert sorted(np.concatenate(groups)) == list(range(2000))
    assert 25 <= min(map(len, groups)) <= max(map(len, groups)) <= 100
