from itertools import combinations

import numpy as np
import pytest

from daskclust import GridKMeans
from daskclust.geometry.cells import pool
from daskclust.methods.kmeans.network import network_features
from tests.support import blobs, same_grouping


@pytest.mark.parametrize("similarity", ["inverse-distance", "cosine"])
def test_weighted_nodes_equal_the_plain_definitions_on_rows(similarity):
    rows, k = np.random.default_rng(0).integers(1, 6, (40, 2)).astype(float), 2
    distances = np.linalg.norm(rows[:, None] - rows, axis=2)
    radius = np.quantile(distances[np.triu_indices(40, 1)], 1 / (2 * k), method="inverted_cdf")
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    links = directions @ directions.T if similarity == "cosine" else 1 / np.maximum(distances, 0.1 * radius)
    degree = links.sum(axis=1) - links.diagonal()
    groups = [list(combinations(np.flatnonzero(row <= radius), 2)) for row in distances]
    cohesion = np.array([sum(links[pair] for pair in pairs) for pairs in groups])
    coefficient = cohesion / np.maximum(list(map(len, groups)), 1)

    node = np.unique(rows, axis=0, return_inverse=True)[1]
    features = network_features(pool(node, rows, np.ones(40)), k, similarity)
    assert np.allclose([feature[node] for feature in features], [degree, cohesion, coefficient])
    assert np.allclose(features.combined[node], degree / degree.max() / 2 + coefficient / coefficient.max() / 2)


@pytest.mark.parametrize("similarity", ["inverse-distance", "cosine"])
def test_network_seeds_find_the_blobs(similarity):
    rows, truth = blobs([400] * 7)
    assert same_grouping(GridKMeans(7, init="network", similarity=similarity).fit_predict(rows), truth)


def test_a_network_too_large_for_one_matrix_is_scored_in_parts(monkeypatch):
    monkeypatch.setattr("daskclust.methods.kmeans.network.LARGEST_NETWORK", 200)
    rows, truth = blobs([100] * 9)
    assert same_grouping(GridKMeans(9, init="network").fit_predict(rows), truth)
