import numpy as np

from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.model.levels import WHOLE, Part
from daskclust.model.parts import Parts


def test_many_parts_label_rows_as_their_own_predictors_do():
    """On a lattice, with ties, copies, gaps and noise."""
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 5, 100)
    parts = [Part(NearestCentre(rng.integers(4, size=(n, 3)) / 3), n) if n > 1 else WHOLE for n in counts]
    rows, positions = rng.integers(4, size=(1500, 3)) / 3, rng.integers(-1, 100, 1500)
    rows[::9, 1] = np.nan
    expected = np.full(len(rows), -1)
    for position, (part, start) in enumerate(zip(parts, counts.cumsum() - counts, strict=True)):
        own = positions == position
        expected[own] = start + (part.predictor.predict(rows[own]).labels if part.predictor else 0)
    assert np.array_equal(Parts(parts).places(rows, positions), expected)
