"""No rows that can be labelled make the report, `describe` or a plot fail, warn or show a NaN."""

import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from daskclust import DPOPTICS, GridKMeans, plot
from daskclust.estimators.loading import ESTIMATORS
from tests.report.runs import report, words
from tests.support import METHODS, as_frame, blobs

plt.switch_backend("agg")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::daskclust.errors.ClusteringWarning")


def table(width=3, dtype="float32"):
    rows, truth = blobs((60, 50, 40), width)
    frame = as_frame(rows.astype(dtype)).assign(s=np.array(["p", "q", "r"])[truth], t=np.array(["u", "v", "w"])[truth])
    return frame.sort_values("s", ignore_index=True)


def assert_sound(model, rows, action="predict"):
    summary, page = report(model, rows, action)
    assert json.loads(json.dumps(summary, allow_nan=False))["n_rows"] == len(rows)
    assert not re.search(r"\b(nan|inf|NaT)\b", page)
    assert not re.search(r"\b1 (rows|clusters)", words(page))
    return summary


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rows", "sizes"),
    [([0], [1, 0, 0]), ([0] * 30, [30, 0, 0]), (range(60), [60, 0, 0]), ([0, 60, 110], [1, 1, 1])],
    ids=["one row", "equal rows", "one cluster", "a row each"],
)
def test_a_degenerate_batch(method, rows, sizes):
    frame = table()
    assert assert_sound(ESTIMATORS[method](3).fit(frame), frame.iloc[list(rows)])["sizes"] == sizes


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_picture_of_equal_rows_is_one_spot(width, dtype):
    frame = table(width, dtype)
    ax = plot.clusters(GridKMeans(3).fit(frame), frame.iloc[[0] * 6])
    across = ax.collections[0].get_offsets()[:, 0].tolist()
    plt.close(ax.figure)
    assert across == [across[0]] * 6


@pytest.mark.parametrize("method", ["optics", "kprototypes"])
def test_rows_at_the_limit_of_floats(method):
    frame = table(dtype="float64")
    far = frame.assign(a=frame["a"] * 1e152)
    assert assert_sound(ESTIMATORS[method](3).fit(frame), far)["n_incomplete"] == 0


def test_extreme_and_empty_side_columns():
    frame = table()
    step = frame["s"].map({"p": 0, "q": 1, "r": 2}).to_numpy()
    frame = frame.assign(
        constant=1.5,
        empty=np.nan,
        untyped=None,
        huge=np.where(step, 1.7e308, -1.7e308),
        large=step * 1e299,
        single=np.where(step, 3e38, -3e38).astype("float32"),
        tiny=step * 5e-324,
        close=1 + step * 2.3e-16,
        never=(step * 4 * 10**18).astype("timedelta64[s]"),
    )
    model = GridKMeans(3, columns=["a", "b", "c"]).fit(frame)
    assert_sound(model, frame, "fit")
    described = model.describe(frame)
    assert described["large"].tolist() == [0, 1e299, 2e299]
    assert described["never"].tolist() == ["0:00:00", "4e+18 s", "8e+18 s"]


@pytest.mark.filterwarnings("error:Attempting to set identical")
def test_a_constant_density_that_is_all_noise():
    grid = pd.DataFrame(np.indices((9, 9)).reshape(2, -1).T.astype(float), columns=["a", "b"])
    model = DPOPTICS(eps=0.1, min_samples=2).fit(grid)
    assert assert_sound(model, grid, "fit")["n_noise"] == 81
    assert not plot.sizes(model, grid).patches
    assert set(plot.k_distances(model).lines[0].get_ydata()) == {1}
    plt.close("all")
