import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from daskclust.methods.density.extraction.borders import with_borders
from daskclust.methods.density.extraction.dbscan import core_clusters, squared_bound
from daskclust.methods.density.tiling.sorting import make_tiles
from daskclust.methods.density.tree.k_distances import k_dists_of
from tests.methods.density.tree.test_build import dataset
from tests.support import blocks_of, same_grouping

CASES = {"blobs": 0.3, "outliers": 1, "lattice": 1, "duplicates": 0.1, "line": 0.02, "eight": 2, "wide ties": 6**0.5}


def tiled(name, tile_size):
    rows = dataset(name)
    tiling = make_tiles(blocks_of(rows, parts=3), len(rows), tile_size)
    points, counts = np.vstack([tile.points() for tile in tiling.tiles]), np.hstack([t.counts for t in tiling.tiles])
    return tiling, np.sqrt(sum((column[:, None] - column) ** 2 for column in points.T)), counts


@pytest.mark.parametrize(
    ("tile_size", "min_samples", "min_size", "stretch"),
    [(1000, 5, 1, 1), (40, 1, 3, 1), (25, 5, 12, 1), (60, 30, 1, 9)],
)
@pytest.mark.parametrize("name", CASES)
def test_cores_and_borders_equal_brute_force(name, tile_size, min_samples, min_size, stretch):
    (tiling, distances, counts), eps = tiled(name, tile_size), CASES[name] * stretch
    is_core = (distances <= eps) @ counts >= min_samples
    _, groups = connected_components((distances <= eps) & np.outer(is_core, is_core))
    is_core &= np.bincount(groups, counts)[groups] >= min_size
    cores, n_clusters = core_clusters(tiling, eps, min_samples, min_size)
    labels = np.hstack(tiling.tasks.get(with_borders(tiling, cores, np.full(n_clusters, float(eps))), ""))

    assert np.array_equal(tiling.gather(cores) >= 0, is_core)
    assert n_clusters == len(set(groups[is_core]))
    to_cores, by_hash = np.where(is_core, distances, np.inf), np.argsort(tiling.hashes())
    nearest = by_hash[to_cores[:, by_hash].argmin(axis=1)]
    assert same_grouping(labels, np.where(to_cores.min(axis=1) <= eps, groups[nearest], -1))


@pytest.mark.parametrize("tile_size", [1000, 20])
@pytest.mark.parametrize("name", ["outliers", "duplicates", "wide ties"])
def test_the_k_dists_of_a_few_points_equal_brute_force(name, tile_size):
    tiling, distances, counts = tiled(name, tile_size)
    ids = np.random.default_rng(0).permutation(tiling.n_points)[:12]
    assert np.allclose(k_dists_of(tiling, ids, 4), np.sort(distances[ids].repeat(counts, axis=1))[:, 4])


@pytest.mark.parametrize("eps", [0.1, 0.3, 1, 2**0.5, 3**0.5, 1e-160, 1e-200, 1e150])
def test_the_bound_takes_just_the_squares_whose_roots_are_within_eps(eps):
    assert np.sqrt(squared_bound(eps)) <= eps < np.sqrt(np.nextafter(squared_bound(eps), np.inf))


@pytest.mark.parametrize("name", ["outliers", "lattice", "wide ties"])
def test_with_no_bound_every_point_joins_its_nearest_core_though_most_tiles_have_none(name):
    tiling, distances, _ = tiled(name, 20)
    cores, by_hash = np.full(tiling.n_points, -1, np.int32), np.argsort(tiling.hashes())
    cores[by_hash[:3]] = range(3)
    labels = tiling.gather(with_borders(tiling, tiling.share(cores), np.full(3, np.inf)))
    assert np.array_equal(labels, distances[:, by_hash[:3]].argmin(axis=1))
