"""The two public estimators, for categorical and for mixed tables: their parameters, and the columns they take."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from daskclust.features.category_selection import choose_categorical, choose_mixed
from daskclust.features.layout import Layout
from daskclust.features.selection import ColumnSelection
from daskclust.io.source import Source
from daskclust.methods.categorical.algorithm import CoupledClusterer
from daskclust.methods.categorical.centres import CostModel
from daskclust.methods.checks import check_choice, check_number


class CoupledKModes(CoupledClusterer):
    """Clusters of categorical rows, under distances between values that are learnt from the other columns.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
    columns, exclude : list of str, optional
        The columns to cluster, of any flat type, and those to leave out. By default, a table's informative
        text, dictionary and boolean columns.
    column_weights : dict or list of float, optional
        Multiplies a column's cost. Zero leaves the column out.
    max_categories : int, default=256
        The most values kept of a column, by count. Others add no cost.
    missing : {"ignore", "skip", "impute", "error"}, default="ignore"
        For a null: add no cost, label the row -2, use the commonest value, or stop.
    k_range : (int, int), optional
        The smallest and largest automatic k. Either may be None: 2 to min(sqrt(n), 32) by default. With only
        a low end, the top is at least min(2 * low, low + 32).
    dissimilarity : {"coupled", "cado"}, default="coupled"
    centers : {"distribution", "mode"}, default="distribution"
    init : {"search", "density-peaks"}, default="search"
        The second choice of these three is the method as published.
    forgetting : float, default=0
        The share of the earlier rows' weight that each `partial_fit` forgets.
    max_iter : int, default=100

    Attributes
    ----------
    modes_, value_shares_, nmi_ : DataFrame
    value_distances_ : dict of DataFrame
    inertia_ : float
    cost_history_ : list of float
        The cost after each pass.
    labels_, cluster_centers_, n_clusters_, sizes_, n_iter_, columns_, left_out_, notes_, k_scores_, changes_
    """

    method = "kmodes"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        columns: Any = None,
        exclude: Any = None,
        column_weights: Any = None,
        max_categories: int = 256,
        missing: str = "ignore",
        k_range: Any = None,
        dissimilarity: str = "coupled",
        centers: str = "distribution",
        init: str = "search",
        forgetting: float = 0.0,
        max_iter: int = 100,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.exclude = exclude
        self.column_weights = column_weights
        self.max_categories = max_categories
        self.missing = missing
        self.k_range = k_range
        self.dissimilarity = dissimilarity
        self.centers = centers
        self.init = init
        self.forgetting = forgetting
        self.max_iter = max_iter

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _choose(self, source: Source) -> tuple[ColumnSelection, list[str]]:
        return choose_categorical(source, self.columns, self.exclude), []

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("dissimilarity", self.dissimilarity, ("coupled", "cado"))
        check_choice("centers", self.centers, ("distribution", "mode"))
        check_choice("init", self.init, ("search", "density-peaks"))


class CoupledKPrototypes(CoupledClusterer):
    """Clusters of mixed rows: the squared distance between numbers, plus `CoupledKModes`' cost of categories.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
    columns, exclude : list of str, optional
        By default, a table's informative numeric and categorical columns.
    categorical : list of str, optional
        Numeric columns to treat as categories. Text, dictionary and boolean columns always are.
    gamma : float, default=1
        The variance of an average category, beside a standardised number's 1.
    scale : {"standard", "robust", None}, default="standard"
        Numbers must be scaled for `gamma` to mean the same on any table.
    column_weights, max_categories, missing, k_range, forgetting, max_iter
        As for `CoupledKModes`, as are the attributes.
    """

    method = "kprototypes"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        columns: Any = None,
        exclude: Any = None,
        categorical: Any = None,
        gamma: float = 1.0,
        scale: str | None = "standard",
        column_weights: Any = None,
        max_categories: int = 256,
        missing: str = "ignore",
        k_range: Any = None,
        forgetting: float = 0.0,
        max_iter: int = 100,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.exclude = exclude
        self.categorical = categorical
        self.gamma = gamma
        self.scale = scale
        self.column_weights = column_weights
        self.max_categories = max_categories
        self.missing = missing
        self.k_range = k_range
        self.forgetting = forgetting
        self.max_iter = max_iter

    def _choose(self, source: Source) -> tuple[ColumnSelection, list[str]]:
        return choose_mixed(source, self.columns, self.exclude, self.categorical)

    def _weigh(self, layout: Layout) -> CostModel:
        cost_model = super()._weigh(layout)
        shares = cost_model.shares(cost_model.counts)
        pairs = zip(self._coupling.distances, layout.vocabulary.spans, strict=True)
        variance = sum(shares[span] @ table @ shares[span] / 2 for table, span in pairs) / max(layout.n_codes, 1)
        return replace(cost_model, distances=[table * self.gamma / (variance or 1) for table in cost_model.distances])

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("gamma", self.gamma, lambda gamma: 0 < gamma < np.inf, "above zero")
