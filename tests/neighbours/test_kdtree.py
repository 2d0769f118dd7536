import numpy as np
import pytest

from daskclust.neighbours.kdtree import build_tree
from daskclust.neighbours.kdtree_search import find_neighbours


def points_of(kind, width):
    rng = np.random.default_rng(width)
    return rng.normal(size=(2000, width)) if kind == "smooth" else rng.integers(9, size=(2000, width)) * 1.0


@pytest.mark.parametrize("kind", ["smooth", "ties and duplicates"])
@pytest.mark.parametrize("width", [1, 2, 5])
class TestTree:
    def test_children_lie_on_two_sides_of_a_plane(self, kind, width):
        boxes = build_tree(points_of(kind, width), leaf_size=4)[0].boxes
        assert (boxes[1::2, 1] <= boxes[2::2, 0]).any(axis=1).all()

    def test_neighbours_equal_brute_force_whatever_was_asked_before(self, kind, width):
        tree, _ = build_tree(points_of(kind, width), leaf_size=4)
        queries = np.vstack([tree.columns.T[:600], tree.columns.T[::5] + 0.5])
        distances, indexes = find_neighbours(tree, queries, np.full(1000, np.inf), 4)
        assert np.allclose(distances, np.sort(((queries[:, None] - tree.columns.T) ** 2).sum(axis=2))[:, :4])
        order = np.random.default_rng(0).permutation(1000)
        assert np.array_equal(find_neighbours(tree, queries[order], np.full(1000, np.inf), 4)[1], indexes[order])
