import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from daskclust import GridKMeans
from tests.support import as_frame, blobs


def test_labelling_a_frame_with_object_columns_computes_nothing():
    def refuse(*_, **__):
        raise AssertionError("computed")

    frame = as_frame(blobs()[0]).assign(tags=pd.Series([["x"]] * 600))
    model = GridKMeans(3).fit(frame)
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(frame, 3)
        with dask.config.set(scheduler=refuse):
            results = model.label(lazy)["cluster"], model.predict(lazy)
        assert all(result.compute().tolist() == model.labels_.tolist() for result in results)


def test_weights_line_up_with_a_frame_that_is_repartitioned_by_size():
    frame, weights = as_frame(blobs(width=6)[0]), np.arange(600) % 3
    lazy = dd.from_pandas(frame, 12).repartition(partition_size="10kB")
    expected = GridKMeans(3).fit(frame, sample_weight=weights)
    assert GridKMeans(3).fit(lazy, sample_weight=weights).sizes_.tolist() == expected.sizes_.tolist()
