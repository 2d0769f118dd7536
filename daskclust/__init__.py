"""Cluster Parquet datasets too large for memory, on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from daskclust.version import __version__ as __version__

if TYPE_CHECKING:
    from daskclust import metrics, plot
    from daskclust.errors import ClusteringWarning, InputError
    from daskclust.estimators.categorical import CoupledKModes, CoupledKPrototypes
    from daskclust.estimators.density import DPOPTICS
    from daskclust.estimators.kmeans import GridKMeans
    from daskclust.estimators.loading import load
    from daskclust.metrics import quantiles

__all__ = [
    "DPOPTICS",
    "ClusteringWarning",
    "CoupledKModes",
    "CoupledKPrototypes",
    "GridKMeans",
    "InputError",
    "load",
    "metrics",
    "plot",
    "quantiles",
]

# Names resolve on first use, so that `--help` is quick and workers never import scikit-learn.
_HOMES = {
    "DPOPTICS": "estimators.density",
    "CoupledKModes": "estimators.categorical",
    "CoupledKPrototypes": "estimators.categorical",
    "GridKMeans": "estimators.kmeans",
    "InputError": "errors",
    "ClusteringWarning": "errors",
    "load": "estimators.loading",
    "quantiles": "metrics",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"daskclust.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"daskclust.{name}")
    raise AttributeError(f"module 'daskclust' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
