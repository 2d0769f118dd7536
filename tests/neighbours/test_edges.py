import numpy as np
import pytest

from daskclust.neighbours.edges import Edges


@pytest.mark.parametrize("n", [0, 1, 500])
def test_edges_sort_by_weight_then_distance_then_ends(n):
    rng = np.random.default_rng(0)
    source, target = rng.integers(4, size=(2, n), dtype=np.int32)
    weight = np.where(rng.random(n) < 0.5, rng.random(n), rng.choice([0, 0.5, np.inf], n))
    distance = rng.choice([0.0, 1.0], n)
    expected = sorted(range(n), key=lambda i: (weight[i], distance[i], sorted([source[i], target[i]])))
    assert Edges(source, target, weight, distance).argsort().tolist() == expected
