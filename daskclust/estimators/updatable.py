"""The base of estimators that have centres, and that learn from further batches."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from daskclust.engine.partitions import total
from daskclust.errors import InputError
from daskclust.estimators.base import Clusterer
from daskclust.methods import operations
from daskclust.model.labeller import distances_to_centres, total_cost


class UpdatableClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. Columns, scaling and cluster numbers stay as first fitted.

        Rows of Parquet files and tables that the model has learnt are passed over, so a retry counts nothing twice.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        aligned = self._align(source := self._open(X))
        new = self.model_.new_rows(source)
        if new.source is not source and not (sample_weight is None or isinstance(sample_weight, str)):
            raise InputError("some of these rows were seen before, so give the weights as a column's name")
        return self._hold(
            operations.Fit(operations.update(self.model_, new, sample_weight, self.get_params())), aligned
        )

    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre, or its cost there, in the clustered space. NaN if it has no place."""
        distances = partial(distances_to_centres, self.model_.pipeline, self.model_.predictor)
        return self._map_rows(X, distances, np.empty((0, self.n_clusters_), self.model_.pipeline.dtype))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE, or total cost, of the rows that get a cluster."""
        tables = self._align(X).weighted(sample_weight).tables(self.columns_)
        cost = partial(total_cost, self.model_.pipeline, self.model_.predictor)
        return -(tables.map(cost).reduce(total, "Scoring rows") or 0.0)

    @property
    def k_scores_(self) -> dict[int, float]:
        return dict(k_choice.scores) if (k_choice := self.model_.diagnostics.k_choice) else {}

    changes_ = property(lambda self: dict(self.model_.diagnostics.changes))
    _n_features_out = Clusterer.n_clusters_
