import pytest

from daskclust.neighbours.kdtree import build_kdtree
from tests.neighbours.test_search import points_of


@pytest.mark.parametrize("kind", ["smooth", "ties and duplicates"])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_children_lie_on_two_sides_of_a_plane(kind, width):
    boxes = build_kdtree(points_of(kind, width), leaf_size=4)[0].boxes
    assert (boxes[1::2, 1] <= boxes[2::2, 0]).any(axis=1).all()
