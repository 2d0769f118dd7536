import numpy as np
import pytest

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.geometry.nearest import nearest
from daskclust.methods.kmeans.shortlist_passes import ShortlistSolver
from tests.support import blocks_of, embeddings

ROWS = embeddings(5, 900, 100)[0].astype(float).repeat(2, axis=0)[:1500]
WEIGHTS = np.random.default_rng(0).integers(1, 4, 1500) * 1.0


def solver(parts=3, **settings):
    settings = {"max_iter": 300, "tol": 0} | settings
    return ShortlistSolver(blocks_of(ROWS, WEIGHTS, parts), Block(ROWS[::2], WEIGHTS[::2]), n_rows=1500, **settings)


@pytest.mark.parametrize("max_iter", [1, 2, 3, 300])
def test_the_last_pass_is_exact_however_few_there_are(max_iter):
    result = solver(max_iter=max_iter).run(ROWS[:40:2])
    labels, dist_sq, _ = nearest(ROWS, result.centres)
    assert result.n_passes <= max_iter
    assert np.array_equal(result.keys, labels)
    assert np.array_equal(result.sizes, np.bincount(labels, WEIGHTS))
    assert result.inliers.sse(result.centres) == pytest.approx(WEIGHTS @ dist_sq)


@pytest.mark.parametrize("momentum", [False, True])
def test_with_no_tolerance_the_result_is_a_fixed_point_of_lloyd(momentum):
    result = solver(momentum=momentum).run(ROWS[:40:2])
    means = [np.average(ROWS[result.keys == own], 0, WEIGHTS[result.keys == own]) for own in range(20)]
    assert np.allclose(result.centres, means, atol=1e-7)
    assert result.n_passes < 60


def test_partitions_and_room_for_the_lists_change_nothing(monkeypatch):
    expected = solver(1, tol=1e-5).run(ROWS[:40:2])
    monkeypatch.setattr(Partitions, "fits", lambda *_: False)
    assert np.array_equal(solver(7, tol=1e-5).run(ROWS[:40:2]).centres, expected.centres)


def test_a_centre_with_no_rows_is_replaced():
    assert solver().run(np.vstack([ROWS[:8:2], np.full(100, 9.0)])).sizes.all()
