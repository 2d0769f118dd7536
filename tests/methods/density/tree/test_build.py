import numpy as np
import pytest

from daskclust.engine.blocks import row_hashes
from daskclust.methods.density.tiling.sorting import make_tiles
from daskclust.methods.density.tree.build import build_tree
from daskclust.methods.density.tree.copies import MAX_WIDENING, PEAK_OVER_NEIGHBOURS, count_witnesses
from daskclust.methods.density.tree.gather import gather_tree
from daskclust.methods.density.tree.union_find import connected_components
from tests.support import blobs, blocks_of


def dataset(name, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "blobs": lambda: blobs((150, 100, 50), seed=seed, gap=50)[0],
        "outliers": lambda: rng.standard_cauchy((300, 3)),
        "lattice": lambda: np.indices((17, 17)).reshape(2, -1).T * 1.0,
        "duplicates": lambda: rng.normal(size=(400, 2)).round(0 if seed else 1) + 0.0,
        "line": lambda: rng.exponential(size=(200, 1)).round(2),
        "eight": lambda: rng.normal(size=(250, 8)),
        "wide": lambda: blobs((100, 80, 40), width=40, seed=seed, gap=1e4)[0],
        "wide and minute": lambda: blobs((100, 80, 40), width=32, seed=seed)[0] * 1e-25,
        "wide ties": lambda: rng.integers(2, size=(200, 20)).repeat(rng.integers(1, 4, 200), axis=0) * 1.0,
        "tiny": lambda: rng.normal(size=(4, 2)),
    }[name]()


def prim(weights):
    reach, unvisited, found = weights[0].copy(), np.arange(len(weights)) > 0, []
    while unvisited.any():
        nearest = np.flatnonzero(unvisited)[reach[unvisited].argmin()]
        found.append(reach[nearest])
        unvisited[nearest], reach = False, np.minimum(reach, weights[nearest])
    return np.sort(found)


def build(rows, tile_size, k, dimension=None):
    tiling = make_tiles(blocks_of(rows, parts=3), len(rows), tile_size)
    points = np.vstack([tile.points() for tile in tiling.tiles])
    return points, gather_tree(build_tree(tiling, k, dimension)), np.linalg.norm(points[:, None] - points, axis=2)


@pytest.mark.parametrize(("tile_size", "seed", "k"), [(1000, 0, 5), (90, 1, 1), (25, 0, 5), (8, 1, 12)])
@pytest.mark.parametrize(
    "name",
    ["blobs", "outliers", "lattice", "duplicates", "line", "eight", "wide", "wide and minute", "wide ties", "tiny"],
)
def test_k_dists_and_weights_equal_brute_force_for_any_tiling(name, tile_size, seed, k):
    rows = dataset(name, seed)
    points, tree, distances = build(rows, 2 if name == "tiny" and tile_size < 30 else tile_size, k)
    core = np.sort(np.linalg.norm(points[:, None] - rows, axis=2), axis=1)[:, min(k, len(rows) - 1)]
    weights = np.maximum(distances, np.maximum(core, core[:, None]))
    assert tree.counts.sum() == len(rows)
    assert np.allclose(tree.core, core, rtol=1e-12, atol=0)
    assert np.allclose(tree.edges.weight, prim(weights), rtol=1e-12, atol=0)
    assert np.allclose(tree.edges.weight, weights[tree.edges.source, tree.edges.target], rtol=1e-12, atol=0)
    assert not connected_components(len(points), tree.edges.source, tree.edges.target)[0].any()


@pytest.mark.parametrize("width", [2, 30])
@pytest.mark.parametrize("tile_size", [5000, 100])
def test_the_tree_with_copies_spread_out_equals_brute_force(tile_size, width):
    rng = np.random.default_rng(0)
    rows = blobs((100, 60), width)[0].repeat(rng.zipf(1.7, 160).clip(max=90), axis=0)
    points, tree, distances = build(rows, tile_size, 5, dimension=2)
    others = np.sort(distances, axis=1)
    k_dists = np.sort(distances.repeat(tree.copies, axis=1), axis=1)[:, 5]
    radius = np.minimum(others[:, 5], MAX_WIDENING * np.maximum(k_dists, others[:, 1]))
    balls = distances < radius[:, None]
    medians = np.array([np.median(tree.copies[ball]) for ball in balls])
    witnesses = np.lexsort((row_hashes(points), -tree.copies.astype(int)))[: count_witnesses(160)]
    counts = np.minimum(tree.copies, int(PEAK_OVER_NEIGHBOURS * np.median(medians[witnesses])))
    shrink = np.array([counts[ball].mean() for ball in balls]) ** -0.5
    core = radius * shrink
    weights = np.maximum(distances * np.maximum(shrink, shrink[:, None]), np.maximum(core, core[:, None]))
    assert np.array_equal(tree.counts, counts)
    assert counts.max() < tree.copies.max()
    assert np.allclose(tree.core, core)
    assert np.allclose(tree.edges.weight, prim(weights))


@pytest.mark.parametrize("dimension", [None, 2])
@pytest.mark.parametrize("name", ["outliers", "lattice", "duplicates", "wide ties"])
def test_the_edges_themselves_do_not_depend_on_the_tiling(name, dimension):
    def edges(tile_size):
        points, tree, _ = build(dataset(name), tile_size, 5, dimension)
        return sorted(map(sorted, points[np.column_stack([tree.edges.source, tree.edges.target])].tolist()))

    assert edges(1000) == edges(20) == edges(77)
