"""Scores that need no known labels.

`labels` is an array, a Dask collection, or the name of a column of `X`. Rows with a negative or null label,
or with a missing feature, are left out. `columns` and `scale` mean what they do for an estimator.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.engine.blocks import position_hashes, smallest
from daskclust.engine.partitions import Partitions, numbered, total
from daskclust.errors import InputError
from daskclust.features.fit_pipeline import PipelineFitter
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.selection import choose_numeric
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.nearest import squared_distances
from daskclust.geometry.validity import bwp_values, variance_ratio
from daskclust.io.arrow_types import plain_type
from daskclust.io.inputs import open_source
from daskclust.io.source import count_rows
from daskclust.methods.parameters import check_choice
from daskclust.options import Columns, Scaling

LABEL = "__label__"


def bwp_score(X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None) -> float:
    """The mean between-within proportion, from -1 to 1. Higher is better."""
    data = _Labelled.open(X, labels, columns, scale)
    clusters = data.clusters()
    return float(data.chunks().map(_sum_bwp, clusters).reduce(total, "Scoring rows") / clusters.weights.sum())


def calinski_harabasz_score(X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None) -> float:
    """The variance between clusters over that within them. Higher is better."""
    ratio = variance_ratio(_Labelled.open(X, labels, columns, scale).clusters())
    return ratio if ratio < np.inf else 1.0  # As scikit-learn has it.


def davies_bouldin_score(X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None) -> float:
    """The mean, over clusters, of the worst ratio of spread to separation. Lower is better."""
    data = _Labelled.open(X, labels, columns, scale)
    clusters = data.clusters()
    spreads = data.chunks().map(_sum_distances, clusters).reduce(total, "Scoring rows") / clusters.weights
    separations = np.sqrt(squared_distances(clusters.means, clusters.means))
    return float(((spreads + spreads[:, None]) / np.where(separations > 0, separations, np.inf)).max(axis=1).mean())


def silhouette_score(
    X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None, sample_size: int = 10_000
) -> float:
    """The mean silhouette of a sample that depends only on the rows' positions. Exact up to `sample_size` rows."""
    from sklearn import config_context, metrics

    data = _Labelled.open(X, labels, columns, scale)
    tables = numbered(data.tables, data.tables.collect(count_rows, "Counting rows"))
    samples = tables.map(_sample, data.pipeline, data.label, data.names, sample_size)
    _, rows, codes = samples.reduce(partial(_merge_samples, sample_size), "Sampling rows")
    with config_context(working_memory=64):
        return float(metrics.silhouette_score(rows - rows.mean(axis=0), codes))


@dataclass(frozen=True)
class _Labelled:
    tables: Partitions[pa.Table]
    pipeline: FeaturePipeline
    label: str
    names: pa.Array

    @classmethod
    def open(cls, X: Any, labels: Any, columns: Columns, scale: Scaling) -> "_Labelled":
        check_choice("scale", scale, get_args(Scaling))
        source, stored = open_source(X), [labels] if isinstance(labels, str) else []
        selection = choose_numeric(source, columns, stored)
        selection.require_any("numeric")
        pipeline = PipelineFitter(dict.fromkeys(selection.columns, 1.0), scale).fit(source)
        tables = (source if stored else source.attach(LABEL, labels)).tables([*pipeline.columns, *stored])
        label = labels if stored else LABEL
        names = tables.map(_cluster_names, label).reduce(_union, "Listing clusters")
        if len(names) < 2:
            raise InputError(f"a score needs at least 2 clusters, not {len(names)}")
        return cls(tables, pipeline, label, names)

    def chunks(self) -> Partitions[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        return self.tables.map(_encode, self.pipeline, self.label, self.names)

    def clusters(self) -> Cells:
        return self.chunks().map(_pool).reduce(merge, "Measuring clusters")


def _cluster_names(table: pa.Table, label: str) -> pa.Array:
    names = pc.unique(table[label].cast(plain_type(table[label].type))).drop_null()
    is_number = pa.types.is_integer(names.type) or pa.types.is_floating(names.type)
    return names.filter(pc.greater_equal(names, 0)) if is_number else names


def _union(names: list[pa.Array]) -> pa.Array:
    return pc.unique(pa.chunked_array([part for part in names if len(part)] or names[:1]))


def _encode(
    table: pa.Table, pipeline: FeaturePipeline, label: str, names: pa.Array
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scored rows' positions in the table, features and cluster codes."""
    rows, usable = pipeline.encode(table)
    codes = pc.index_in(table[label].cast(names.type), names).fill_null(-1).to_numpy()[usable]
    return np.flatnonzero(usable)[codes >= 0], rows[codes >= 0].astype(float), codes[codes >= 0]


def _pool(chunk: tuple[np.ndarray, ...]) -> Cells:
    _, rows, codes = chunk
    return pool(codes, rows, np.ones(len(rows)))


def _sum_bwp(chunk: tuple[np.ndarray, ...], clusters: Cells) -> float:
    _, rows, codes = chunk
    return bwp_values(rows, 0, np.searchsorted(clusters.keys, codes), clusters).sum()


def _sum_distances(chunk: tuple[np.ndarray, ...], clusters: Cells) -> np.ndarray:
    _, rows, codes = chunk
    own = np.searchsorted(clusters.keys, codes)
    return np.bincount(own, np.linalg.norm(rows - clusters.means[own], axis=1), clusters.count)


def _sample(
    chunk: tuple[int, pa.Table], pipeline: FeaturePipeline, label: str, names: pa.Array, size: int
) -> tuple[np.ndarray, ...]:
    start, table = chunk
    positions, rows, codes = _encode(table, pipeline, label, names)
    return _merge_samples(size, [(position_hashes(start, len(table))[positions], rows, codes)])


def _merge_samples(size: int, samples: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    fields = [np.concatenate(field) for field in zip(*samples, strict=True)]
    chosen = smallest(fields[0], size)
    return tuple(field[chosen] for field in fields)
