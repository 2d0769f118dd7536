from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from daskclust import GridKMeans, InputError
from daskclust.report.summary import describe_model
from tests.support import as_frame, blobs, write_files

VALUES = [1, 2, 3, None, 101, 102]
LABELS = [0, 0, 0, -2, 1, 1]
EPOCH = 1_700_000_000_000_000_000


@pytest.mark.parametrize(
    "column",
    [
        *(pa.array(VALUES).cast(kind) for kind in ("int8", "uint64", "float16", "float32", pa.decimal128(25, 3))),
        pa.array(VALUES, pa.duration("ms")),
        pa.array(VALUES, pa.date32()),
        pa.array(VALUES).dictionary_encode(),
        pa.array([value and value + EPOCH for value in VALUES], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([value and Decimal(value + EPOCH) for value in VALUES], pa.decimal128(38, 2)),
        pa.array([value and [value, 0] for value in VALUES], pa.list_(pa.int16(), 2)),
        pa.array([[value, 0] for value in VALUES], pa.large_list(pa.float64())),
        pa.array([value and value > 50 for value in VALUES]),
    ],
    ids=lambda column: str(column.type),
)
def test_every_feature_type(column):
    table = pa.table({"x": column})
    for data in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert GridKMeans(2, columns=["x"]).fit_predict(data).tolist() == LABELS


def test_pythons_objects_in_a_dask_frame():
    import dask

    frame = pd.DataFrame({"x": [value and [value, 0.5] for value in VALUES], "text": list("abcdef")})
    with dask.config.set({"dataframe.convert-string": False}):
        assert GridKMeans(2).fit_predict(dd.from_pandas(frame, 6)).compute().tolist() == LABELS


def test_times_are_compared_in_the_fitted_unit():
    seconds = pa.array(VALUES, pa.timestamp("s"))
    model = GridKMeans(2, columns=["t"]).fit(pa.table({"t": seconds}))
    assert model.predict(pa.table({"t": seconds.cast(pa.timestamp("ns"))})).tolist() == LABELS
    assert describe_model(model.model_)["centres"]["t"][0] == "1970-01-01 00:00:02"


def test_robust_scaling_divides_by_the_interquartile_range():
    rows = np.random.default_rng(0).standard_cauchy((1001, 2))
    low, high = np.quantile(rows, [0.25, 0.75], axis=0)
    assert GridKMeans(1, scale="robust").fit(rows).inertia_ == pytest.approx(
        (rows / (high - low)).var(axis=0).sum() * 1001
    )


def test_mostly_incomplete_rows_stop_the_fit_and_name_the_columns():
    frame = as_frame(blobs(width=3)[0])
    frame.loc[:200, "a"] = frame.loc[400:, "c"] = np.nan
    with pytest.raises(InputError, match=r"401 of 600 rows cannot be placed.*'a' \(34%\), 'c' \(33%\)"):
        GridKMeans(2).fit(frame)


@pytest.mark.parametrize(
    ("column", "message"),
    [(["p", "q"], "holds string, not numbers"), ([[1], [1, 2]], "lists of 1 to 2"), ([1e300, -1], "too large")],
)
def test_unusable_columns_are_explained(column, message):
    with pytest.raises(InputError, match=f"column 'x' .*{message}"):
        GridKMeans(2, columns=["x"]).fit(pa.table({"x": column}))


def test_a_column_absent_from_one_file_makes_its_rows_incomplete(data):
    write_files(data / "z", pa.table({"a": [1.0, 2.0]}))
    assert GridKMeans(3).fit_predict(data).compute()[-3:].tolist() == [blobs()[1][-1], -2, -2]
