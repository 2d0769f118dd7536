"""The methods by name, and loading a model of any of them."""

from typing import TYPE_CHECKING

import daskclust
from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.storage import PathLike
from daskclust.model.model_file import read_model

if TYPE_CHECKING:
    from daskclust.estimators.base import Clusterer

ESTIMATORS = {
    "kmeans": "GridKMeans",
    "optics": "DPOPTICS",
    "kmodes": "CoupledKModes",
    "kprototypes": "CoupledKPrototypes",
}


def estimator_class(method: str) -> "type[Clusterer]":
    return getattr(daskclust, ESTIMATORS[method])


def load(path: PathLike) -> "Clusterer":
    """Open a model file, or the model in a finished run's folder. No cluster needs to be running."""
    saved = read_model(path)
    if saved.get("method") not in ESTIMATORS:
        raise InputError(f"{display(path)} holds a method that this release lacks. Upgrade daskclust")
    return estimator_class(saved["method"]).from_saved(saved)
