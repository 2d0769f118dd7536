import numpy as np
import pytest
from dask.sizeof import sizeof
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from daskclust.engine.blocks import position_hashes
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents
from daskclust.neighbours.links import NO_SET, LinkedSets
from daskclust.neighbours.search import build_search
from tests.support import same_grouping


def points_of(kind, width):
    rng = np.random.default_rng(width)
    return rng.normal(size=(2500, width)) if kind == "smooth" else rng.integers(9, size=(2500, width)) * 1.0


@pytest.fixture(params=[16, 0], ids=["k-d tree", "brute force"])
def search(request, monkeypatch, kind, width):
    monkeypatch.setattr("daskclust.neighbours.search.MAX_TREE_WIDTH", request.param)
    return build_search(points_of(kind, width))[0]


@pytest.mark.parametrize("kind", ["smooth", "ties and duplicates"])
@pytest.mark.parametrize("width", [1, 2, 5])
class TestSearch:
    def test_dask_sees_the_size_of_the_points(self, search):
        assert sizeof(search) > search.points.nbytes

    def test_neighbours_equal_every_pair_whatever_was_asked_before(self, search):
        queries, bounds = np.vstack([search.points[:500], search.points[::5] + 0.5]), np.tile([np.inf, 0.25], 500)
        distances, indexes = search.find_neighbours(queries, bounds, 4)
        pairs = cdist(queries, search.points, "sqeuclidean")
        assert np.allclose(distances, np.minimum(np.sort(pairs)[:, :4], bounds[:, None]))
        assert np.allclose(distances, np.where(indexes < 0, bounds[:, None], np.take_along_axis(pairs, indexes, 1)))
        order = np.random.default_rng(0).permutation(1000)
        assert np.array_equal(search.find_neighbours(queries[order], bounds[order], 4).indexes, indexes[order])

    def test_each_component_gets_the_first_of_all_its_edges(self, search):
        rng, ids, points = np.random.default_rng(0), np.arange(2500), search.points
        component, core, scale = ids // 100, rng.choice([0, 1, np.inf], 2500), rng.choice([0.5, 1], 2500)
        hashes, best = position_hashes(0, 2500), Edges.unfilled(np.full(25, np.inf))
        components = PointComponents(component, core, scale, hashes)
        search.improve_edges(best, EdgeQueries(points, ids + 7, components, component), components)
        distances, sums = cdist(points, points, "sqeuclidean"), np.add.outer(hashes, hashes)
        weights = np.maximum(np.maximum.outer(core, core), distances * np.maximum.outer(scale, scale))
        for own in range(25):
            leaving = np.where(np.outer(component == own, component != own), weights, np.inf)
            i, j = min(np.argwhere(leaving == leaving.min()), key=lambda pair: (distances[*pair], sums[*pair]))
            assert [field[own] for field in best] == [
                i + 7,
                j,
                *map(pytest.approx, (weights[i, j], distances[i, j])),
                sums[i, j],
            ]

    @pytest.mark.parametrize("n", [0, 1, 700])
    def test_the_nearest_is_the_first_of_the_equally_near(self, search, n):
        queries, _ = build_search(search.points[:n] + np.tile([0, 0.5, 1e3, 0.25], 175)[:n, None])
        distances, indexes = search.nearest_to(queries)
        pairs = cdist(queries.points, search.points, "sqeuclidean")
        assert np.allclose(distances, pairs.min(axis=1))
        assert np.array_equal(indexes, pairs.argmin(axis=1))

    @pytest.mark.parametrize("k", [1, 6, 100, 2501])
    def test_bounds_hold_as_many_points_as_they_promise(self, search, k):
        bounds = search.neighbour_bounds(k)
        inside = (cdist(search.points, search.points, "sqeuclidean") <= bounds[:, None]).sum(axis=1)
        assert ((inside >= k) | (bounds == np.inf)).all()

    @pytest.mark.parametrize("bound", [0, 0.01, 1, 1e3])
    def test_counts_are_exact_until_they_are_enough(self, search, bound):
        counts, queries = np.arange(2500) % 3 + 1, np.vstack([search.points[::5], search.points[::9] + 1])
        expected = (cdist(queries, search.points, "sqeuclidean") <= bound) @ counts
        for enough in (7, 10**6):
            found = search.count_within(queries, float(bound), counts, enough)
            assert np.array_equal(np.minimum(found, enough), np.minimum(expected, enough))

    @pytest.mark.parametrize("bound", [0, 1e-4, 0.01, 1, 1e3])
    @pytest.mark.parametrize("is_same", [True, False])
    def test_links_join_what_every_pair_would(self, search, bound, is_same):
        rng, other = np.random.default_rng(0), search if is_same else build_search(search.points[::7] + 1)[0]
        own_sets = np.where(rng.random(2500) < 0.3, NO_SET, np.arange(2500)).astype(np.int32)
        other_sets = own_sets if is_same else (2500 + np.arange(358) // 2).astype(np.int32)
        search.link_within(
            other, float(bound), sets := LinkedSets(own_sets, other_sets, np.arange(3000, dtype=np.int32))
        )
        is_near = cdist(search.points, other.points, "sqeuclidean") <= bound
        i, j = np.nonzero(is_near & np.outer(own_sets != NO_SET, other_sets != NO_SET))
        links = coo_array((np.ones(len(i)), (own_sets[i], other_sets[j])), (3000, 3000))
        assert same_grouping(sets.roots(), connected_components(links, directed=False)[1])
