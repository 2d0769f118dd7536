import numpy as np
import pytest

from daskclust.neighbours.edges import Edges


@pytest.mark.parametrize("n", [0, 1, 500])
@pytest.mark.parametrize("is_in_runs", [False, True])
def test_edges_sort_by_weight_then_distance_then_hash(n, is_in_runs):
    rng = np.random.default_rng(0)
    source, target = rng.integers(4, size=(2, n), dtype=np.int32)
    weight = np.where(rng.random(n) < 0.5, rng.random(n), rng.choice([0, 0.5, np.inf], n))
    distance, hashes = rng.choice([0.0, 1.0], n), rng.integers(2**64, size=n, dtype=np.uint64)
    expected = sorted(range(n), key=lambda i: (weight[i], distance[i], hashes[i]))
    assert Edges(source, target, weight, distance, hashes).argsort(is_in_runs).tolist() == expected
