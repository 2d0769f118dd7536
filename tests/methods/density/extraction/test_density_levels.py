from itertools import combinations

import numpy as np
import pytest

from daskclust.methods.density.extraction.density_levels import optimal_cuts


@pytest.mark.parametrize("seed", range(4))
def test_one_dimensional_k_means_equals_trying_every_cut(seed):
    counts = np.random.default_rng(seed).integers(0, 4, 12).astype(float)
    values = np.arange(12).repeat(counts.astype(int))

    def sse(cuts):
        return sum(part.var() * len(part) for part in np.split(values, np.searchsorted(values, cuts)) if len(part))

    for n_cuts, (cost, cuts) in enumerate(zip(*optimal_cuts(counts, 4), strict=True)):
        assert cost == pytest.approx(sse(cuts)) == min(map(sse, combinations(range(12), n_cuts)))
