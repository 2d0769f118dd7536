"""Scores against known labels, from a sparse table of counts.

Each of the two labellings is an array or a Dask collection; or, with `data`, the name of one of its columns.
Every distinct label counts as a group, including -1, -2 and null.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy
from dask import is_dask_collection

from daskclust.geometry.validity import adjusted_rand_of_pairs
from daskclust.io.arrow_types import plain_type
from daskclust.io.inputs import open_source

PREDICTED = "__label__"


class _Contingency(NamedTuple):
    classes: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray

    @property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.classes, self.counts)

    @property
    def cluster_sizes(self) -> np.ndarray:
        return np.bincount(self.clusters, self.counts)

    def matched(self) -> "_Contingency":
        """The one-to-one pairs of class and cluster that hold the most rows."""
        counts = scipy.sparse.csr_array((self.counts.astype(float), (self.classes, self.clusters)))
        # A spare cluster for each class makes a full matching possible, and is worth less than any row.
        spares = scipy.sparse.eye_array(counts.shape[0]) * 0.5 / counts.shape[0]
        links = scipy.sparse.hstack([counts, spares], "csr")
        classes, clusters = scipy.sparse.csgraph.min_weight_full_bipartite_matching(links, maximize=True)
        classes, clusters = classes[clusters < counts.shape[1]], clusters[clusters < counts.shape[1]]
        return _Contingency(classes, clusters, counts[classes, clusters])


def adjusted_rand_score(labels_true: Any, labels_pred: Any, *, data: Any = None) -> float:
    """Agreement on pairs of rows: 1 for the same grouping, and about 0 for chance."""
    table = _contingency(labels_true, labels_pred, data)
    sizes = table.counts, table.class_sizes, table.cluster_sizes, table.counts.sum()
    return adjusted_rand_of_pairs(*map(_pairs, sizes))


def normalized_mutual_info_score(labels_true: Any, labels_pred: Any, *, data: Any = None) -> float:
    """Mutual information over the mean of the two entropies."""
    table = _contingency(labels_true, labels_pred, data)
    separate = _entropy(table.class_sizes) + _entropy(table.cluster_sizes)
    return max(2 * (1 - _entropy(table.counts) / separate), 0.0) if separate else 1.0


def purity_score(labels_true: Any, labels_pred: Any, *, data: Any = None) -> float:
    """The share of rows that are of their cluster's commonest class."""
    table = _contingency(labels_true, labels_pred, data)
    commonest = np.zeros(len(table.cluster_sizes))
    np.maximum.at(commonest, table.clusters, table.counts)
    return float(commonest.sum() / table.counts.sum())


def matched_accuracy_score(labels_true: Any, labels_pred: Any, *, data: Any = None) -> float:
    """The share of rows that are right under the best one-to-one matching of clusters to classes."""
    table = _contingency(labels_true, labels_pred, data)
    return float(table.matched().counts.sum() / table.counts.sum())


def matched_precision_score(labels_true: Any, labels_pred: Any, *, data: Any = None) -> float:
    """The mean over classes of the matched cluster's share that is of the class. Unmatched classes score 0."""
    table = _contingency(labels_true, labels_pred, data)
    pairs = table.matched()
    return float((pairs.counts / table.cluster_sizes[pairs.clusters]).sum() / len(table.class_sizes))


def matched_recall_score(labels_true: Any, labels_pred: Any, *, data: Any = None) -> float:
    """The mean over classes of the class's share that is in the matched cluster. Unmatched classes score 0."""
    table = _contingency(labels_true, labels_pred, data)
    pairs = table.matched()
    return float((pairs.counts / table.class_sizes[pairs.classes]).sum() / len(table.class_sizes))


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def _pairs(sizes: np.ndarray) -> int:
    """In Python's integers, since their products overflow 64 bits from 100,000 rows."""
    values, repeats = np.unique(sizes, return_counts=True)
    return sum(int(size) * (int(size) - 1) // 2 * int(count) for size, count in zip(values, repeats, strict=True))


def _contingency(true: Any, predicted: Any, data: Any) -> _Contingency:
    if data is not None:
        tables = open_source(data).tables([true, predicted]).map(_count, true, predicted)
    elif is_dask_collection(predicted) and not is_dask_collection(true):
        swapped = _contingency(predicted, true, None)
        return _Contingency(swapped.clusters, swapped.classes, swapped.counts)
    else:
        true = true if hasattr(true, "ndim") else np.asarray(true)
        source = open_source(true.to_frame("0") if hasattr(true, "to_frame") else true[:, None])
        tables = source.attach(PREDICTED, predicted).tables(["0"]).map(_count, "0", PREDICTED)
    table = tables.reduce_rows(_merge, "Counting pairs of labels")
    table = table.sort_by([("true", "ascending"), ("predicted", "ascending")])  # So that tied matchings agree.
    classes, clusters = (table[name].combine_chunks().dictionary_encode("encode") for name in ("true", "predicted"))
    return _Contingency(classes.indices.to_numpy(), clusters.indices.to_numpy(), table["count"].to_numpy())


def _count(table: pa.Table, true: str, predicted: str) -> pa.Table:
    columns = [table[name].cast(plain_type(table[name].type)) for name in (true, predicted)]
    return _merge([pa.table([*columns, np.ones(len(table), np.int64)], ["true", "predicted", "count"])])


def _merge(tables: list[pa.Table]) -> pa.Table:
    groups = pa.concat_tables(tables, promote_options="permissive").group_by(["true", "predicted"], use_threads=False)
    return groups.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})
