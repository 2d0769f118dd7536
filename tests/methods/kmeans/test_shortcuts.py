import logging

import numpy as np
import pytest

from daskclust import GridKMeans
from daskclust.engine.sampling import sample_distinct
from daskclust.methods.kmeans.lloyd import LloydSolver
from daskclust.methods.kmeans.shortcuts import ShortcutSolver
from tests.support import blobs, blocks_of

START = np.array([[-1.0, 0], [0.1, 0], [0, 1]])


@pytest.fixture(autouse=True)
def small_rehearsal(monkeypatch, caplog):
    monkeypatch.setattr("daskclust.methods.kmeans.shortcuts.ROWS_PER_CENTRE", 3000)
    caplog.set_level(logging.INFO, "daskclust")
    logging.getLogger("daskclust").propagate = True


def solvers(rows, **settings):
    """With shortcuts, and without."""
    blocks = blocks_of(rows, parts=3).cache(rows.nbytes + 8 * len(rows), "")
    common = blocks, sample_distinct(blocks, 1000), 300, 1e-6, False, True
    n_distinct = len(sample_distinct(blocks, len(rows)).rows)
    return ShortcutSolver(*common, n_distinct=n_distinct, **settings), LloydSolver(*common, **settings)


def overlapping(n):
    rows = np.random.default_rng(0).normal(size=(n, 2)) * [1.5, 1]
    rows[::40, 0] = np.nan
    return rows


def test_a_rehearsal_on_a_sample_saves_passes_and_ends_as_well():
    rehearsed, plain = (solver.finish(START, np.inf, 0) for solver in solvers(overlapping(40_000)))
    assert rehearsed.n_passes < plain.n_passes
    assert rehearsed.cost == pytest.approx(plain.cost, rel=1e-3)
    assert rehearsed.sizes.sum() == 40_000


@pytest.mark.parametrize(("cutoff", "fraction"), [(np.inf, 0), (6, 0), (np.inf, 0.02)])
def test_passes_on_the_distinct_rows_give_what_those_on_all_copies_do(cutoff, fraction, caplog):
    rows = overlapping(2000)[np.random.default_rng(0).integers(2000, size=20_000)]
    quick, plain = (solver.finish(START, cutoff, fraction) for solver in solvers(rows))
    assert "Sampling more rows" in caplog.messages
    assert np.array_equal(quick.centres, plain.centres) and np.array_equal(quick.sizes, plain.sizes)


def test_clusters_that_stand_apart_need_no_sample(caplog):
    GridKMeans(3).fit(blobs([15_000] * 3)[0])
    assert "Sampling more rows" not in caplog.messages


def test_the_result_ignores_order_and_the_unit_of_weights_and_takes_them_as_copies(caplog):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(45_000, 2)), rng.integers(1, 4, size=45_000)
    expected = GridKMeans(3).fit(rng.permutation(rows.repeat(weights, axis=0))).cluster_centers_
    assert "Refining centres on a sample, pass 1" in caplog.messages
    for unit in (1, 1024):
        assert np.allclose(GridKMeans(3).fit(rows, sample_weight=unit * weights).cluster_centers_, expected)


def test_a_rehearsal_that_misleads_is_set_aside(monkeypatch):
    rows = overlapping(40_000)
    monkeypatch.setattr(ShortcutSolver, "_held", lambda self, share: blocks_of(rows[:500] + 50))
    misled, plain = (solver.finish(START, np.inf, 0) for solver in solvers(rows, floors=np.full(3, 100.0)))
    assert np.array_equal(misled.centres, plain.centres)
