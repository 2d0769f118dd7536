"""Shrinking a summary to a fixed number of cells, by merging rather than deleting."""

import numpy as np

from daskclust.geometry.cells import Cells, neighbourhoods
from daskclust.geometry.nearest import rough_squared_distances

NEIGHBOURHOOD = 768  # Cells among which partners are sought, at quadratic cost. Set on the benchmark sets.


def compress(cells: Cells, limit: int, sides: np.ndarray | None = None) -> Cells:
    """Merge the cheapest disjoint pairs under Ward's cost until at most `limit` cells are left.

    Cells on different `sides` are not merged while others can be, which keeps clusters' borders sharp.
    """
    sides = np.zeros(cells.count, int) if sides is None else sides
    while cells.count > limit:
        partners, costs = _cheapest_partners(cells, sides)
        excess = cells.count - limit
        keys, free = np.arange(cells.count), np.ones(cells.count, bool)
        for cell in np.argsort(costs, kind="stable")[: min(2 * excess, cells.count // 2 + 1)].tolist():
            if excess and free[cell] and free[partners[cell]]:
                free[cell] = free[partners[cell]] = False
                keys[cell] = partners[cell]
                excess -= 1
        cells = cells.regroup(keys)
        sides = sides[cells.keys]
    return cells._replace(keys=np.arange(cells.count))


def _cheapest_partners(cells: Cells, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    partners, costs = np.empty(cells.count, int), np.empty(cells.count)
    for members in neighbourhoods(cells.means, NEIGHBOURHOOD):
        points, lightness = cells.means[members], 1 / cells.weights[members]
        ward = rough_squared_distances(points, points) / (lightness + lightness[:, None])
        if sides.any():
            ward += np.where(sides[members] != sides[members, None], ward.max(), 0)
        np.fill_diagonal(ward, np.inf)
        partners[members], costs[members] = members[ward.argmin(axis=1)], ward.min(axis=1)
    return partners, costs
