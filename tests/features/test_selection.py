import numpy as np
import pandas as pd

from daskclust import GridKMeans


def test_uninformative_columns_are_left_out_with_reasons(tmp_path):
    rng, n = np.random.default_rng(0), 2000
    frame = pd.DataFrame(
        {
            "height": rng.normal(size=n),
            "paid": rng.integers(20_000, 90_000, n),
            "dice": rng.integers(n, size=n),
            "rare": np.arange(n) == 7,
            "serial": rng.permutation(n) * 3 + 10**12,
            "customerId": rng.integers(50, size=n),
            "one": 1.7e18,
            "sparse": np.where(np.arange(n) % 3, np.nan, rng.normal(size=n)),
            "when": pd.date_range("2020", periods=n, unit="us"),
            "cluster": rng.integers(3, size=n),
            "month": rng.integers(3, size=n),
            "secret": rng.normal(size=n),
        },
        index=pd.Index(rng.normal(size=n), name="key"),
    )
    frame.to_parquet(tmp_path, partition_cols=["month"])
    model = GridKMeans(2, exclude=["secret"]).fit(tmp_path)
    assert model.columns_ == ["height", "paid", "dice", "rare"]
    assert model.left_out_ == {
        "serial": "ID-like",
        "customerId": "ID-like",
        "one": "constant",
        "sparse": "mostly null",
        "when": "not numeric (timestamp[us])",
        "cluster": "an earlier result",
        "month": "a partition key",
        "key": "an index",
        "secret": "excluded",
    }


def test_named_columns_are_never_left_out():
    frame = pd.DataFrame({"id": np.arange(100), "one": 1})
    assert GridKMeans(2, columns=["id", "one"]).fit(frame).columns_ == ["id", "one"]
