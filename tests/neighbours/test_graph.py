import numpy as np
import pytest

from daskclust.neighbours.communities import communities, join_linked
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


def test_smoothing_is_a_power_of_the_averaging_matrix():
    points = np.random.default_rng(0).normal(size=(60, 3))
    graph = neighbour_graph(points, 5)
    step = graph.links.toarray() + np.diag(graph.links.toarray().max(axis=1))
    step /= step.sum(axis=1, keepdims=True)
    assert graph.smoothed(points, 3) == pytest.approx(np.linalg.matrix_power(step, 3) @ points)


@pytest.mark.parametrize("min_linkage", [0.03, 0.1])
def test_linked_groups_join_as_by_brute_force(min_linkage):
    links = neighbour_graph(np.random.default_rng(0).normal(size=(400, 3)), 8).links
    expected = labels = communities(links, 6)
    while True:
        members = np.eye(expected.max() + 1)[expected].T
        between = members @ links.toarray() @ members.T
        linkage = np.triu(between / np.sqrt(np.outer(between.sum(axis=1), between.sum(axis=1))), 1)
        if linkage.max() < min_linkage:
            break
        kept, absorbed = np.unravel_index(linkage.argmax(), linkage.shape)
        expected = np.unique_inverse(np.where(expected == absorbed, kept, expected)).inverse_indices
    assert 0 < expected.max() < labels.max()
    assert same_grouping(join_linked(links, labels, min_linkage)[labels], expected)
