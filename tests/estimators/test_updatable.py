import numpy as np
import pandas as pd
import pytest

from daskclust import CoupledKModes, CoupledKPrototypes, GridKMeans
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning", "error::RuntimeWarning")

STEPS = np.arange(60) % 3 * 1.0
ODD = {
    "one row": {"a": [1.0], "b": [2.0]},
    "equal rows": {"a": np.ones(60), "b": np.ones(60)},
    "float32": {"a": STEPS.astype("float32"), "b": STEPS.astype("float32") * np.float32(1e-20)},
    "a constant column": {"a": STEPS, "b": np.full(60, 7.0)},
    "a cluster of nulls": {"a": STEPS, "b": np.where(STEPS == 0, np.nan, STEPS)},
}


@pytest.mark.parametrize("case", ODD)
@pytest.mark.parametrize("k", ["auto", 2])
@pytest.mark.parametrize("estimator", [GridKMeans, CoupledKModes, CoupledKPrototypes])
def test_odd_inputs_raise_no_numeric_warning(estimator, k, case):
    frame = pd.DataFrame(ODD[case])
    model = estimator(k, columns=["a", "b"], forgetting=0.5).fit(frame).partial_fit(frame).partial_fit(frame[-1:])
    assert np.isfinite(model.inertia_)
    assert model.labels_.min() >= 0


def test_one_far_row_is_not_plural():
    rows = np.vstack([blobs()[0], [[1e4, 1e4]]])
    assert GridKMeans().fit(rows).notes_[0].startswith("1 row lies far")
