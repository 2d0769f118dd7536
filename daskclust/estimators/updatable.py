"""The base of estimators that have a k, given or automatic, and that learn from further batches."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from daskclust.engine.partitions import total
from daskclust.errors import InputError
from daskclust.estimators.base import Clusterer
from daskclust.io.ledger.ledger import Ledger, NewRows
from daskclust.io.parquet.source import ParquetSource
from daskclust.io.source import Source
from daskclust.methods.checks import check_count, check_number
from daskclust.model.k_choice import KChoice, k_bounds

NOTABLE_MOVE = 0.1


class UpdatableClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """Its placer also has `to_centres`, for `transform`, and `total_cost`, for `score`."""

    k_range: Any
    forgetting: float

    _choice: KChoice | None
    _ledger: Ledger

    changes_: dict[str, Any]

    @abstractmethod
    def _update(self, source: Source) -> np.ndarray:
        """Learn from a batch, keeping the clusters' positions. Give each old cluster's move, in its radius."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        source = self._open(X)
        with self._all_or_nothing():
            super().fit(source, sample_weight=sample_weight)
            self._ledger, self.changes_ = Ledger(), {}
            if isinstance(source, ParquetSource):
                self._ledger = self.new_rows(source).ledger
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. Columns, scaling and cluster numbers stay as first fitted.

        Rows of Parquet files and tables that the model has learnt are passed over, so a retry counts nothing twice.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        source = self._open(X)
        return self.learn(source, self.new_rows(source) if isinstance(source, ParquetSource) else None, sample_weight)

    def new_rows(self, source: ParquetSource) -> NewRows:
        """The rows that the model has not learnt."""
        aligned = self.align(source)
        own_names = dict(zip(aligned.schema.names, source.schema.names, strict=True))
        return self._ledger.new_rows(source, [own_names[name] for name in self.columns_])

    def learn(self, source: Source, new: NewRows | None, sample_weight: Any) -> Self:
        """Learn from the `new` rows of a batch, or with None from all of them."""
        weights = self._weight_column if sample_weight is None else sample_weight
        unseen = new.source if new else source
        if unseen is not source and not (weights is None or isinstance(weights, str)):
            raise InputError("some of these rows were seen before, so give the weights as a column's name")
        before, moves = self.sizes_, np.zeros(self.n_clusters_)
        if new is None or new.source.n_rows:
            with self._all_or_nothing():
                moves = self._update(self.align(unseen).weighted(weights))
        self._ledger = new.ledger if new else self._ledger
        self.notes_ = []
        self.changes_ = self._changes(before, moves) | {"files_seen_before": new.n_files_seen if new else 0}
        self._remember_rows(self.align(source).weighted(weights))
        return self

    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre, or its cost there, in the clustered space. NaN if it has no place."""
        check_is_fitted(self)
        return self._map_rows(X, self._placer.to_centres, np.empty((0, self.n_clusters_), self._placer.dtype))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE, or total cost, of the rows that get a cluster."""
        tables = self.align(X).weighted(sample_weight).tables(self.columns_)
        return -(tables.map(self._placer.total_cost).reduce(total, "Scoring rows") or 0.0)

    @property
    def k_scores_(self) -> dict[int, float]:
        return self._choice.scores if self._choice else {}

    @property
    def k_choice_(self) -> KChoice | None:
        return self._choice

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        model = super().from_saved(saved)
        model._ledger = Ledger.from_state(saved["ledger"])
        model._choice = saved["k_choice"] and KChoice.from_state(saved["k_choice"])
        model.changes_ = saved["changes"]
        return model

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _shared_state(self) -> dict[str, Any]:
        return super()._shared_state() | {
            "ledger": self._ledger.to_state(),
            "k_choice": self._choice and self._choice.to_state(),
            "changes": self.changes_,
        }

    def _changes(self, before: np.ndarray, moves: np.ndarray) -> dict[str, Any]:
        ids = self.cluster_ids_.tolist()
        is_empty = self.sizes_ < min(1, 1e-3 * self.sizes_.mean())
        return {
            "moved": {str(ids[i]): round(float(moves[i]), 3) for i in np.flatnonzero(moves >= NOTABLE_MOVE)},
            "appeared": ids[len(before) :],
            "emptied": self.cluster_ids_[is_empty].tolist(),
        }

    def _check_k(self, largest: float = np.inf) -> None:
        super()._check_k(largest)
        check_count("the top of k_range", k_bounds(self.k_range, 0)[1], 2, largest)
        check_number("forgetting", self.forgetting, lambda share: 0 <= share <= 1, "from 0 to 1")
        if self._k() and self.k_range is not None:
            raise InputError("a range of k is for automatic k. Give either k or its range")

    def _explain_k(self) -> None:
        self._note_if_too_few("distinct row")
        if self._choice:
            for note in self._choice.notes(self.n_clusters_):
                self._note(note, warn=not self._choice.structured or self.n_clusters_ > 2)
