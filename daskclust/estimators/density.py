"""DPOPTICS."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from daskclust.errors import InputError, listed
from daskclust.estimators.base import Clusterer
from daskclust.methods import operations
from daskclust.methods.density.algorithm import extract, extraction_rule
from daskclust.methods.density.extraction.rules import core_distances
from daskclust.methods.density.graph import Graph
from daskclust.methods.density.parameters import OPTICS, DensityParameters
from daskclust.model.predictor import UNPLACED

EXTRACTION_PARAMETERS = {"n_clusters", "extraction", "eps", "min_cluster_size", "assign_noise", "coarse", "fine"}


class DPOPTICS(DensityParameters, Clusterer):
    """Density clustering, for clusters of any shape, with no eps to choose.

    It is exact, but for wide rows such as embeddings: from 100 columns, or from 17 with over 100,000 rows.
    Their clusters come from a projected sample, unless by `eps` or by levels.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
    min_samples : int, optional
        The rows in a core row's neighbourhood, itself included as in scikit-learn, so the K-dist is that to
        the ``min_samples - 1``-th nearest other row. By default 6, or 5 with `eps` or by levels.
        With 1, every row is core within an `eps`, and density is measured as with 2.
    min_cluster_size : int or float, optional
        Rows, or a share if below 1. By default ``0.4 * sqrt(n)``, or ``0.75 * sqrt(n)`` by levels, or no limit
        with a single `eps`. Wide rows have a lower default. It counts a cluster's rows before any are set
        aside as noise; with `eps` or by levels, it counts only the core rows.
    extraction : {"stability", "levels"}, default="stability"
        "stability" cuts the tree at the valleys that stand out most. "levels" is the method as published.
    eps : float or list of float, optional
        One value gives DBSCAN's clusters. A list gives each density level its own.
    coarse, fine : int or "auto", optional
        Also keep a level of so many clusters, from fewer or more cuts of the same hierarchy.
    assign_noise : bool, default=False
        Give each noise row the cluster of its nearest core row.
    metric : {"euclidean", "cosine", "haversine"}, default="euclidean"
        "haversine" takes latitude and longitude in degrees, and measures in kilometres.
    columns, exclude, scale, column_weights, missing
        As for `GridKMeans`.
    tile_size : int, optional
        The rows in a tile, which sets the memory of a task.

    Attributes
    ----------
    labels_, n_clusters_, sizes_, columns_, left_out_, notes_
    cluster_centers_ : ndarray
        Each cluster's mean, in the original units. It need not lie inside the cluster.
    eps_ : ndarray
        How far from each cluster's core a row may lie and still belong to it.
    agreement_ : float
        The share of the fitted rows for which `predict` gives their label in `labels_`.
    ordering_, reachability_, core_distances_, levels_ : ndarray of shape (n_rows,)
        Made on the driver on first use, and not saved with the model. Always from the exact tree.
    """

    method = OPTICS

    cluster_centers_ = property(lambda self: self.model_.predictor.centres.copy())
    eps_ = property(lambda self: self.model_.predictor.eps.copy())
    agreement_ = property(lambda self: self.model_.state.agreement)
    min_samples_ = property(lambda self: self.model_.state.min_samples)

    def extract(self, **parameters: Any) -> Self:
        """Find the clusters again from the fitted tiles and tree, with other values of the parameters that act on it.

        Those are `n_clusters`, `extraction`, `eps`, `min_cluster_size`, `assign_noise`, `coarse` and `fine`.
        `min_samples_` stays as fitted, even where a fresh fit would take another default.
        """
        graph = self._graph()
        if fixed := parameters.keys() - EXTRACTION_PARAMETERS:
            raise InputError(f"{listed(sorted(fixed))} shapes the tree itself. Fit again to change it")
        checked = operations.checked_parameters(OPTICS, self.get_params() | parameters)
        fit = operations.as_fit(OPTICS, graph.source, checked, extract(graph, checked, self.left_out_))
        return self._hold(fit, graph.source).set_params(**parameters)

    @property
    def ordering_(self) -> np.ndarray:
        """The rows in OPTICS order, with any that could not be placed last."""
        return self._graph().ordering.order

    @property
    def reachability_(self) -> np.ndarray:
        """Each row's mutual reachability from the rows before it in `ordering_`."""
        return self._graph().metric.from_chords(self._graph().ordering.reachability)

    @property
    def core_distances_(self) -> np.ndarray:
        graph = self._graph()
        return graph.metric.from_chords(
            graph.by_row(core_distances(graph.whole_tree(spread=False), graph.min_samples), np.nan)
        )

    @property
    def levels_(self) -> np.ndarray:
        """Each row's density level, from 0 for the densest."""
        graph = self._graph()
        rule = extraction_rule(DensityParameters(**self.model_.parameters), graph.metric, graph.pipeline.width)
        return graph.by_row(rule.levels(graph.whole_tree(rule.spreads_copies)).of_point, UNPLACED)

    def _graph(self) -> Graph:
        if not isinstance(graph := self._fitted().workspace, Graph):
            raise NotFittedError("this needs the tree, which only a model fitted in this process has")
        return graph
