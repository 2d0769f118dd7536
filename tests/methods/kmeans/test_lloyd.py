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


@pytest.fixture
def small_rehearsal(monkeypatch):
    monkeypatch.setattr("daskclust.methods.kmeans.lloyd.ROWS_PER_CENTRE", 2000)


def solve(rows, weights=None, parts=1, **settings):
    blocks = blocks_of(rows, weights, parts).cache(rows.nbytes, "")
    solver = LloydSolver(blocks, sample_distinct(blocks, 1000), 300, 1e-5, accelerated=True, **settings)
    return solver.run(np.array([[0.0, 0], [0.1, 0], [0, 0.1]]))


def test_a_rehearsal_on_a_sample_saves_passes_and_ends_as_well(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(60_000, 2)) * [1.5, 1]
    rows[::40, 0] = np.nan
    plain = solve(rows)
    monkeypatch.setattr("daskclust.methods.kmeans.lloyd.ROWS_PER_CENTRE", 4000)
    rehearsed = solve(rows)
    assert rehearsed.n_passes < plain.n_passes
    assert rehearsed.cost == pytest.approx(plain.cost, rel=1e-3)
    assert rehearsed.sizes.sum() == len(rows)


def test_a_rehearsal_ignores_order_and_partitions_and_takes_weights_as_copies(small_rehearsal):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(15_000, 2)), rng.integers(1, 5, size=15_000)
    copied = solve(rng.permutation(rows.repeat(weights, axis=0)), parts=7)
    assert np.array_equal(copied.centres, solve(rows, weights).centres)


@pytest.mark.parametrize("floors", [None, np.full(3, 100.0)])
def test_a_rehearsal_that_misleads_is_set_aside(small_rehearsal, monkeypatch, floors):
    rows = np.random.default_rng(0).normal(size=(30_000, 2))
    monkeypatch.setattr(LloydSolver, "_rehearse", lambda self, centres, cutoff: centres + 50)
    misled = solve(rows, floors=floors)
    monkeypatch.setattr(LloydSolver, "_suits_rehearsal", lambda self, first, moved: False)
    assert misled.cost == pytest.approx(solve(rows, floors=floors).cost, rel=2e-3)


def test_a_centre_with_no_rows_moves_to_a_row():
    rows = np.array([[0.0], [1], [10], [11], [20]])
    blocks = blocks_of(rows)
    result = LloydSolver(blocks, sample_distinct(blocks, 9), 10, 0).run(np.array([[0.0], [12], [1e6]]))
    assert sorted(result.centres.ravel()) == [0.5, 10.5, 20]
