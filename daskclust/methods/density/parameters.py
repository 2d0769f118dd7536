"""The parameters of density clustering, and its entry in the registry."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from daskclust.errors import InputError
from daskclust.methods.method import Flag, Method
from daskclust.methods.parameters import NestingParameters, check_count, check_number, check_size
from daskclust.options import Scaling

MAX_SAMPLES = 1000  # Each row holds this many neighbours while the tree is built.

Extraction = Literal["stability", "levels"]
MetricName = Literal["euclidean", "cosine", "haversine"]


@dataclass(eq=False, repr=False, kw_only=True)
class DensityParameters(NestingParameters):
    min_samples: int | None = None
    min_cluster_size: float | None = None
    extraction: Extraction = "stability"
    eps: float | list[float] | None = None
    assign_noise: bool = False
    metric: MetricName = "euclidean"
    scale: Scaling = None
    missing: Literal["skip", "impute", "error"] = "skip"
    tile_size: int | None = None

    def check(self, max_clusters: float = math.inf) -> None:
        super().check(max_clusters)
        for name, most in {"min_samples": MAX_SAMPLES, "tile_size": math.inf}.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1, most)
        if self.min_cluster_size is not None:
            check_size("min_cluster_size", self.min_cluster_size)
        if self.eps is not None:
            for eps in self.eps if isinstance(self.eps, list) and self.eps else [self.eps]:
                check_number("eps", eps, lambda value: 0 < value < math.inf, "one or more distances above zero")
        if self.given_k() and (self.eps is not None or self.extraction == "levels"):
            raise InputError("n_clusters cannot be combined with eps or with extraction by levels. Give one of them")
        if (self.coarse or self.fine) and (self.eps is not None or self.extraction == "levels"):
            raise InputError("coarse and fine cannot be combined with eps or with extraction by levels. Give one kind")
        if self.metric == "haversine" and (self.scale or self.column_weights is not None):
            raise InputError("coordinates cannot be scaled or weighted. Leave scale and column_weights unset")


OPTICS = Method(
    name="optics",
    title="density (OPTICS)",
    takes="numbers",
    parameters=DensityParameters,
    flags=(
        Flag("min_samples", "rows in a core row's neighbourhood, itself included.", "count"),
        Flag("extraction", "levels is the published rule.", get_args(Extraction)),
        Flag("eps", "one distance for DBSCAN, or one for each density level.", "distances"),
        Flag("assign_noise", "give noise to the nearest cluster.", "switch"),
        Flag("tile_size", "rows in a tile.", "count"),
    ),
    algorithm_path="daskclust.methods.density.algorithm:Density",
    finds_dense_regions=True,
    # Not auto scaling: a log would change what is dense, and what eps means.
    command_defaults=(("scale", "standard"), ("metric", "euclidean")),
)
