"""DPOPTICS: an exact spanning tree over spatial tiles, and clusters extracted from it."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from daskclust.errors import InputError, listed
from daskclust.estimators.base import Clusterer
from daskclust.explain.profile import Profile
from daskclust.explain.tally import Tally
from daskclust.features.fitting import Recipe
from daskclust.features.pipeline import Space
from daskclust.features.selection import choose_numeric
from daskclust.io.source import Source
from daskclust.methods.checks import check_choice, check_count, check_number
from daskclust.methods.density.diagnostics import DensityProfile, density_profile
from daskclust.methods.density.extraction.borders import attach_borders
from daskclust.methods.density.extraction.exemplars import Exceptions, Exemplars
from daskclust.methods.density.extraction.rules import Cores, Rule, core_distances
from daskclust.methods.density.extraction.select_exemplars import Selection, select_exemplars
from daskclust.methods.density.graph import Graph
from daskclust.methods.density.metric import Embedding, keep_coordinates
from daskclust.methods.density.predictor import DensityPlacer
from daskclust.model.numbering import by_falling_size, renumbered
from daskclust.model.predictor import UNPLACED

EXTRACTION_PARAMETERS = ("n_clusters", "extraction", "eps", "min_cluster_size", "assign_noise")


class DPOPTICS(Clusterer):
    """Exact density clustering, for clusters of any shape, with no eps to choose.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
    min_samples : int, optional
        The rows in a core row's neighbourhood, itself included as in scikit-learn, so the K-dist is that to
        the ``min_samples - 1``-th nearest other row. By default 6, or 5 with `eps` or by levels.
        With 1, every row is core within an `eps`, and density is measured as with 2.
    min_cluster_size : int, optional
        By default ``max(5, 0.75 * sqrt(n))``, or no limit with a single `eps`.
    extraction : {"stability", "levels"}, default="stability"
        "levels" is the method as published.
    eps : float or list of float, optional
        One value gives DBSCAN's clusters. A list gives each density level its own.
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
        Made on the driver on first use, and not saved with the model.
    """

    method = "optics"
    _placer: DensityPlacer
    _graph: Graph | None = None
    _exceptions: Exceptions | None = None

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        min_samples: int | None = None,
        min_cluster_size: int | None = None,
        extraction: str = "stability",
        eps: Any = None,
        assign_noise: bool = False,
        metric: str = "euclidean",
        columns: Any = None,
        exclude: Any = None,
        scale: str | None = None,
        column_weights: Any = None,
        missing: str = "skip",
        tile_size: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_samples = min_samples
        self.min_cluster_size = min_cluster_size
        self.extraction = extraction
        self.eps = eps
        self.assign_noise = assign_noise
        self.metric = metric
        self.columns = columns
        self.exclude = exclude
        self.scale = scale
        self.column_weights = column_weights
        self.missing = missing
        self.tile_size = tile_size

    def _fit(self, source: Source) -> None:
        self._check_parameters()
        embedding = self._embedding(source)
        self.min_samples_ = self.min_samples or self._rule(embedding).default_min_samples
        self._graph = Graph(source, embedding, self._k_dist_rank(), self.tile_size)
        self._extract(self._graph)

    def _extract(self, graph: Graph) -> None:
        rule, tiling = self._rule(graph.embedding), graph.tiling
        tree = graph.tree(rule.spreads_copies)
        cores = rule.cores(tree, self.min_samples_)
        reach = np.full(len(cores.eps), np.inf) if self.assign_noise else cores.eps
        attach_borders(tiling, cores.labels, reach)
        selection = select_exemplars(tiling, cores.labels, tree.core, reach, exact_noise=rule.eps is not None)
        self._adopt(graph.embedding, cores, selection)
        self._renumber(by_falling_size(self.sizes_, selection.clusters.means))
        self._explain()

    def extract(self, **parameters: Any) -> Self:
        """Find the clusters again from the fitted tree, with other values of the parameters that act on it.

        Those are `n_clusters`, `extraction`, `eps`, `min_cluster_size` and `assign_noise`.
        `min_samples_` stays as fitted, even where a fresh fit would take another default.
        """
        graph = self._fitted_graph()
        if fixed := parameters.keys() - set(EXTRACTION_PARAMETERS):
            raise InputError(f"{listed(sorted(fixed))} shapes the tree itself. Fit again to change it")
        with self._all_or_nothing():
            self.set_params(**parameters)._check_parameters()
            self._forget_clusters()
            self._extract(graph)
            self._remember_rows(graph.source)
            self._set_baseline()
        return self

    @property
    def ordering_(self) -> np.ndarray:
        """The rows in OPTICS order, with any that could not be placed last."""
        return self._fitted_graph().walk[0]

    @property
    def reachability_(self) -> np.ndarray:
        """Each row's mutual reachability from the rows before it in `ordering_`."""
        graph = self._fitted_graph()
        return graph.embedding.from_chords(graph.walk[1])

    @property
    def core_distances_(self) -> np.ndarray:
        graph = self._fitted_graph()
        core = core_distances(graph.tree(spread=False), self.min_samples_)
        return graph.embedding.from_chords(graph.by_row(core, np.nan))

    @property
    def levels_(self) -> np.ndarray:
        """Each row's density level, from 0 for the densest."""
        graph = self._fitted_graph()
        rule = self._rule(graph.embedding)
        return graph.by_row(rule.levels(graph.tree(rule.spreads_copies)).of_point, UNPLACED)

    def density_profile(self) -> DensityProfile:
        """The K-dist curve and the reachability plot, of a bounded sample."""
        check_is_fitted(self)
        found = density_profile(self._placer, self._k_dist_rank(), np.size(self.eps) if np.ndim(self.eps) else 0)
        return found._replace(labels=renumbered(found.labels, np.arange(self.n_clusters_), self.cluster_ids_))

    def profile_of(self, tally: Tally) -> Profile:
        return replace(super().profile_of(tally), coordinates=self.columns_ if self.metric == "haversine" else None)

    def has_structure(self) -> bool | None:
        return self._structured

    def describe_centres(self) -> dict[str, list[Any]]:
        return self._placer.embedding.space.readable(self.cluster_centers_)

    def evidence(self) -> dict[str, Any]:
        scaled = self._placer.embedding.space.is_scaled(self.scale)
        return {"scaled": scaled, "eps": self.eps_.tolist(), "agreement": self.agreement_}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_graph": None}  # Its tiles may live on a cluster.

    def _k_dist_rank(self) -> int:
        """With `min_samples` of 1 the nearest other row gives the same tree, and unlike zero it measures density."""
        return max(self.min_samples_ - 1, 1)

    def _fitted_graph(self) -> Graph:
        if self._graph is None:
            raise NotFittedError("this needs the tree, which only a model fitted in this process has")
        return self._graph

    def _embedding(self, source: Source) -> Embedding:
        choice = choose_numeric(source, self.columns, self.exclude)
        if self.metric == "haversine":
            keep_coordinates(choice, is_named=self.columns is not None)
        recipe = Recipe(self._weigh_columns(source, choice), self.scale, self.missing, self.metric == "cosine")
        return Embedding(replace(recipe.fit(source), dtype="float64"), self.metric)

    def _rule(self, embedding: Embedding) -> Rule:
        eps = None if self.eps is None else list(map(embedding.to_chord, np.ravel(self.eps)))
        is_by_levels = self.extraction == "levels" or np.ndim(self.eps) > 0
        return Rule(is_by_levels, eps, self._k(), self.min_cluster_size, embedding.dimension)

    def _adopt(self, embedding: Embedding, cores: Cores, selection: Selection) -> None:
        exemplars, self._exceptions, self.agreement_, clusters = selection
        self._placer, self._structured = DensityPlacer(embedding, exemplars), cores.structured
        self.cluster_centers_, self.eps_ = embedding.decode(clusters.means), embedding.from_chords(cores.eps)
        self._set_sizes(clusters.weights)

    def _exact_placer(self) -> DensityPlacer:
        return replace(self._placer, exceptions=self._exceptions)

    def _renumber(self, order: np.ndarray) -> None:
        places, exemplars = (np.arange(len(order)), np.argsort(order)), self._placer.exemplars
        exemplars = replace(exemplars, labels=renumbered(exemplars.labels, *places))
        self._placer = replace(self._placer, exemplars=exemplars)
        if self._exceptions:
            self._exceptions = self._exceptions._replace(labels=renumbered(self._exceptions.labels, *places))
        self.sizes_, self.eps_ = self.sizes_[order], self.eps_[order]
        self.cluster_centers_ = self.cluster_centers_[order]

    def _explain(self) -> None:
        if self._structured is False and not self._k():
            found = (
                "one cluster" if self.n_clusters_ == 1 else "too few distinct rows to tell these clusters from chance"
            )
            self._note(f"The data shows no cluster structure beyond chance: it has {found}.")
        if not self.n_clusters_:
            self._note("Every row is noise. Raise eps, or lower min_samples or min_cluster_size.")
        self._note_if_too_few("dense group")
        if self.agreement_ < 0.99:
            self._note(
                f"The clusters are so intricate that the model predicts only {self.agreement_:.1%} of their labels."
            )

    def _check_parameters(self) -> None:
        self._check_k()
        for name, low, high in (("min_samples", 1, 1000), ("min_cluster_size", 1, np.inf), ("tile_size", 1, np.inf)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low, high)
        for eps in () if self.eps is None else np.ravel(self.eps) if np.size(self.eps) else [self.eps]:
            check_number("eps", eps, lambda value: 0 < value < np.inf, "one or more distances above zero")
        check_choice("extraction", self.extraction, ("stability", "levels"))
        check_choice("assign_noise", self.assign_noise, (True, False))
        check_choice("metric", self.metric, ("euclidean", "cosine", "haversine"))
        check_choice("missing", self.missing, ("skip", "impute", "error"))
        if self._k() and (self.eps is not None or self.extraction == "levels"):
            raise InputError("n_clusters cannot be combined with eps or with extraction by levels. Give one of them")
        if self.metric == "haversine" and (self.scale or self.column_weights is not None):
            raise InputError("coordinates cannot be scaled or weighted. Leave scale and column_weights unset")

    def _state(self) -> dict[str, Any]:
        return {
            "space": self._placer.embedding.space.to_state(),
            "metric": self._placer.embedding.metric,
            "exemplars": self._placer.exemplars.arrays(),
            "centres": self.cluster_centers_,
            "eps": self.eps_,
            "agreement": self.agreement_,
            "min_samples": self.min_samples_,
            "structured": self._structured,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        embedding = Embedding(Space.from_state(state["space"]), state["metric"])
        self._placer = DensityPlacer(embedding, Exemplars(**state["exemplars"]))
        self.cluster_centers_, self.eps_ = state["centres"], state["eps"]
        self.agreement_, self.min_samples_ = state["agreement"], state["min_samples"]
        self._structured = state["structured"]
