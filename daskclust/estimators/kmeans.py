"""GridKMeans: reduce the rows to weighted cells, search those thoroughly, and finish on all rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from daskclust.engine.blocks import Block
from daskclust.errors import InputError
from daskclust.estimators.updatable import UpdatableClusterer
from daskclust.features.completeness import complete_rows
from daskclust.features.fitting import Recipe
from daskclust.features.pipeline import Space
from daskclust.features.selection import choose_numeric
from daskclust.geometry.cells import Cells, concatenate, merge
from daskclust.geometry.nearest import nearest, to_unit_length
from daskclust.io.source import Source
from daskclust.methods.checks import check_choice, check_count, check_number
from daskclust.methods.kmeans import incremental
from daskclust.methods.kmeans.cell_summary import mean_bwps, summarise_rows
from daskclust.methods.kmeans.choose_k import MAX_CLUSTERS, Rescore, choose_k, has_structure_up_to
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.grid import cell_budget
from daskclust.methods.kmeans.groups import typical_radius
from daskclust.methods.kmeans.initializer import Initializer
from daskclust.methods.kmeans.lloyd import Clustering, LloydSolver, without_passes
from daskclust.methods.kmeans.one_pass import summarise_once
from daskclust.methods.kmeans.predictor import CentrePlacer
from daskclust.methods.kmeans.product import product_seeds
from daskclust.model.k_choice import k_bounds
from daskclust.model.numbering import by_falling_size

MAX_TESTED_CLUSTERS = 256  # The test against chance clusters noise too, which costs as much again.


class GridKMeans(UpdatableClusterer):
    """K-means on a variable grid, for data of any size.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
    columns, exclude : list of str, optional
        The columns to cluster, and those to leave out. By default, a table's informative numeric ones.
    scale : {None, "standard", "robust"}, default=None
        Divide each column by its standard deviation or interquartile range. Lists are never scaled.
    column_weights : dict or list of float, optional
        Multiplies a column's share of the squared distance. Zero leaves the column out.
    metric : {"euclidean", "cosine"}, default="euclidean"
    missing : {"skip", "impute", "error"}, default="skip"
        For a null, NaN or infinite feature: label the row -2, use the column's mean, or stop.
    k_range : (int, int), optional
        The smallest and largest automatic k. Either may be None: 2 to min(sqrt(n), 64) by default. With only
        a low end, the top is at least min(2 * low, low + 64).
    criterion : {"balanced", "bwp"}, default="balanced"
        How automatic k is scored. "bwp" is the published index.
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
    tol : float, default=3e-6
        Passes stop when moving the centres would lower the SSE by less than this share.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_dimensions)
        In the original units; unit vectors under the cosine metric.
    inertia_ : float
        The SSE in the space that was clustered. After an update, or saved from a one-pass fit, it comes from
        the summary, and so is an upper bound.
    labels_, n_clusters_, sizes_, n_iter_, columns_, left_out_, notes_
    k_scores_ : dict
        The score of every k tried. Empty if k was given.
    changes_ : dict
        What the last `partial_fit` moved, added or emptied.
    """

    method = "kmeans"
    _placer: CentrePlacer
    _unscored: Source | None = None

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        columns: Any = None,
        exclude: Any = None,
        scale: str | None = None,
        column_weights: Any = None,
        metric: str = "euclidean",
        missing: str = "skip",
        k_range: Any = None,
        criterion: str = "balanced",
        init: Any = "grid",
        similarity: str = "inverse-distance",
        grid: str = "nested",
        search: bool = True,
        strategy: str = "passes",
        outlier_fraction: float = 0.0,
        forgetting: float = 0.0,
        max_iter: int = 300,
        tol: float = 3e-6,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.exclude = exclude
        self.scale = scale
        self.column_weights = column_weights
        self.metric = metric
        self.missing = missing
        self.k_range = k_range
        self.criterion = criterion
        self.init = init
        self.similarity = similarity
        self.grid = grid
        self.search = search
        self.strategy = strategy
        self.outlier_fraction = outlier_fraction
        self.forgetting = forgetting
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, source: Source) -> None:
        self._check_parameters()
        weights = self._weigh_columns(source, choose_numeric(source, self.columns, self.exclude))
        recipe = Recipe(weights, self.scale, self.missing, unit_length=self.metric == "cosine")
        (self._fit_in_passes if self.strategy == "passes" else self._fit_in_one_pass)(source, recipe)
        self._renumber(by_falling_size(self.sizes_, self._placer.centres))
        self._explain_k()

    def _fit_in_passes(self, source: Source, recipe: Recipe) -> None:
        space = recipe.fit(source, count_zeros=False)
        summary = summarise_rows(source, space, self._largest_k())
        seeds = partial(product_seeds, summary.blocks, summary.sample) if self.grid == "product" else None
        centres, cutoff = self._seed(space, summary.cells, partial(mean_bwps, summary.blocks), seeds)
        summary = summary.ordered_for(centres)
        passes = LloydSolver(summary.blocks, summary.sample, self.max_iter, self.tol, space.unit_length, self.search)
        self._adopt(space, summary.cells, passes.finish(centres, cutoff, self.outlier_fraction))

    def _fit_in_one_pass(self, source: Source, recipe: Recipe) -> None:
        space, cells = summarise_once(source, recipe, self._largest_k())
        if source.eager:  # Rows in memory are cheap to count once more, which makes the sizes and the SSE exact.
            passes = LloydSolver(
                space.blocks(source), Block(cells.means, cells.weights), 1, self.tol, space.unit_length
            )
            centres, cutoff = self._seed(space, cells, partial(mean_bwps, passes.blocks))
            self._adopt(space, cells, passes.finish(centres, cutoff, self.outlier_fraction))
        else:
            centres = _shaped(space, self._seed(space, cells)[0])
            self._adopt(space, cells, without_passes(cells, centres, self.outlier_fraction))
            self._unscored = source

    def _update(self, source: Source) -> np.ndarray:
        self._check_parameters()
        space, old, earlier, initializer = (
            self._placer.space,
            self._placer.centres,
            self._cells,
            self._initializer("grid"),
        )
        if space.missing == "skip":
            complete_rows(source, space.columns)
        batch = summarise_rows(source, space, self._largest_k())
        cells = concatenate([incremental.fade(earlier, 1 - self.forgetting), batch.cells])
        if k := self._k():
            centres = incremental.follow(cells, old, max(k, len(old)), initializer)
        else:
            # In rows of the batch's mean weight, or one heavy row would pass for a group.
            in_rows = cells.scaled(batch.n_placed / batch.cells.weights.sum())
            afresh = choose_k(in_rows, self.k_range, self.criterion, initializer)
            centres = incremental.follow_and_grow(in_rows, old, typical_radius(earlier, old), afresh)
            self._choice = afresh.choice
        centres = incremental.restrained(cells, earlier, old, centres[incremental.keep_numbers(earlier, old, centres)])
        self._adopt(space, cells, result := without_passes(cells, _shaped(space, centres), self.outlier_fraction))
        return incremental.moves(old, result.centres, result.inliers)

    @property
    def cluster_centers_(self) -> np.ndarray:
        check_is_fitted(self)
        return _shaped(self._placer.space, self._placer.space.decode(self._placer.centres))

    @property
    def inertia_(self) -> float:
        check_is_fitted(self)
        if self._unscored is not None:  # A one-pass fit reads the rows again only when asked to.
            self._inertia, self._unscored = -self.score(self._unscored), None
        return self._inertia

    def has_structure(self) -> bool | None:
        if self._choice:
            return self._choice.structured
        if not 1 < self.n_clusters_ <= MAX_TESTED_CLUSTERS:
            return None
        return has_structure_up_to(self._cells, self._placer.centres)

    def describe_centres(self) -> dict[str, list[Any]]:
        return self._placer.space.readable(self.cluster_centers_)

    def evidence(self) -> dict[str, Any]:
        return {
            "scaled": self._placer.space.is_scaled(self.scale),
            "inertia": self._inertia,
            "inertia_is_upper_bound": self.n_iter_ == 0,
            "n_iter": self.n_iter_,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _seed(
        self, space: Space, cells: Cells, rescore: Rescore | None = None, seeds: Callable[[int], Any] | None = None
    ) -> tuple[np.ndarray, float]:
        """The centres found on the summary, and the squared distance beyond which rows will not move them."""
        initializer, k = (
            self._initializer(self.init if isinstance(self.init, str) else self._given_centres(space)),
            self._k(),
        )
        if k:
            self._choice = None
            return (self._initializer(seeds(k)) if seeds else initializer).centres(cells, k), np.inf
        centres, cutoff, self._choice = choose_k(cells, self.k_range, self.criterion, initializer, rescore)
        return self._initializer(seeds(len(centres))).centres(cells, len(centres)) if seeds else centres, cutoff

    def _adopt(self, space: Space, cells: Cells, result: Clustering) -> None:
        """Rows beyond the cutoff are noise if an outlier fraction was asked for, and otherwise count."""
        centres, is_trimmed = result.centres, bool(self.outlier_fraction)
        clusters = result.inliers if is_trimmed else merge([result.inliers, result.outliers])
        self._placer = CentrePlacer(space, centres, result.cutoff if is_trimmed else np.inf)
        self._inertia, self._unscored, self.n_iter_ = clusters.sse(centres[clusters.keys]), None, result.n_passes
        self._set_sizes(np.bincount(clusters.keys, clusters.weights, len(centres)))
        limit = 2 * cell_budget(max(self._largest_k(), len(centres)), space.width)
        self._cells = compress(cells, limit, nearest(cells.means, centres).labels)
        if not is_trimmed and (far := result.outliers.weights.sum()):
            self._note(_far_rows_note(far), warn=False)

    def _renumber(self, order: np.ndarray) -> None:
        self._placer, self.sizes_ = replace(self._placer, centres=self._placer.centres[order]), self.sizes_[order]

    def _k(self) -> int | None:
        return super()._k() or (None if isinstance(self.init, str) else len(self.init))

    def _largest_k(self) -> int:
        return self._k() or k_bounds(self.k_range, np.inf, limit=MAX_CLUSTERS)[1]

    def _initializer(self, init: Any) -> Initializer:
        return Initializer(init, self.similarity, self.search, self.outlier_fraction)

    def _given_centres(self, space: Space) -> np.ndarray:
        centres, shape = np.asarray(self.init, float), (self._k(), space.width)
        if centres.shape != shape or not np.isfinite(centres).all():
            raise InputError(f"init must hold finite centres of shape {shape}, not shape {centres.shape}")
        return _shaped(space, space.project(centres))

    def _check_parameters(self) -> None:
        if isinstance(self.init, str) or not np.iterable(self.init):
            check_choice("init", self.init, ("grid", "network"))
        self._check_k(MAX_CLUSTERS)
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        check_choice("missing", self.missing, ("skip", "impute", "error"))
        check_choice("criterion", self.criterion, ("balanced", "bwp"))
        check_choice("similarity", self.similarity, ("inverse-distance", "cosine"))
        check_choice("grid", self.grid, ("nested", "product"))
        check_choice("search", self.search, (True, False))
        check_choice("strategy", self.strategy, ("passes", "one-pass"))
        check_number("outlier_fraction", self.outlier_fraction, lambda x: 0 <= x < 0.5, "at least 0 and below 0.5")
        check_number("tol", self.tol, lambda tol: tol >= 0, "zero or more")
        check_count("max_iter", self.max_iter)
        init = self.init if isinstance(self.init, str) else None
        if self.grid == "product" and (init != "grid" or self.strategy == "one-pass"):
            raise InputError("the product grid makes its own seeds in several passes. Leave init and strategy unset")
        if self._k() and self.criterion != "balanced":
            raise InputError("criterion scores automatic k. Give either k or a criterion")
        if self.similarity == "cosine" and init != "network":
            raise InputError("similarity weighs the links of the network. Set init to 'network' too")

    def _state(self) -> dict[str, Any]:
        return {
            "space": self._placer.space.to_state(),
            "centres": self._placer.centres,
            "cutoff": None if self._placer.cutoff == np.inf else self._placer.cutoff,
            "cells": self._cells._asdict(),
            "inertia": self._inertia,
            "n_iter": self.n_iter_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        cutoff = np.inf if state["cutoff"] is None else state["cutoff"]
        self._placer = CentrePlacer(Space.from_state(state["space"]), state["centres"], cutoff)
        self._cells, self._inertia, self.n_iter_ = Cells(**state["cells"]), state["inertia"], state["n_iter"]


def _far_rows_note(weight: float) -> str:
    if round(weight) <= 1:  # A weight may be less than a row's.
        return (
            "1 row lies far from every cluster. It got the nearest, but did not move its centre. "
            "Give k to let it have a centre, or an outlier fraction to label it -1."
        )
    return (
        f"{weight:,.0f} rows lie far from every cluster. They got the nearest, but did not move its centre. "
        "Give k to let them have centres, or an outlier fraction to label them -1."
    )


def _shaped(space: Space, centres: np.ndarray) -> np.ndarray:
    return to_unit_length(centres) if space.unit_length else centres
