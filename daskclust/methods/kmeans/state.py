"""What a k-means model keeps beside its centres."""

from typing import NamedTuple

from daskclust.geometry.cells import Cells
from daskclust.methods.algorithm import Clusters
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.model.model import Model


class KMeansState(NamedTuple):
    cells: Cells
    """A bounded summary of all the rows learnt."""
    inertia: float
    n_iter: int
    """With no pass over the rows, `inertia` comes from the cells, and is an upper bound."""

    @property
    def has_summary(self) -> bool:
        """False if the cells are just the clusters themselves, whose scatter is then not kept by column."""
        return self.cells.is_by_column


KMeansModel = Model[NearestCentre, KMeansState]
KMeansClusters = Clusters[NearestCentre, KMeansState]
