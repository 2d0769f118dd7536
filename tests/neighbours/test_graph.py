import numpy as np
import pytest

from daskclust.neighbours.communities import communities
from daskclust.neighbours.graph import neighbour_graph
from tests.support import blobs, same_grouping


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_and_links_are_those_of_brute_force(seed):
    points = np.random.default_rng(seed).integers(-2, 3, size=(300, 4)) * 1.0  # With ties and duplicates.
    graph = neighbour_graph(points, 7)
    distances = ((points[:, None] - points) ** 2).sum(axis=2) + np.diag(np.full(300, np.inf))
    assert np.array_equal(np.take_along_axis(distances, graph.neighbours, axis=1), np.sort(distances)[:, :7])
    around, expected = [{point, *own} for point, own in enumerate(graph.neighbours.tolist())], np.zeros((300, 300))
    for a, b in zip(np.arange(300).repeat(7), graph.neighbours.ravel(), strict=True):
        expected[a, b] = expected[b, a] = len(around[a] & around[b]) / len(around[a] | around[b])
    assert graph.links.toarray() == pytest.approx(expected)


@pytest.mark.parametrize("resolution", [0.5, 3])
def test_no_two_communities_would_gain_by_joining(resolution):
    links = neighbour_graph(np.random.default_rng(0).normal(size=(400, 3)), 8).links
    members = np.eye(400)[communities(links, resolution)].T
    between = members @ links.toarray() @ members.T
    gains = between - resolution * np.outer(between.sum(axis=1), between.sum(axis=1)) / between.sum()
    assert np.triu(gains, 1).max() <= 1e-9


def test_separate_groups_are_the_communities():
    rows, truth = blobs([60] * 8, 30)
    assert same_grouping(communities(neighbour_graph(rows, 15).links, 1), truth)
