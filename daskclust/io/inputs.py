"""Choosing the Source for whatever a user passes."""

import os
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from dask import is_dask_collection
from scipy import sparse

from daskclust.errors import ClusteringWarning, InputError
from daskclust.io.collections import ArraySource, FrameSource, meta_of
from daskclust.io.files import find_dataset
from daskclust.io.memory import MemorySource
from daskclust.io.parquet.source import open_parquet
from daskclust.io.source import RowFunction, Source


class PolarsSource(MemorySource):
    """Read as an Arrow table. Labels go on the frame itself, as not all of its types would come back from Arrow."""

    def __init__(self, frame: Any) -> None:
        if hasattr(frame, "collect"):
            raise InputError("a Polars LazyFrame is unsupported. Call its collect(), or give the path of its files")
        super().__init__(pa.table(frame))
        self.frame = frame

    def with_column(self, name: str, function: RowFunction, columns: Sequence[str]) -> Any:
        return with_polars_column(self.frame, name, super().with_column(name, function, columns)[name])


def is_polars(data: Any) -> bool:
    polars = sys.modules.get("polars")  # It is no dependency, and whoever has such a frame has imported it.
    return polars is not None and isinstance(data, polars.DataFrame | polars.LazyFrame)


def with_polars_column(frame: Any, name: str, values: pa.Array | pa.ChunkedArray) -> Any:
    import polars as pl

    return frame.with_columns(pl.Series(name, values))


def open_source(
    data: Any,
    to_array: Callable[[Any], np.ndarray] = np.asarray,
    find_types: bool = True,
    added_columns: Collection[str] = (),
) -> Source:
    """`to_array` converts and checks whatever is not a table, a Dask collection or a path.

    Without `find_types`, a Dask frame's columns of Python objects keep an unknown type, and nothing is computed.
    """
    if isinstance(data, Source):
        return data
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        dataset = find_dataset(paths, added_columns)
        for note in dataset.notes:
            warnings.warn(note, ClusteringWarning, stacklevel=2)
        return open_parquet(dataset)
    if sparse.issparse(meta_of(data)):
        raise InputError("a sparse matrix is unsupported. Make it dense, or reduce it first, such as by TruncatedSVD")
    if is_polars(data):
        return PolarsSource(data)
    if is_dask_collection(data):
        return FrameSource(data, find_types) if hasattr(data, "columns") else ArraySource(data)
    if isinstance(data, pa.Table) or (hasattr(data, "iloc") and data.ndim == 2):
        return MemorySource(data)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return MemorySource(pa.table(data))
    array = to_array(data)
    return MemorySource(array.astype(array.dtype.newbyteorder("="), copy=False))  # Arrow takes no other byte order.
