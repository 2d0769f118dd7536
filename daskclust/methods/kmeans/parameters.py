"""The parameters of k-means, and its entry in the registry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from daskclust.errors import InputError
from daskclust.methods.method import Flag, Method
from daskclust.methods.parameters import CentreParameters, check_choice, check_count, check_number, k_bounds
from daskclust.options import Missing, Scaling

MAX_CLUSTERS = 100_000
MAX_SEARCHED = 10_000  # With a summary of several cells for each, on the driver.

Criterion = Literal["auto", "balanced", "bwp"]
Seeding = Literal["grid", "network"]
Similarity = Literal["inverse-distance", "cosine"]
GridKind = Literal["nested", "product"]
Strategy = Literal["passes", "one-pass"]


@dataclass(eq=False, repr=False, kw_only=True)
class KMeansParameters(CentreParameters):
    scale: Scaling = None
    metric: Literal["euclidean", "cosine"] = "euclidean"
    missing: Missing = "skip"
    criterion: Criterion = "auto"
    init: Seeding | Sequence[Sequence[float]] = "grid"
    similarity: Similarity = "inverse-distance"
    grid: GridKind = "nested"
    search: bool = True
    strategy: Strategy = "passes"
    outlier_fraction: float = 0.0
    tol: float | Literal["auto"] = "auto"

    def given_k(self) -> int | None:
        return super().given_k() or (None if isinstance(self.init, str) else len(self.init))

    def largest_k(self) -> int:
        return self.given_k() or k_bounds(self.k_range, math.inf, limit=MAX_SEARCHED)[1]

    def needs_summary(self) -> bool:
        """Whether the way that was asked for works on the grid's cells."""
        return not self.given_k() or self.init == "network" or self.grid == "product" or self.strategy == "one-pass"

    def check(self, max_clusters: float = MAX_CLUSTERS) -> None:
        if not isinstance(self.init, list):
            check_choice("init", self.init, get_args(Seeding))
        super().check(max_clusters)
        check_number("outlier_fraction", self.outlier_fraction, lambda x: 0 <= x < 0.5, "at least 0 and below 0.5")
        if self.tol != "auto":
            check_number("tol, unless 'auto',", self.tol, lambda tol: tol >= 0, "zero or more")
        check_count("the top of k_range", k_bounds(self.k_range, 0)[1], 2, MAX_SEARCHED)
        if (self.given_k() or 0) > MAX_SEARCHED and self.needs_summary():
            raise InputError(f"with over {MAX_SEARCHED:,} clusters, leave grid, strategy and the network seeding unset")
        if self.grid == "product" and (self.init != "grid" or self.strategy == "one-pass"):
            raise InputError("the product grid makes its own seeds in several passes. Leave init and strategy unset")
        if self.given_k() and self.criterion == "bwp":
            raise InputError("criterion scores automatic k. Give either k or a criterion")
        if self.similarity == "cosine" and self.init != "network":
            raise InputError("similarity weighs the links of the network. Set init to 'network' too")


KMEANS = Method(
    name="kmeans",
    title="k-means",
    takes="numbers",
    parameters=KMeansParameters,
    flags=(
        Flag("criterion", "how automatic k is scored.", get_args(Criterion)),
        Flag("init", "seed from the grid or the network.", get_args(Seeding)),
        Flag("similarity", "links, for --init network.", get_args(Similarity)),
        Flag("grid", "product is the published grid.", get_args(GridKind)),
        Flag("search", "improve the seeds on the summary.", "switch"),
        Flag("strategy", "one-pass reads once to fit.", get_args(Strategy)),
        Flag("outlier_fraction", "the share to label -1.", "number"),
    ),
    algorithm_path="daskclust.methods.kmeans.algorithm:KMeans",
    cost_name="SSE",
    command_defaults=(("scale", "auto"), ("metric", "euclidean"), ("missing", "ignore"), ("min_cluster_size", "auto")),
)
