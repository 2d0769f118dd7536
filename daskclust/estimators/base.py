"""The base of all estimators: taking input, labelling it, and saving."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from daskclust.engine.partitions import numbered, total
from daskclust.errors import ClusteringWarning, InputError, listed
from daskclust.explain.profile import Profile
from daskclust.explain.tally import Tallier, Tally
from daskclust.features.completeness import require_most_placed
from daskclust.features.selection import ColumnSelection, weights_by_column
from daskclust.formatting import counted
from daskclust.io.inputs import open_source
from daskclust.io.source import RowFunction, Source
from daskclust.io.storage import PathLike
from daskclust.methods.checks import check_count
from daskclust.model.model_file import write_model
from daskclust.model.numbering import Renumbered, count_shared, inherit_numbers, renumbered
from daskclust.model.predictor import Placer, labels_of

if TYPE_CHECKING:
    import pandas as pd

NO_LABELS = np.empty(0, np.int32)


class Clusterer(ClusterMixin, BaseEstimator, ABC):
    """A scikit-learn estimator that also takes Arrow tables, Dask collections and Parquet paths."""

    method: ClassVar[str]
    _array_dtype: ClassVar[Any] = "numeric"

    _placer: Any
    _source: Source | None = None
    _labels: Any = None
    _next_id: int
    _weight_column: str | None = None

    n_clusters: int | str
    column_weights: Any

    n_clusters_: int
    cluster_ids_: np.ndarray
    sizes_: np.ndarray
    left_out_: dict[str, str]
    notes_: list[str]
    baseline_: dict[str, list[float]]
    """The fitted clusters' ids, sizes and, after a job, mean distances: what drift is measured from."""

    @abstractmethod
    def _fit(self, source: Source) -> None:
        """Set `_placer` and the fitted attributes."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """What the model file must hold, beyond the parameters and what all models share."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...

    @abstractmethod
    def _renumber(self, order: np.ndarray) -> None:
        """Make the cluster at position ``order[i]`` the one at position i."""

    @abstractmethod
    def has_structure(self) -> bool | None:
        """Whether the fitted rows were grouped better than chance would group them. None if that is unknown."""

    @abstractmethod
    def describe_centres(self) -> dict[str, list[Any]]:
        """Each cluster's typical value in each column, in the original units."""

    @abstractmethod
    def evidence(self) -> dict[str, Any]:
        """The method's own results, as plain data for summary.json."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array, DataFrame, Arrow table, Dask array, Dask DataFrame, or Parquet path(s)
        y : ignored
        sample_weight : array-like of shape (n_rows,), or the name of a column, optional
            A weight of four counts as four copies of the row.
        """
        source = self._open(X).weighted(sample_weight)
        with self._all_or_nothing():
            self._forget_clusters()
            self._fit(source)
            self._weight_column = source.weight_column
            self._remember_columns(source.schema.names, source.named)
            self._remember_rows(source)
            self._set_baseline()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and give `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """Each row's cluster: -1 for noise, and -2 for a row that cannot be placed.

        In-memory input gives a NumPy array, a Dask DataFrame a lazy Series, and other input a Dask array.
        """
        return self._map_rows(X, partial(labels_of, self.placer()), NO_LABELS)

    def label(self, X: Any, column: str = "cluster") -> Any:
        """The same frame with one more column, of labels. Dask and Parquet input give a lazy frame."""
        source = self.align(self._open(X, find_types=False))
        if column in source.schema.names:
            raise InputError(f"the input already has a column {column!r}. Give the labels another name")
        return source.with_column(column, partial(labels_of, self.placer()), self.columns_)

    def describe(self, X: Any) -> "pd.DataFrame":
        """A row for each cluster: its size in `X`, a plain description, and each column's typical value."""
        return self.profile(X).to_frame()

    def profile(self, X: Any) -> Profile:
        """Label `X`, and summarise it by cluster in one pass, for `daskclust.plot`."""
        source = self.align(X)
        tallier = Tallier.plan(self.placer(), self.cluster_ids_, source)
        tables = numbered(source.read(tallier.sampled), source.lengths(tallier.sampled))
        if (tally := tables.map(tallier.place_and_tally).reduce(tallier.merge, "Describing clusters")) is None:
            raise InputError("the input has no rows")
        require_most_placed(tally.counts[0], tally.counts.sum(), tally.gaps)
        return self.profile_of(tally)

    def profile_of(self, tally: Tally) -> Profile:
        """The same from a tally that was taken while the rows were labelled."""
        if tally.sample is None:
            raise InputError("a column has a type or a value that cannot be sampled")
        return Profile(
            tally, tally.sample.by_label(), self.cluster_ids_, self.columns_, self._categorical(), self._embed
        )

    def keep_numbers_of(self, previous: "Clusterer", X: Any) -> Self:
        """Renumber the clusters after those of an earlier model that share most rows of `X` with them.

        A number whose cluster has gone is not used again, so `cluster_ids_` may then have gaps.
        """
        source = previous.align(self.align(X))
        columns = list(dict.fromkeys([*self.columns_, *previous.columns_]))
        count = partial(count_shared, previous.placer(), previous.cluster_ids_, self.placer(), self.cluster_ids_)
        numbers = inherit_numbers(source.read(columns).map(count).reduce(total, "Matching cluster numbers").toarray())
        fresh = previous._next_id + np.arange(self.n_clusters_)
        ids = np.concatenate([previous.cluster_ids_, fresh])[numbers]
        if self._labels is not None:
            self._labels = renumbered(self._labels, self.cluster_ids_, ids)
        self._renumber(np.argsort(ids))
        self.cluster_ids_, self._next_id = np.sort(ids), max(previous._next_id, int(ids.max(initial=-1)) + 1)
        self._set_baseline()
        return self

    def save(self, path: PathLike) -> None:
        """Write the model to a path or URL, for `daskclust.load`."""
        check_is_fitted(self)
        write_model(path, self._shared_state() | {"state": self._state()})

    def plain_parameters(self) -> dict[str, Any]:
        """The parameters as JSON can hold them."""
        return {name: _plain(value) for name, value in self.get_params().items()}

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        model = cls(**saved["parameters"])
        model._remember_columns(saved["input_columns"], saved["named"])
        model.left_out_, model.notes_, model.cluster_ids_ = saved["left_out"], saved["notes"], saved["cluster_ids"]
        model._weight_column, model.baseline_ = saved["weight_column"], saved["baseline"]
        model._next_id = saved["next_id"]
        model._set_sizes(saved["sizes"])
        model._restore(saved["state"])
        return model

    def placer(self, fitted_rows: bool = False) -> Placer:
        """What labels Arrow tables on the workers. `fitted_rows` says that they are the rows just fitted."""
        check_is_fitted(self)
        placer = self._exact_placer() if fitted_rows else self._placer
        is_plain = np.array_equal(self.cluster_ids_, np.arange(self.n_clusters_))
        return placer if is_plain else Renumbered(placer, self.cluster_ids_)

    @property
    def columns_(self) -> list[str]:
        """The columns that were clustered."""
        return self.placer().encoder.columns

    @property
    def labels_(self) -> Any:
        """The labels of the rows last fitted: an array for in-memory input, and otherwise lazy."""
        if self._labels is None and self._source is None:
            raise AttributeError("labels_ is set by fit, and is not saved with a model. Use predict")
        return self._fitted_labels(self._source) if self._source else self._labels

    def align(self, X: Any) -> Source:
        """Open input that has the model's columns. They go by position only if one side has no names."""
        columns, source = self.columns_, self._open(X)
        named, width = hasattr(self, "feature_names_in_"), len(source.schema)
        if source.named and (named or set(columns) <= set(source.schema.names)):
            source.require(columns)
            return source
        if width == self.n_features_in_:
            return source.renamed(self._input_columns, named)
        if named and width == len(columns):
            return source.renamed(columns, named)
        raise InputError(
            f"X has {width} features, but {type(self).__name__} is expecting {self.n_features_in_} "
            f"features as input. It clusters the columns {listed(columns)}"
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = getattr(self, "missing", "skip") != "error"
        return tags

    def _shared_state(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "parameters": self.plain_parameters(),
            "input_columns": self._input_columns,
            "named": hasattr(self, "feature_names_in_"),
            "left_out": self.left_out_,
            "notes": self.notes_,
            "sizes": self.sizes_,
            "baseline": self.baseline_,
            "cluster_ids": self.cluster_ids_,
            "next_id": self._next_id,
            "weight_column": self._weight_column,
        }

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the model as it was if the block fails or is interrupted."""
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _forget_clusters(self) -> None:
        self.notes_, self.cluster_ids_, self._next_id = [], np.arange(0), 0

    def _k(self) -> int | None:
        """The number of clusters asked for, if it is not automatic."""
        return None if self.n_clusters == "auto" else int(self.n_clusters)

    def _check_k(self, largest: float = np.inf) -> None:
        if not (isinstance(self.n_clusters, str) and self.n_clusters == "auto"):
            check_count("n_clusters, unless 'auto',", self.n_clusters, 1, largest)

    def _weigh_columns(self, source: Source, choice: ColumnSelection) -> dict[str, float]:
        """The weight of each numeric column to cluster. Why the others were left out is recorded."""
        weights = weights_by_column(self.column_weights, choice, source.schema.names)
        choice.require_any("numeric")
        self.left_out_ = choice.left_out
        return weights

    def _embed(self, table: pa.Table) -> np.ndarray:
        """The rows that can be placed, as points in the space that was clustered."""
        return self._placer.encoder.encode(table)[0]

    def _categorical(self) -> list[str]:
        return []

    def _exact_placer(self) -> Placer:
        return self._placer

    def _set_sizes(self, sizes: np.ndarray) -> None:
        """Record the clusters' weights, and give any new cluster a number never used before."""
        self.sizes_ = sizes.astype(np.int64) if np.array_equal(sizes, sizes.round()) else sizes
        self.n_clusters_, n_new = len(sizes), len(sizes) - len(self.cluster_ids_)
        self.cluster_ids_ = np.concatenate([self.cluster_ids_, self._next_id + np.arange(n_new)])
        self._next_id += n_new

    def _set_baseline(self) -> None:
        self.baseline_ = {"ids": self.cluster_ids_.tolist(), "sizes": self.sizes_.tolist(), "distances": []}

    def _fitted_labels(self, source: Source) -> Any:
        return self._map_rows(source, partial(labels_of, self.placer(fitted_rows=True)), NO_LABELS)

    def _map_rows(self, X: Any, function: RowFunction, like: np.ndarray) -> Any:
        return self.align(self._open(X, find_types=False)).map_rows(function, self.columns_, like)

    def _note(self, note: str, warn: bool = True) -> None:
        self.notes_.append(note)
        if warn:
            warnings.warn(note, ClusteringWarning, stacklevel=4)

    def _note_if_too_few(self, noun: str) -> None:
        if self.n_clusters_ < (wanted := self._k() or 0):
            self._note(f"The data has only {counted(self.n_clusters_, noun)}, and so that many clusters, not {wanted}.")

    def _open(self, X: Any, find_types: bool = True) -> Source:
        to_array = partial(check_array, dtype=self._array_dtype, ensure_all_finite=False, estimator=self)
        return open_source(X, to_array, find_types)

    def _remember_columns(self, names: list[str], named: bool) -> None:
        self._input_columns, self.n_features_in_ = names, len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, object)

    def _remember_rows(self, source: Source) -> None:
        self._labels, self._source = (self._fitted_labels(source), None) if source.eager else (None, source)


def _plain(value: Any) -> Any:
    if hasattr(value, "items") and not hasattr(value, "columns"):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, str) or not np.iterable(value):
        return value.item() if isinstance(value, np.generic) else value
    return [_plain(item) for item in (np.asarray(value) if hasattr(value, "columns") else value)]
