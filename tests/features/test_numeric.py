from decimal import Decimal

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from daskclust import GridKMeans, InputError
from tests.support import blobs, labelled, labels_in, run, write_files

ROWS, TRUTH = blobs(width=4)


def decimals(kind):
    return {name: pa.array([Decimal(f"{x:.2f}") for x in own], kind) for name, own in zip("abcd", ROWS.T, strict=True)}


@pytest.mark.parametrize(
    "columns",
    [
        decimals(pa.decimal32(7, 2)),
        decimals(pa.decimal64(12, 2)),
        {"v": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.astype("f4"))},
        {"v": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.reshape(-1, 2, 2))},
        {"v": pa.array(ROWS.tolist(), pa.list_view(pa.float32()))},
        {"v": pa.array(ROWS.tolist(), pa.large_list_view(pa.float64()))},
    ],
    ids=lambda columns: str(next(iter(columns.values())).type),
)
def test_rarer_numeric_types_are_features(tmp_path, columns):
    table = pa.table(columns)
    summary = run("fit", write_files(tmp_path / "in", table, 2), "-k", 3, "--out", tmp_path / "run")
    assert (summary["columns"], summary["notes"]) == (list(columns), [])
    assert np.array_equal(labels_in(tmp_path / "run"), TRUTH)
    assert labelled(tmp_path / "run").drop_columns("cluster") == table
    assert np.array_equal(GridKMeans(3).fit_predict(table), TRUTH)


@pytest.mark.parametrize("wrap", [sparse.csr_array, lambda rows: da.from_array(rows).map_blocks(sparse.csr_matrix)])
def test_a_sparse_matrix_is_refused_with_a_remedy(wrap):
    with pytest.raises(InputError, match="sparse matrix is unsupported"):
        GridKMeans(3).fit(wrap(ROWS))


def test_sparse_pandas_columns_are_features():
    frame = pd.DataFrame(ROWS, columns=list("abcd")).astype(pd.SparseDtype(float, 0))
    assert np.array_equal(GridKMeans(3).fit_predict(frame), TRUTH)
