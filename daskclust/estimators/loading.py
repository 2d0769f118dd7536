"""Opening a model file as its method's estimator."""

from daskclust.estimators.base import Clusterer
from daskclust.estimators.categorical import CoupledKModes, CoupledKPrototypes
from daskclust.estimators.density import DPOPTICS
from daskclust.estimators.kmeans import GridKMeans
from daskclust.io.storage import PathLike
from daskclust.methods.operations import load_model

ESTIMATORS: dict[str, type[Clusterer]] = {
    estimator.method.name: estimator for estimator in (GridKMeans, DPOPTICS, CoupledKModes, CoupledKPrototypes)
}


def load(path: PathLike) -> Clusterer:
    """Open a model file, or the model in a finished run's folder. No cluster needs to be running."""
    model = load_model(path)
    return ESTIMATORS[model.method].from_model(model)
