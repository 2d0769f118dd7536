import numpy as np

from daskclust.geometry.cells import pool
from daskclust.geometry.ward import cut_merges, ward_merges
from tests.support import blobs, same_grouping


def test_neighbourhoods_join_points_about_as_well_as_all_pairs(monkeypatch):
    points, truth = blobs([50] * 8, width=24)
    points, truth = np.vstack([points, points[:100]]), np.append(truth, truth[:100])
    weights = 1.0 + np.arange(len(points)) % 3
    exact = ward_merges(points, weights)
    monkeypatch.setattr("daskclust.geometry.ward.MAX_EXACT", 64)
    monkeypatch.setattr("daskclust.geometry.ward.NEIGHBOURHOOD", 64)
    merges = ward_merges(points, weights)
    assert same_grouping(cut_merges(merges, 8), truth)
    for k in (1, 3, 40, 100, 500):
        ours, best = (pool(cut_merges(own, k), points, weights) for own in (merges, exact))
        assert ours.count == k
        assert ours.scatter.sum() <= 1.1 * best.scatter.sum()
