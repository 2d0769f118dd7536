"""One tile's spanning tree, by Borůvka's method, and which of its edges hold for the whole dataset."""

from typing import NamedTuple

import numpy as np

from daskclust.methods.density.tiling.tiles import Tile
from daskclust.methods.density.tree.k_distances import Density, Neighbours
from daskclust.methods.density.tree.union_find import Edges, components, join_edges, mark_certain
from daskclust.neighbours.edges import Lightest, PointComponents
from daskclust.neighbours.kdtree_search import offer_neighbours


class LocalTree(NamedTuple):
    density: Density
    certain: Edges
    """Edges that no edge to another tile can displace, by rising weight. They join points into fragments."""
    doubtful: Edges
    fragment: np.ndarray


def local_tree(tile: Tile, neighbours: Neighbours, density: Density) -> LocalTree:
    edges = _boruvka(tile, neighbours, density)
    edges = edges.take(_by_weight(edges))
    n, certain = tile.tree.size, np.empty(len(edges.weight), bool)
    mark_certain(np.arange(n, dtype=np.int32), exposure(tile, density), *edges[:3], certain)
    return LocalTree(density, edges.take(certain), edges.take(~certain), components(n, *edges[:2], certain)[0])


def exposure(tile: Tile, density: Density) -> np.ndarray:
    """A floor under the weight of any edge from each point to another tile."""
    return np.maximum(density.core, tile.to_walls() * density.shrink)


def _boruvka(tile: Tile, neighbours: Neighbours, density: Density) -> Edges:
    n, points = tile.tree.size, tile.points()
    core, shrink = np.array(density.core), np.array(density.shrink)
    listed, last = [np.require(field, requirements="W") for field in neighbours], neighbours.distances[:, -1].copy()
    # An edge to an unlisted point is at least as long as the list's last, and weighs at least this.
    floor = np.maximum(core, last * shrink)
    component, count, border = np.arange(n, dtype=np.int32), n, np.arange(n)
    found = [Edges(*np.empty((2, 0), np.int32), *np.empty((2, 0)))]
    while count > 1:
        colours, best = PointComponents(component, core, shrink), Lightest.within(np.full(count, np.inf))
        arrays = [border, *listed, *colours, *best]
        border = border[: offer_neighbours(*arrays)]
        limit = best.weight[component]
        asking = np.flatnonzero(floor <= limit)
        asking = asking[(floor[asking] < limit[asking]) | (last[asking] <= best.distance[component[asking]])]
        # Any one component may sit a round out, and the largest has the most to do.
        own = component[asking]
        resting = np.bincount(own, minlength=1).argmax()
        asking = asking[own != resting]
        asked = PointComponents(component[asking], core[asking], shrink[asking])
        tile.search.find_lightest(
            tile.tree, 0, colours, points.take(asking, axis=0), asking, asked, asked.component, best
        )
        floor[asking] = np.maximum(floor[asking], np.nextafter(best.weight[asked.component], 0))

        merged, joined = components(count, np.arange(count), component[best.target], np.arange(count) != resting)
        found.append(Edges(best.source.astype(np.int32), best.target.astype(np.int32), *best[:2]).take(joined))
        component, count = merged[component], count - joined.sum()
    return join_edges(found)


def _by_weight(edges: Edges) -> np.ndarray:
    """`Edges.ranked`, but sorting by the later keys only where weights tie."""
    order = np.argsort(edges.weight)
    is_tie = np.diff(edges.weight[order]) == 0
    tied = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
    order[tied] = order[tied][edges.take(order[tied]).ranked()]
    return order
