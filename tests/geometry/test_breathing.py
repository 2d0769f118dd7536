from itertools import product

import numpy as np
import pytest

from daskclust.geometry.breathing import lloyd, search
from daskclust.geometry.cells import pool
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
