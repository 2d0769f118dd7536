"""Scores that need no known labels.

`labels` is an array, a Dask collection, or the name of a column of `X`. Rows with a negative or null label,
or with a missing feature, are left out. `columns` and `scale` mean what they do for an estimator.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.engine.blocks import row_hashes, smallest
from daskclust.engine.partitions import Partitions, numbered, total
from daskclust.engine.records import join_records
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
SILHOUETTE_MB = 64  # Of distances at a time, where scikit-learn would take a gigabyte.


class _Scored(NamedTuple):
    """The rows that count: their features, their clusters' codes, and their numbers."""

    rows: np.ndarray
    codes: np.ndarray
    positions: np.ndarray


_Encoder = Callable[[pa.Table], _Scored]


def bwp_score(X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None) -> float:
    """The mean between-within proportion, from -1 to 1. Higher is better."""
    tables, encode = _open(X, labels, columns, scale)
    clusters = _clusters(chunks := tables.map(encode))
    return float(chunks.map(_sum_bwp, clusters).reduce(total, "Scoring rows") / clusters.weights.sum())


def calinski_harabasz_score(X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None) -> float:
    """The variance between clusters over that within them. Higher is better."""
    tables, encode = _open(X, labels, columns, scale)
    ratio = variance_ratio(_clusters(tables.map(encode)))
    return ratio if ratio < np.inf else 1.0  # As scikit-learn has it.


def davies_bouldin_score(X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None) -> float:
    """The mean, over clusters, of the worst ratio of spread to separation. Lower is better."""
    tables, encode = _open(X, labels, columns, scale)
    clusters = _clusters(chunks := tables.map(encode))
    spreads = chunks.map(_sum_distances, clusters).reduce(total, "Scoring rows") / clusters.weights
    separations = np.sqrt(squared_distances(clusters.means, clusters.means))
    return float(((spreads + spreads[:, None]) / np.where(separations > 0, separations, np.inf)).max(axis=1).mean())


def silhouette_score(
    X: Any, labels: Any, *, columns: Columns = None, scale: Scaling = None, sample_size: int = 10_000
) -> float:
    """The mean silhouette of a sample that depends only on the rows' positions. Exact up to `sample_size` rows."""
    from sklearn import config_context, metrics

    tables, encode = _open(X, labels, columns, scale)
    samples = numbered(tables, tables.collect(count_rows, "Counting rows")).map(_sample, encode, sample_size)
    sample = samples.reduce(partial(_merge_samples, sample_size), "Sampling rows")
    with config_context(working_memory=SILHOUETTE_MB):
        return float(metrics.silhouette_score(sample.rows - sample.rows.mean(axis=0), sample.codes))


def _open(X: Any, labels: Any, columns: Columns, scale: Scaling) -> tuple[Partitions[pa.Table], _Encoder]:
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
    return tables, partial(_encode, pipeline, label, names)


def _cluster_names(table: pa.Table, label: str) -> pa.Array:
    names = pc.unique(table[label].cast(plain_type(table[label].type))).drop_null()
    is_number = pa.types.is_integer(names.type) or pa.types.is_floating(names.type)
    return names.filter(pc.greater_equal(names, 0)) if is_number else names


def _union(names: list[pa.Array]) -> pa.Array:
    return pc.unique(pa.chunked_array([part for part in names if len(part)] or names[:1]))


def _encode(pipeline: FeaturePipeline, label: str, names: pa.Array, table: pa.Table) -> _Scored:
    rows, usable = pipeline.encode(table)
    codes = pc.index_in(table[label].cast(names.type), names).fill_null(-1).to_numpy()[usable]
    return _Scored(rows[codes >= 0].astype(float), codes[codes >= 0], np.flatnonzero(usable)[codes >= 0])


def _clusters(chunks: Partitions[_Scored]) -> Cells:
    return chunks.map(_pool).reduce(merge, "Measuring clusters")


def _pool(chunk: _Scored) -> Cells:
    return pool(chunk.codes, chunk.rows, np.ones(len(chunk.rows)))


def _sum_bwp(chunk: _Scored, clusters: Cells) -> float:
    return bwp_values(chunk.rows, 0, np.searchsorted(clusters.keys, chunk.codes), clusters).sum()


def _sum_distances(chunk: _Scored, clusters: Cells) -> np.ndarray:
    own = np.searchsorted(clusters.keys, chunk.codes)
    return np.bincount(own, np.linalg.norm(chunk.rows - clusters.means[own], axis=1), clusters.count)


def _sample(numbered_table: tuple[int, pa.Table], encode: _Encoder, size: int) -> _Scored:
    start, table = numbered_table
    chunk = encode(table)
    return _merge_samples(size, [chunk._replace(positions=start + chunk.positions)])


def _merge_samples(size: int, samples: list[_Scored]) -> _Scored:
    joined = join_records(samples)
    chosen = smallest(row_hashes(joined.positions[:, None]), size)
    return _Scored(*(field[chosen] for field in joined))
