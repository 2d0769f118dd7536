import logging

import numpy as np
import pytest

from daskclust.engine.blocks import Block
from daskclust.geometry.cells import merge, pool
from daskclust.methods.kmeans.row_skipper import RowSkipper, moves
from tests.support import blocks_of


def plain_totals(rows, weights, centres):
    labels = np.nansum((rows[:, None] - centres) ** 2, axis=2).argmin(axis=1)
    return pool(labels, np.where(np.isnan(rows), centres[labels], rows), weights)


@pytest.mark.parametrize("speed", [0.001, 0.02])
@pytest.mark.parametrize("seed", range(3))
def test_the_totals_equal_brute_force_as_centres_drift_at_their_own_speeds(seed, speed, caplog):
    caplog.set_level(logging.INFO, "daskclust")
    logging.getLogger("daskclust").propagate = True
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(5000, 3)).round(1), rng.integers(1, 4, size=5000) * 1.0
    rows[1000::50, 0] = np.nan
    skipper = RowSkipper(blocks_of(rows, weights, 3).cache(rows.nbytes, ""), Block(rows[:500], weights[:500]), np.inf)
    centres, drift = rng.normal(size=(6, 3)), speed * rng.normal(size=(6, 3)) * rng.random((6, 1))
    for _ in range(25):
        centres = centres + drift
        found = skipper.totals(centres, moves(centres, centres + drift).max()).reduce(merge, "")
        assert all(map(np.allclose, found, plain_totals(rows, weights, centres)))
    assert 0 < caplog.messages.count("Finding borders") < 10
