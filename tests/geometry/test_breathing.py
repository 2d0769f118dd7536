from itertools import product

import numpy as np
import pytest

from daskclust.geometry.breathing import HALF_NORMAL_MEAN, POWER_STEPS, assign, grow, lloyd, search
from daskclust.geometry.cells import as_cells, pool
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.initializer import Initializer
from tests.support import blobs


def single_cells(rows):
    return pool(np.arange(len(rows)), rows, np.ones(len(rows)))


@pytest.mark.parametrize("seed", range(5))
def test_small_problems_are_solved_exactly(seed):
    cells = single_cells(np.unique(np.random.default_rng(seed).integers(7, size=(8, 2)), axis=0).astype(float))
    best = min(cells.regroup(np.array(labels)).scatter.sum() for labels in product(range(3), repeat=cells.count))
    assert lloyd(cells, Initializer().centres(cells, 3)).cost == pytest.approx(best)


def test_the_search_escapes_a_start_inside_one_blob():
    rows, truth = blobs([40] * 12)
    cells, start = single_cells(rows), rows[truth == 0][:12]
    assert search(cells, start).cost == pytest.approx(cells.regroup(truth).scatter.sum())


def test_compression_merges_the_cheapest_pair_and_conserves_the_totals():
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    cells = single_cells(rows)
    closest = min(((rows[i] - rows[:i]) ** 2).sum(axis=1).min() for i in range(1, 500))
    assert compress(single_cells(rows[:500]), 499).scatter.sum() == pytest.approx(closest / 2)
    small = compress(cells, 50)
    assert small.count == 50
    assert all(map(np.allclose, small.whole(), cells.whole()))


def plain_growth(offsets, weights):
    """The old centre and the new one, measured from the old."""
    jump = axis = offsets[(weights * (offsets**2).sum(axis=1)).argmax()]
    covariance = offsets.T * weights @ offsets / weights.sum()
    for _ in range(POWER_STEPS):
        axis = covariance @ axis / np.linalg.norm(covariance @ axis)
    half = HALF_NORMAL_MEAN * np.sqrt(axis @ covariance @ axis) * axis
    pairs = np.array([[-half, half], [0 * jump, jump]])
    return min(pairs, key=lambda pair: weights @ ((offsets[:, None] - pair) ** 2).sum(axis=2).min(axis=1))


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
@pytest.mark.parametrize("far", [1, 100])
@pytest.mark.parametrize("width", [1, 3, 40])
def test_growth_follows_the_plain_rule(width, far, unit):
    rng = np.random.default_rng(width)
    rows, weights = rng.integers(-3, 4, size=(60, width)) * 1.0, rng.random(60)
    rows[0] = far
    cells = as_cells(rows * unit, weights)
    grown = grow(cells, assign(cells, np.zeros((1, width))), 1)
    assert grown / unit == pytest.approx(plain_growth(rows, weights))


@pytest.mark.parametrize("max_iter", [0, 1, 3])
def test_lloyd_follows_the_plain_rule_and_refills_an_empty_centre(max_iter):
    rng = np.random.default_rng(0)
    rows, weights = rng.integers(9, size=(80, 2)) * 1.0, rng.random(80)
    centres = start = np.array([[0.0, 0], [1, 0], [0, 1], [99, 99]])
    for _ in range(max_iter):
        dist_sq = ((rows[:, None] - centres) ** 2).sum(axis=2)
        members, costliest = np.eye(4, dtype=bool)[dist_sq.argmin(axis=1)].T, (weights * dist_sq.min(axis=1)).argmax()
        centres = [np.average(rows[own], 0, weights[own]) if own.any() else rows[costliest] for own in members]
    assert np.allclose(lloyd(as_cells(rows, weights), start, max_iter).centres, centres)


@pytest.mark.parametrize("gap", [3, 6, 12])
def test_stopping_at_clusters_beyond_doubt_loses_nothing(gap, monkeypatch):
    problems = [(single_cells(blobs([10, 30, 60, 5], 3, seed, gap)[0]), k) for seed in range(8) for k in (3, 4, 5)]
    costs = [search(cells, cells.means[:k]).cost for cells, k in problems]
    monkeypatch.setattr("daskclust.geometry.breathing._is_beyond_doubt", lambda solution: False)
    assert costs == pytest.approx([search(cells, cells.means[:k]).cost for cells, k in problems])
