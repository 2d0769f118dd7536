import dask
import dask.dataframe as dd
import numpy as np
import pytest

from daskclust import GridKMeans
from tests.support import as_frame, blobs


def test_each_partition_is_read_once():
    frame, reads = as_frame(blobs()[0]), []
    parts = [dask.delayed(lambda i: reads.append(i) or frame.iloc[i::4])(i) for i in range(4)]
    lazy = dd.from_delayed(parts, meta=frame.iloc[:0])
    model = GridKMeans(3, columns=["a", "b"], scale="standard", strategy="one-pass").fit(lazy)
    assert model.inertia_ > 0
    assert sorted(reads) == [0, 1, 2, 3]
    assert model.sizes_.tolist() == [300, 200, 100]


@pytest.mark.parametrize(
    "options", [{}, {"scale": "standard"}, {"scale": "robust"}, {"metric": "cosine"}, {"missing": "impute"}], ids=str
)
def test_the_result_is_near_the_defaults_even_on_sorted_rows(options):
    rows, truth = blobs([3000] * 6, 3, gap=4)
    frame = as_frame(rows[np.argsort(truth)] * [1, 10, 3] + 50)
    frame.loc[::97, "b"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=5)
    once = GridKMeans(6, strategy="one-pass", **options).fit(lazy)
    assert once.inertia_ == pytest.approx(GridKMeans(6, **options).fit(frame).inertia_, rel=0.01)
    # Each chunk imputes with its own mean, so then the summary's SSE is no strict bound.
    assert -once.score(frame) <= once.inertia_ * (1.01 if "missing" in options else 1 + 1e-9)
