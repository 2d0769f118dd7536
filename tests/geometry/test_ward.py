from itertools import combinations

import numpy as np
import pytest

from daskclust.engine.blocks import Block
from daskclust.geometry import ward
from daskclust.geometry.cells import pool
from daskclust.geometry.nearest import nearest
from daskclust.geometry.ward import cut_merges, merged_to, ward_merges
from tests.support import blobs, same_grouping


def brute_ward(rows, weights, count):
    points = list(zip(rows, weights, strict=True))

    def cost(pair):
        (a, weight_a), (b, weight_b) = points[pair[0]], points[pair[1]]
        return ((a - b) ** 2).sum() / (1 / weight_a + 1 / weight_b)

    while len(points) > count:
        i, j = min(combinations(range(len(points)), 2), key=cost)
        (b, weight_b), (a, weight_a) = points.pop(j), points.pop(i)
        points.append(((a * weight_a + b * weight_b) / (weight_a + weight_b), weight_a + weight_b))
    return sorted((weight, *mean) for mean, weight in points)


@pytest.mark.parametrize("count", [1, 7, 25])
def test_merges_match_brute_force_with_copies(count):
    rng = np.random.default_rng(count)
    rows, weights = rng.normal(size=(30, 3))[np.r_[:30, :10]], rng.uniform(1, 9, 40)
    found = merged_to(Block(rows, weights), count)
    assert np.allclose(
        sorted((weight, *mean) for mean, weight in zip(*found, strict=True)), brute_ward(rows, weights, count)
    )


@pytest.mark.parametrize("rows", [np.zeros((300, 2)), np.indices((15, 20)).reshape(2, -1).T * 1.0])
def test_ties_still_give_the_count_and_keep_the_weight(rows, monkeypatch):
    monkeypatch.setattr(ward, "GROUP", 64)
    found = merged_to(Block(rows, np.ones(300)), 20)
    assert (len(found.rows), found.weights.sum()) == (20, 300)
    assert np.allclose(found.weights @ found.rows, rows.sum(axis=0))


def test_blobs_are_recovered_across_the_borders_of_groups():
    rows, truth = blobs([5] * 600, width=6, gap=30)
    assert same_grouping(nearest(rows, merged_to(Block(rows, np.ones(3000)), 600).rows).labels, truth)


def test_neighbourhoods_join_points_about_as_well_as_all_pairs(monkeypatch):
    points, truth = blobs([50] * 8, width=24)
    points, truth = np.vstack([points, points[:100]]), np.append(truth, truth[:100])
    weights = 1.0 + np.arange(len(points)) % 3
    exact = ward_merges(points, weights)
    monkeypatch.setattr(ward, "GROUP", 64)
    merges = ward_merges(points, weights)
    assert same_grouping(cut_merges(merges, 8), truth)
    for k in (1, 3, 40, 100, 500):
        ours, best = (pool(cut_merges(own, k), points, weights) for own in (merges, exact))
        assert ours.count == k
        assert ours.scatter.sum() <= 1.1 * best.scatter.sum()
