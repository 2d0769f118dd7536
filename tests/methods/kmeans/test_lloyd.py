import logging

import numpy as np
import pytest

from daskclust.engine.sampling import sample_distinct
from daskclust.methods.kmeans.lloyd import LloydSolver
from tests.support import blocks_of


def plain_lloyd(rows, centres, steps):
    for _ in range(steps):
        labels = ((rows[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        centres = np.array([rows[labels == cluster].mean(axis=0) for cluster in range(len(centres))])
    return centres


def test_skipping_rows_far_from_borders_changes_nothing(caplog):
    caplog.set_level(logging.INFO, "daskclust")
    logging.getLogger("daskclust").propagate = True
    rows = np.random.default_rng(0).normal(size=(20_000, 3)).round(2)
    blocks = blocks_of(rows, parts=3).cache(rows.nbytes, "")
    result = LloydSolver(blocks, sample_distinct(blocks, 2000), max_iter=40, tol=0).run(rows[:6] + 1e-3 / 7)
    assert 0 < caplog.messages.count("Finding borders") < 30
    assert np.allclose(result.centres, plain_lloyd(rows, rows[:6] + 1e-3 / 7, result.n_passes - 1), atol=1e-8)
    assert result.inliers.weights.sum() == pytest.approx(20_000)


@pytest.mark.parametrize("max_iter", [1, 5])
def test_empty_centres_may_outnumber_the_rows_that_can_take_them(max_iter):
    rows = np.array([[0.0], [1], [2], [500]]).repeat([10, 10, 10, 1], axis=0)
    blocks, centres = blocks_of(rows), np.array([[0.0], [1e4], [2e4], [3e4], [4e4]])
    result = LloydSolver(blocks, sample_distinct(blocks, 9), max_iter, 0).run(centres, cutoff=100)
    assert (result.inliers.weights.sum(), result.outliers.weights.sum()) == (30, 1)
    assert max_iter == 1 or sorted(result.centres[result.inliers.keys].ravel()) == [0, 1, 2]


def test_a_centre_with_no_rows_moves_to_a_row():
    rows = np.array([[0.0], [1], [10], [11], [20]])
    blocks = blocks_of(rows)
    result = LloydSolver(blocks, sample_distinct(blocks, 9), 10, 0).run(np.array([[0.0], [12], [1e6]]))
    assert sorted(result.centres.ravel()) == [0.5, 10.5, 20]
