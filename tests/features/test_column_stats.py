import numpy as np
import pyarrow as pa
import pytest

from daskclust.features.column_stats import column_stats
from daskclust.io.inputs import open_source


@pytest.mark.parametrize("width", [None, 1, 3])
@pytest.mark.parametrize("gaps", [[], [np.nan], [np.inf, -np.inf, np.nan]])
def test_the_stats_are_those_of_the_finite_values(gaps, width, small_chunks):
    rng = np.random.default_rng(0)
    values, weights = rng.integers(-5, 40, size=(1500, width or 1)) + 1e6, rng.integers(3, size=1500) * 1.0
    values[: 100 * len(gaps), 0] = np.repeat(gaps, 100)
    table = pa.table({"x": list(values) if width else values[:, 0]})
    stats = column_stats(open_source(table).weighted(weights), ["x"])["x"]

    is_present = np.isfinite(values).all(axis=1) & (weights > 0)
    present, own = values[is_present] - stats.origin, weights[is_present]
    mean = np.average(present, axis=0, weights=own)
    assert (stats.n_rows, stats.n_present, stats.weight) == (np.count_nonzero(weights), len(own), own.sum())
    assert (stats.low.tolist(), stats.high.tolist()) == (present.min(axis=0).tolist(), present.max(axis=0).tolist())
    assert (stats.mean, stats.scatter) == (pytest.approx(mean), pytest.approx(own @ (present - mean) ** 2))
