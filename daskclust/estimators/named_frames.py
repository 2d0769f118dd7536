"""Adding the clusters' names to a labelled frame of any kind."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask import is_dask_collection

from daskclust.io.collections import meta_of
from daskclust.io.inputs import is_polars, with_polars_column
from daskclust.io.memory import with_values
from daskclust.io.source import result_field
from daskclust.model.names import name_column, name_rows


def with_names(by_slot: pa.Array, label_column: str, frame: Any) -> Any:
    if is_dask_collection(frame):
        work = partial(with_names, by_slot, label_column)
        return frame.map_partitions(work, meta=work(meta_of(frame)), enforce_metadata=False)
    column, names = name_column(label_column), name_rows(by_slot, np.asarray(frame[label_column]))
    if isinstance(frame, pa.Table):
        return frame.append_column(result_field(column, names.type), names)
    if is_polars(frame):
        return with_polars_column(frame, column, names)
    return with_values(frame, column, names.to_pandas().array)
