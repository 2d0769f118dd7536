"""GridKMeans."""

from sklearn.utils import Tags

from daskclust.estimators.updatable import UpdatableClusterer
from daskclust.methods.kmeans.algorithm import decoded_centres
from daskclust.methods.kmeans.parameters import KMEANS, KMeansParameters


class GridKMeans(KMeansParameters, UpdatableClusterer):
    """K-means on a variable grid, for data of any size.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
    columns, exclude : list of str, optional
        The columns to cluster, and those to leave out. By default, a table's informative numeric ones.
    scale : {None, "auto", "standard", "robust"}, default=None
        "auto" shapes skewed columns and limits extreme values, as the command does. The others divide each
        column by its standard deviation or interquartile range. Lists are never scaled.
    column_weights : dict or list of float, optional
        Multiplies a column's share of the squared distance. Zero leaves the column out.
    metric : {"euclidean", "cosine"}, default="euclidean"
    missing : {"skip", "ignore", "impute", "error"}, default="skip"
        For a null, NaN or infinite feature: label the row -2; go by its other features, if it has at least
        half; use the column's mean; or stop.
    k_range : (int, int), optional
        The smallest and largest automatic k. Either may be None: 2 to min(sqrt(n), 64) by default. With only
        a low end, the top is at least min(2 * low, low + 64).
    min_cluster_size : int, float or "auto", optional
        The fewest rows in a cluster, or a share if below 1. "auto" allows a handful only if it stands apart,
        and is the default with automatic k.
    coarse, fine : int or "auto", optional
        Add a nested level of fewer or of more clusters, for ``predict(X, level=...)``.
    criterion : {"auto", "balanced", "bwp"}, default="auto"
        How automatic k is scored. "balanced" looks only for separate groups, and "auto" falls back on stable
        segments. "bwp" is the published index.
    init : "grid", "network" or array of shape (n_clusters, n_features), default="grid"
        Seed from dense cells, from network features, or from centres in the original units.
    similarity : {"inverse-distance", "cosine"}, default="inverse-distance"
        The weight of a link, for ``init="network"``.
    grid : {"nested", "product"}, default="nested"
        "product", with ``search=False``, is the method as published.
    search : bool, default=True
        Improve the seeds by adding and removing centres on the summary.
    strategy : {"passes", "one-pass"}, default="passes"
        "one-pass" reads the data once. Its result may depend on the partitioning.
    outlier_fraction : float, default=0
        The share of rows, farthest from their centres, to ignore and label -1.
    forgetting : float, default=0
        The share of the earlier rows' weight that each `partial_fit` forgets.
    max_iter : int, default=300
        The most passes over all rows.
    tol : float or "auto", default="auto"
        Passes stop when moving the centres would lower the SSE by less than this share. "auto" is 3e-6. With 100
        columns or more, or over 256 clusters, it is from 0.0001 to 0.002, by the cost of a pass.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_dimensions)
        In the original units; unit vectors under the cosine metric.
    inertia_ : float
        The SSE in the space that was clustered. After an update, or a one-pass fit of rows that are not in memory,
        it comes from the summary, and so is an upper bound.
    labels_, n_clusters_, sizes_, n_iter_, columns_, left_out_, notes_
    k_scores_ : dict
        The score of every k tried. Empty if k was given.
    changes_ : dict
        What the last `partial_fit` moved, added or emptied.
    """

    method = KMEANS

    cluster_centers_ = property(lambda self: decoded_centres(self.model_))
    inertia_ = property(lambda self: self.model_.state.inertia)
    n_iter_ = property(lambda self: self.model_.state.n_iter)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
