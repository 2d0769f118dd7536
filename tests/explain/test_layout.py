import numpy as np
from scipy.spatial.distance import cdist, pdist

from daskclust.explain.picture import flattened


def families(n_families=6, n_members=6, width=40):
    rng = np.random.default_rng(0)
    centres = 3 * rng.normal(size=(n_families, width)).repeat(n_members, axis=0)
    centres += rng.normal(size=centres.shape)
    labels = np.arange(len(centres)).repeat(10)
    return centres[labels] + rng.normal(size=(len(labels), width)) / 3, labels


def test_each_cluster_has_its_own_cell_beside_its_family():
    points, labels = families()
    labels[::50] = -1
    picture = flattened(points, labels, np.full(36, 10))
    cells = np.array(list(picture.cells.values()))
    assert pdist(cells).min() > 0.99
    assert np.array_equal(cdist(picture.points, cells).argmin(axis=1), np.arange(36).repeat(10))
    is_kin, apart = pdist(np.arange(36)[:, None] // 6) == 0, pdist(cells)
    assert apart[is_kin].mean() < apart[~is_kin].mean() / 2
    assert np.array_equal(flattened(points, labels, np.full(36, 10)).points, picture.points)


def test_few_clusters_and_those_on_a_plane_are_projected():
    for points, labels in (families(3, 4), families(width=2), (np.ones((20, 5)), np.arange(20))):
        assert flattened(points, labels, np.full(36, 10)).kind == "projection"


def test_single_rows_that_are_all_equally_far_apart_are_laid_out():
    picture = flattened(np.eye(20), np.arange(20), np.ones(20))
    assert pdist(picture.points).min() > 0.99
