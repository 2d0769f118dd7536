"""The parameters of coupled k-modes and k-prototypes, and their entries in the registry."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from daskclust.methods.method import Flag, Method
from daskclust.methods.parameters import CentreParameters, check_count, check_number, k_bounds
from daskclust.options import MAX_CATEGORY_VALUES, Columns, Missing, Scaling

MAX_CLUSTERS = 10_000
MAX_AUTO_CLUSTERS = 1000  # Scoring a k holds each pattern's membership of each class.
MAX_PEAKS = 1000  # Density peaks are sought among all pairs of twice as many patterns.
MAX_TOTALS = 4_096_000  # Clusters times values and numbers. Each task holds a few tables of that size.

Dissimilarity = Literal["coupled", "cado"]
CentreKind = Literal["distribution", "mode"]
Criterion = Literal["auto", "likelihood"]
Seeding = Literal["search", "density-peaks"]


@dataclass(eq=False, repr=False, kw_only=True)
class CoupledParameters(CentreParameters):
    max_categories: int = 256
    missing: Missing = "ignore"
    max_iter: int = 100

    def check(self, max_clusters: float = MAX_CLUSTERS) -> None:
        super().check(max_clusters)
        check_count("the top of k_range", k_bounds(self.k_range, 0)[1], 2, MAX_AUTO_CLUSTERS)
        check_count("max_categories", self.max_categories, 2, MAX_CATEGORY_VALUES)


@dataclass(eq=False, repr=False, kw_only=True)
class KModesParameters(CoupledParameters):
    dissimilarity: Dissimilarity = "coupled"
    centers: CentreKind = "distribution"
    init: Seeding = "search"

    def check(self, max_clusters: float = MAX_CLUSTERS) -> None:
        super().check(max_clusters)
        if self.init == "density-peaks" and (k := self.given_k()):
            check_count("n_clusters, with init 'density-peaks',", k, 1, MAX_PEAKS)


@dataclass(eq=False, repr=False, kw_only=True)
class KPrototypesParameters(CoupledParameters):
    categorical: Columns = None
    gamma: float = 1.0
    criterion: Criterion = "auto"
    scale: Scaling = "standard"

    def check(self, max_clusters: float = MAX_CLUSTERS) -> None:
        super().check(max_clusters)
        check_number("gamma", self.gamma, lambda gamma: 0 < gamma < math.inf, "above zero")


MAX_CATEGORIES = Flag("max_categories", "the most values kept of a column.", "count")
KMODES = Method(
    name="kmodes",
    title="coupled k-modes",
    takes="categories",
    parameters=KModesParameters,
    flags=(
        MAX_CATEGORIES,
        Flag("dissimilarity", "cado is the published one.", get_args(Dissimilarity)),
        Flag("centers", "mode is the published centre.", get_args(CentreKind)),
        Flag("init", "seed by a search, or from density peaks as published.", get_args(Seeding)),
    ),
    algorithm_path="daskclust.methods.categorical.algorithm:KModes",
    command_defaults=(("min_cluster_size", "auto"),),
)
KPROTOTYPES = Method(
    name="kprototypes",
    title="coupled k-prototypes",
    takes="both",
    parameters=KPrototypesParameters,
    flags=(
        MAX_CATEGORIES,
        Flag("categorical", "numeric columns to treat as categories.", "names"),
        Flag("criterion", "how automatic k is scored.", get_args(Criterion)),
        Flag("gamma", "a category's weight beside a number.", "number"),
    ),
    algorithm_path="daskclust.methods.categorical.algorithm:KPrototypes",
    command_defaults=(("scale", "auto"), ("min_cluster_size", "auto")),
)
