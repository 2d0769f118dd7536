from collections import Counter

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from daskclust.features.row_sample import summarise
from daskclust.features.value_counts import count_values
from daskclust.io.inputs import open_source
from tests.support import blocks_of


@pytest.mark.parametrize("parts", [1, 13])
@pytest.mark.parametrize("capacity", [50, 10_000])
def test_the_sketch_stays_bounded_and_counts_frequent_values_exactly(monkeypatch, capacity, parts):
    monkeypatch.setattr("daskclust.features.value_counts.CAPACITY", capacity)
    values = np.sort(np.random.default_rng(0).zipf(1.3, 5000)).astype(str)
    counts = count_values(open_source(dd.from_pandas(pd.DataFrame({"x": values}), parts)), ["x"])["x"]
    expected = {value: n for value, n in Counter(values).items() if n > 5000 / capacity}
    assert dict(zip(counts.values.to_pylist(), counts.weights, strict=True)) == expected


@pytest.mark.parametrize("parts", [1, 9])
def test_the_summary_holds_every_frequent_pattern_and_the_whole_weight(parts):
    rows = np.random.default_rng(0).zipf(1.6, (20_000, 2)).clip(max=999).astype(np.uint16)
    summary = summarise(blocks_of(rows, parts=parts), 100, 20_000)
    found = dict(zip(map(tuple, summary.rows), summary.weights, strict=True))
    assert all(found[pattern] == n for pattern, n in Counter(map(tuple, rows)).items() if n >= 200)
    assert summary.weights.sum() == pytest.approx(20_000)
    assert len(found) <= 201
