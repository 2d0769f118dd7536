from collections import Counter

import dask.array as da
import numpy as np
import pytest

from daskclust import GridKMeans, InputError
from daskclust.engine.blocks import Block
from daskclust.methods.kmeans.product import cell_densities, merged_edges, occupied_cells
from tests.support import blobs, same_grouping


def test_similar_intervals_merge():
    assert merged_edges(np.array([0, 1, 2, 2, 3.1, 8, 13])).tolist() == [0, 3.1, 13]


def test_cells_and_densities_equal_a_dense_count():
    rows = np.random.default_rng(0).integers(10, size=(400, 2)).astype(float)
    edges = [np.array([0, 2, 3, 9.0]), np.array([0, 5, 9.0])]
    counts = Counter((int(x > 2) + int(x > 3), int(y > 5)) for x, y in rows)
    expected = np.sort([n / np.diff(edges[0])[i] / np.diff(edges[1])[j] for (i, j), n in counts.items()])
    densities = cell_densities(occupied_cells(Block(rows, np.ones(400)), edges), edges)
    assert np.allclose(np.sort(densities), expected / expected.max())


def test_the_published_method_finds_blobs_on_any_partitions():
    rows, truth = blobs([300] * 4)
    model = GridKMeans(4, grid="product", search=False)
    labels = model.fit_predict(rows)
    assert same_grouping(labels, truth)
    assert np.array_equal(model.fit_predict(da.from_array(rows, chunks=(170, 2))), labels)


def test_even_data_whose_intervals_all_merge_still_gets_k_clusters():
    assert GridKMeans(9, grid="product", search=False).fit(np.arange(1600.0)[:, None]).n_clusters_ == 9


def test_too_many_cells_are_refused(monkeypatch):
    monkeypatch.setattr("daskclust.methods.kmeans.product.MAX_VALUES", 1000)
    with pytest.raises(InputError, match="Use the nested grid"):
        GridKMeans(3, grid="product").fit(np.random.default_rng(0).normal(size=(500, 10)))
