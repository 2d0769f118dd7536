import numpy as np
import pytest

from daskclust.geometry.cells import as_cells, pool
from daskclust.geometry.seeding import density, enclosing_radius, farthest_first, select, widest_start


def random_cells(n=60, seed=0):
    rng = np.random.default_rng(seed)
    return pool(rng.integers(n, size=8 * n), rng.integers(30, size=(8 * n, 2)).astype(float), np.ones(8 * n))


def test_density_follows_its_definition():
    cells, k = random_cells(), 3
    wanted = cells.weights.sum() / (8 * k)
    lengths = np.sqrt(
        ((cells.means[:, None] - cells.means) ** 2).sum(axis=2) + cells.variance + cells.variance[:, None]
    )
    expected = [wanted / min(x for x in row if cells.weights[row <= x].sum() >= wanted) for row in lengths]
    assert np.allclose(density(cells, k), expected)


def test_selection_equals_brute_force():
    cells = random_cells(200)
    scores, seeds = density(cells, 6), [5]
    squared = ((cells.means[:, None] - cells.means) ** 2).sum(axis=2)
    while len(seeds) < 6:
        distance = squared[seeds].min(axis=0)
        top = np.argsort(-scores * cells.weights * distance)[:32]
        seeds.append(min(top, key=lambda cell: cells.weights @ np.minimum(distance, squared[cell])))
    assert np.array_equal(select(cells, scores, 5, 6), cells.means[seeds])


def test_of_equally_dense_starts_the_widest_set_wins():
    points = np.array([[4.0], [0], [10], [-50]])
    seeds = widest_start(np.array([2, 2, 1]), lambda first: farthest_first(points[:3], points[[first]], 2))
    assert seeds.ravel().tolist() == [0, 10]


@pytest.mark.parametrize("weight", [0.1, 3, 40, 1e9])
@pytest.mark.parametrize("n", [1, 2, 150])
def test_the_enclosing_radius_equals_brute_force_with_ties_and_duplicates(n, weight):
    rng = np.random.default_rng(n)
    cells = as_cells(rng.integers(5, size=(n, 2)) * 1.0, rng.integers(1, 4, size=n) * 1.0)
    lengths, mass = np.linalg.norm(cells.means[:, None] - cells.means, axis=2), min(weight, cells.weights.sum())
    expected = [min(x for x in row if cells.weights[row <= x].sum() >= mass) for row in lengths]
    assert enclosing_radius(cells, weight)[0].tolist() == expected


def test_the_enclosing_radius_of_wide_single_precision_rows_is_that_of_doubles():
    rows = np.random.default_rng(0).normal(size=(11, 24)).astype(np.float32)
    assert np.allclose(enclosing_radius(as_cells(rows), 3)[0], enclosing_radius(as_cells(rows.astype(float)), 3)[0])
