"""CoupledKModes and CoupledKPrototypes."""

import pandas as pd

from daskclust.estimators.updatable import UpdatableClusterer
from daskclust.methods.categorical import frames
from daskclust.methods.categorical.parameters import KMODES, KPROTOTYPES, KModesParameters, KPrototypesParameters


class CoupledClusterer(UpdatableClusterer):
    @property
    def modes_(self) -> pd.DataFrame:
        """Each cluster's commonest value in each category, and its mean in each number."""
        values = frames.centre_values(self.model_.pipeline, self.model_.state.cost_model, self.model_.predictor.totals)
        return pd.DataFrame(values, pd.Index(self.cluster_ids_, name="cluster"), dtype=object).infer_objects()

    @property
    def value_shares_(self) -> pd.DataFrame:
        """Each value's share of each cluster, under columns of (column, value)."""
        model, clusters = self.model_, pd.Index(self.cluster_ids_, name="cluster")
        return frames.value_shares(model.pipeline, model.state.cost_model, model.predictor.totals, clusters)

    @property
    def nmi_(self) -> pd.DataFrame:
        """The normalised mutual information of each pair of categorical columns."""
        return frames.nmi_table(self.model_.pipeline, self.model_.state.coupling.nmi)

    @property
    def value_distances_(self) -> dict[str, pd.DataFrame]:
        """For each categorical column, the learnt distances between its values, before any column weight."""
        return frames.distance_tables(self.model_.pipeline, self.model_.state.coupling.distances)

    cluster_centers_ = property(lambda self: self.modes_.to_numpy())
    cost_history_ = property(lambda self: list(self.model_.state.costs))
    inertia_ = property(lambda self: self.cost_history_[-1])
    n_iter_ = property(lambda self: len(self.cost_history_))


class CoupledKModes(KModesParameters, CoupledClusterer):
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
    min_cluster_size, coarse, fine
        As for `GridKMeans`.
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
        The total cost, which is the SSE in the space of the learnt distances.
    cost_history_ : list of float
        The cost after each pass.
    labels_, cluster_centers_, n_clusters_, sizes_, n_iter_, columns_, left_out_, notes_, k_scores_, changes_
    """

    method = KMODES


class CoupledKPrototypes(KPrototypesParameters, CoupledClusterer):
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
    scale : {"standard", "auto", "robust", None}, default="standard"
        Numbers must be scaled for `gamma` to mean the same on any table.
    criterion : {"auto", "likelihood"}, default="auto"
        Automatic k gives stable segments unless classes stand apart; or always the likeliest classes.
    column_weights, max_categories, missing, k_range, min_cluster_size, coarse, fine, forgetting, max_iter
        As for `CoupledKModes`, as are the attributes.
    """

    method = KPROTOTYPES
