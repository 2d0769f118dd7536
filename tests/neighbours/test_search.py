import numpy as np
import pytest
from dask.sizeof import sizeof
from scipy.spatial.distance import cdist

from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents
from daskclust.neighbours.search import build_search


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
        components, best = PointComponents(component, core, scale), Edges.unfilled(np.full(25, np.inf))
        search.improve_edges(best, EdgeQueries(points, ids + 7, components, component), components, first_id=7)
        distances = cdist(points, points, "sqeuclidean")
        weights = np.maximum(np.maximum.outer(core, core), distances * np.maximum.outer(scale, scale))
        for own in range(25):
            leaving = np.where(np.outer(component == own, component != own), weights, np.inf)
            i, j = min(np.argwhere(leaving == leaving.min()), key=lambda pair: (distances[*pair], sorted(pair)))
            assert (best.source[own], best.target[own], best.weight[own]) == (
                i + 7,
                j + 7,
                pytest.approx(weights[i, j]),
            )
