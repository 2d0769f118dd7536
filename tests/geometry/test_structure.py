import numpy as np
import pytest

from daskclust import metrics
from daskclust.geometry.breathing import solve
from daskclust.geometry.cells import as_cells
from daskclust.geometry.segments import choose_segments, stability_of
from daskclust.geometry.structure import is_grouped, separation
from daskclust.geometry.validity import adjusted_rand_index
from tests.support import blobs, customers


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("k", [2, 5])
def test_skew_is_neither_separation_nor_grouping(k, seed):
    cells = as_cells(customers(seed=seed).to_numpy().copy())
    assert not separation(cells, solve(cells, k).labels).is_real
    assert not is_grouped(as_cells(np.log(cells.means)), k)


def test_clear_groups_show_among_hundreds_of_columns():
    rng = np.random.default_rng(0)
    truth = rng.integers(12, size=1200)
    assert separation(as_cells(rng.normal(size=(12, 600))[truth] * 0.5 + rng.normal(size=(1200, 600))), truth).is_clear


def test_overlapping_groups_beat_one_population():
    rng = np.random.default_rng(0)
    cells = as_cells(rng.normal(size=(2000, 20)) + 0.8 * rng.integers(2, size=(2000, 1)))
    assert is_grouped(cells, 2)
    assert len(choose_segments(cells, 2, 20).centres) == 2


def test_slices_of_a_round_blob_are_unstable():
    assert stability_of(as_cells(blobs([4000], 5)[0]), 3) < 0.5
    assert stability_of(as_cells(blobs([1000] * 3, 5)[0]), 3) == 1


def test_the_rand_index_of_a_table_is_that_of_its_labels():
    first, second = np.random.default_rng(0).integers(4, size=(2, 300))
    second[:100] = first[:100]
    shared = np.histogram2d(first, second, 4)[0]
    assert adjusted_rand_index(shared) == pytest.approx(metrics.adjusted_rand_score(first, second))


def test_two_modes_in_one_column_are_structure():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 6))
    rows[:450, 0] += 6
    assert is_grouped(as_cells(rows), 5) is True
