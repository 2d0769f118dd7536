"""The ground that each cluster's rows cover, from the summary."""

import numpy as np

from daskclust.explain.outlines import Footprint
from daskclust.geometry.cells import Cells
from daskclust.methods.kmeans.predictor import NearestCentre

KEPT_SHARE = 0.995  # Of a cluster's rows. Every stray has a cluster here, and would stretch its outline across the map.
CELL_RADII = 2  # Times its root mean square radius, which holds 98% of a Gaussian cell and all of an even one.
MARGIN = 0.3  # Of a cluster's median radius. It joins rows that the summary keeps one by one.


def footprint_of(cells: Cells, predictor: NearestCentre) -> Footprint:
    cells = cells.take(cells.weights > 0)
    clusters, distances = predictor.predict(cells.means)
    order = np.lexsort((distances, clusters))
    order = order[clusters[order] >= 0]
    cells, clusters, distances = cells.take(order), clusters[order], distances[order]
    before = cells.weights.cumsum() - cells.weights
    nearer = before - before[np.searchsorted(clusters, clusters)]
    nearer_share = nearer / np.bincount(clusters, cells.weights)[clusters]

    medians = np.zeros(len(predictor.centres))
    np.maximum.at(medians, clusters, np.where(nearer_share <= 0.5, distances, 0))
    radii = CELL_RADII * np.sqrt(cells.variance)
    whole = Footprint(cells.means, clusters, radii, np.maximum(radii, MARGIN * medians[clusters]))
    return Footprint(*(field[nearer_share < KEPT_SHARE] for field in whole))
