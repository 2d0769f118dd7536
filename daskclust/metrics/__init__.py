"""Scores of a clustering, as reductions in bounded memory on any input that an estimator takes."""

from daskclust.metrics.external import (
    adjusted_rand_score,
    matched_accuracy_score,
    matched_precision_score,
    matched_recall_score,
    normalized_mutual_info_score,
    purity_score,
)
from daskclust.metrics.internal import bwp_score, calinski_harabasz_score, davies_bouldin_score, silhouette_score
from daskclust.metrics.order_statistics import quantiles

__all__ = [
    "adjusted_rand_score",
    "bwp_score",
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "matched_accuracy_score",
    "matched_precision_score",
    "matched_recall_score",
    "normalized_mutual_info_score",
    "purity_score",
    "quantiles",
    "silhouette_score",
]
