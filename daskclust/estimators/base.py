"""The base of all estimators: taking any input, and giving results in its kind."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array

from daskclust.errors import ClusteringWarning, InputError
from daskclust.estimators.named_frames import with_names
from daskclust.explain.profile import Profile
from daskclust.features.selection import as_names
from daskclust.io.inputs import open_source
from daskclust.io.source import RowFunction, Source
from daskclust.io.storage import PathLike, locate
from daskclust.methods import operations
from daskclust.methods.method import Method
from daskclust.methods.operations import Fit
from daskclust.model.levels import MAIN
from daskclust.model.model import Model
from daskclust.model.model_file import to_bytes
from daskclust.model.names import check_names, name_column, names_by_slot
from daskclust.model.numbering import renumbered
from daskclust.report.document import Report

if TYPE_CHECKING:
    import pandas as pd

NO_LABELS = np.empty(0, np.int32)


class Clusterer(ClusterMixin, BaseEstimator):
    """A scikit-learn estimator that also takes Arrow tables, Dask collections and Parquet paths."""

    method: ClassVar[Method]

    _fit: Fit | None = None
    _labels: np.ndarray | None = None
    """Those of the rows last learnt, if they were in memory. Otherwise `_source` can give them lazily."""
    _source: Source | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array, pandas or Polars DataFrame, Arrow table, Dask array, Dask DataFrame, or Parquet path(s)
        y : ignored
        sample_weight : array-like of shape (n_rows,), or the name of a column, optional
            A weight of four counts as four copies of the row.
        """
        source = self._open(X).weighted(sample_weight)
        return self._hold(operations.fit(self.method, source, self.get_params()), source)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and give `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any, level: str = MAIN) -> Any:
        """Each row's cluster: -1 for noise, and -2 for a row that cannot be placed.

        In-memory input gives a NumPy array, a Dask DataFrame a lazy Series, and other input a Dask array.
        `level` may be "coarse" or "fine", if the model was fitted with that.
        """
        return self._map_rows(X, self.model_.labeller(level).labels, NO_LABELS)

    def label(self, X: Any, column: str = "cluster", level: str = MAIN) -> Any:
        """The same kind of frame with a column of labels, and one of names if the clusters have any.

        Dask and Parquet input give a lazy frame.
        """
        clusters = self.model_.level(level)
        added = (column, name_column(column)) if clusters.names else (column,)
        source = self._align(X, find_types=False, added_columns=added)
        if taken := [name for name in added if name in source.schema.names]:
            raise InputError(f"the input already has a column {taken[0]!r}. Give the labels another name")
        frame = source.with_column(column, self.model_.labeller(level).labels, self.columns_)
        return with_names(names_by_slot(clusters), column, frame) if clusters.names else frame

    def name_clusters(self, names: Mapping[int, str]) -> Self:
        """Name some of the clusters, by their numbers. Others keep the names they have, and "" removes one."""
        check_names(self.model_.clusters, names)
        self._fit = replace(self._fitted(), model=self.model_.named(names))
        return self

    def describe(self, X: Any, level: str = MAIN, text_column: str | None = None) -> "pd.DataFrame":
        """A row for each cluster: its size in `X`, a plain description, and each column's typical value.

        Given a `text_column`, each cluster is described by its telling words there.
        """
        return self.profile(X, level, text_column).to_frame()

    def profile(self, X: Any, level: str = MAIN, text_column: str | None = None) -> Profile:
        """Label `X`, and summarise it by cluster in one pass, for `daskclust.plot`."""
        return operations.profile(self.model_, self._align(X), level, text_column)

    def report(
        self,
        X: Any,
        path: PathLike | None = None,
        *,
        title: str | None = None,
        totals: str | Sequence[str] | None = None,
        text_column: str | None = None,
    ) -> Report:
        """The command's page about the rows of `X`, as a string of HTML that a notebook shows.

        Parameters
        ----------
        X : as for `predict`
        path : path or URL, optional
            Also write the page there.
        title : str, optional
        totals : list of str, optional
            Give each cluster's sum and share of these columns.
        text_column : str, optional
            Describe the clusters by their telling words there.
        """
        from daskclust.estimators.reporting import make_report  # Most fits need no page.

        page = make_report(self.model_, self._align(X), title, as_names(totals), text_column, repr(self))
        if path is not None:
            storage, place = locate(path)
            storage.write(place, page.encode())
        return page

    def keep_numbers_of(self, previous: "Clusterer", X: Any) -> Self:
        """Renumber the clusters after those of an earlier model that share most rows of `X` with them.

        A number whose cluster has gone is not used again, so `cluster_ids_` may then have gaps.
        A cluster with no name takes that of the earlier one.
        """
        old_ids = self.cluster_ids_
        self._fit, new_ids = self._fitted().keep_numbers_of(previous.model_, self._open(X))
        if self._labels is not None:
            self._labels = renumbered(self._labels, old_ids, new_ids)
        return self

    def save(self, path: PathLike) -> None:
        """Write the model to a path or URL, for `daskclust.load`."""
        content = to_bytes(replace(self.model_, parameters=operations.plain(self.get_params())))
        storage, place = locate(path)
        storage.write(place, content)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        estimator = cls(**model.parameters)
        estimator._fit = Fit(model)
        return estimator

    @property
    def model_(self) -> Model:
        """All that was fitted. The other attributes are views of it."""
        return self._fitted().model

    @property
    def labels_(self) -> Any:
        """The labels of the rows last fitted: an array for in-memory input, and otherwise lazy."""
        if self._source:
            return self._map_rows(self._source, self._fitted().labeller().labels, NO_LABELS)
        if self._labels is None:
            raise AttributeError("labels_ is set by fit, and is not saved with a model. Use predict")
        return self._labels

    n_clusters_ = property(lambda self: len(self.model_.clusters.ids))
    cluster_ids_ = property(lambda self: self.model_.clusters.ids.copy())
    cluster_names_ = property(lambda self: dict(self.model_.clusters.names))
    sizes_ = property(lambda self: self.model_.clusters.sizes.copy())
    columns_ = property(lambda self: list(self.model_.pipeline.columns))
    left_out_ = property(lambda self: dict(self.model_.inputs.left_out))
    notes_ = property(lambda self: list(self.model_.diagnostics.notes))
    n_features_in_ = property(lambda self: len(self.model_.inputs.columns))

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.model_.inputs.are_named:
            raise AttributeError("feature_names_in_ is set only by a fit on named columns")
        return np.array(self.model_.inputs.columns, object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.get_params().get("missing") != "error"
        tags.input_tags.string = self.method.takes != "numbers"
        tags.input_tags.categorical = self.method.takes == "categories"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_fit": replace(self._fit, workspace=None)} if self._fit else state  # It may be on a cluster.

    def _fitted(self) -> Fit:
        if self._fit is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first")
        return self._fit

    def _hold(self, fit: Fit, source: Source) -> Self:
        """Nothing of the estimator changes before this, so one that fails or is interrupted stays as it was."""
        for text in fit.warnings:
            warnings.warn(text, ClusteringWarning, stacklevel=3)
        columns, labels = fit.model.pipeline.columns, fit.labels if source.eager else None
        if source.eager and (labels is None or len(labels) < sum(source.lengths(columns))):
            labels = source.map_rows(fit.labeller().labels, columns, NO_LABELS)
        self._fit, self._labels, self._source = fit, labels, None if source.eager else source
        return self

    def _map_rows(self, X: Any, function: RowFunction, like: np.ndarray) -> Any:
        return self._align(X, find_types=False).map_rows(function, self.columns_, like)

    def _align(self, X: Any, find_types: bool = True, added_columns: tuple[str, ...] = ()) -> Source:
        return self.model_.align(self._open(X, find_types, added_columns), type(self).__name__)

    def _open(self, X: Any, find_types: bool = True, added_columns: tuple[str, ...] = ()) -> Source:
        dtype = "numeric" if self.method.takes == "numbers" else None
        to_array = partial(check_array, dtype=dtype, ensure_all_finite=False, estimator=self)
        return open_source(X, to_array, find_types, added_columns)
