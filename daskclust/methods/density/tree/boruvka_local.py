"""One tile's spanning tree, by Borůvka's method, and which of its edges hold for the whole dataset."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.engine.records import join_records
from daskclust.methods.density.tiling.tiles import Tile
from daskclust.methods.density.tree.k_distances import Density, Listed, Spread, find_density
from daskclust.methods.density.tree.union_find import connected_components, mark_certain
from daskclust.neighbours.edges import EdgeQueries, Edges, Neighbours, PointComponents, writable


class Fragments(NamedTuple):
    """The parts of a tile that its certain edges join."""

    density: Density
    of_point: np.ndarray


def local_tree(tile: Tile, rim: Listed, k: int, spread: Spread | None) -> tuple[Fragments, Edges, Edges]:
    """Also the certain edges, which no edge to another tile can displace, and the others. Both are in order."""
    tile = tile._replace(search=writable(tile.search), hashes=writable(tile.hashes))
    neighbours, density = find_density(tile, rim, k, spread)
    edges = _boruvka(tile, neighbours, density).sorted()
    is_certain = np.empty(len(edges.weight), bool)
    mark_certain(edges, np.arange(tile.size, dtype=np.int32), exit_floors(tile, density), is_certain)
    of_point, _ = connected_components(tile.size, edges.source, edges.target, is_certain)
    return Fragments(density, of_point), edges.take(is_certain), edges.take(~is_certain)


def exit_floors(tile: Tile, density: Density) -> np.ndarray:
    """A floor under the weight of any edge from each point to another tile."""
    return np.maximum(density.core, tile.to_walls() * density.distance_scale)


def _boruvka(tile: Tile, neighbours: Neighbours, density: Density) -> Edges:
    points, farthest = tile.points(), neighbours.distances[:, -1].copy()
    # An edge to an unlisted point is at least as long as the list's last, and weighs at least this.
    floor = np.maximum(density.core, farthest * density.distance_scale)
    component, count, is_border = np.arange(tile.size, dtype=np.int32), tile.size, np.ones(tile.size, bool)
    found = [Edges.unfilled(np.empty(0))]
    while count > 1:
        components = PointComponents(component, density.core, density.distance_scale, tile.hashes)
        best = Edges.unfilled(np.full(count, np.inf))
        _improve_from_lists(best, neighbours, components, is_border)
        limit = best.weight[component]
        asking = np.flatnonzero(floor <= limit)
        asking = asking[(floor[asking] < limit[asking]) | (farthest[asking] <= best.distance[component[asking]])]
        # Any one component may sit a round out, and the largest has the most to do.
        asking_component = component[asking]
        skipped = np.bincount(asking_component, minlength=1).argmax()
        asking = asking[asking_component != skipped]
        askers = PointComponents(*(field[asking] for field in components))
        queries = EdgeQueries(points.take(asking, axis=0), asking, askers, askers.component)
        tile.search.improve_edges(best, queries, components)
        floor[asking] = np.maximum(floor[asking], np.nextafter(best.weight[queries.slots], 0))

        numbers = np.arange(count)
        merged, joined = connected_components(count, numbers, component[best.target], numbers != skipped)
        found.append(best.take(joined))
        component, count = merged[component], count - joined.sum()
    return join_records(found)


@kernel
def _improve_from_lists(
    best: Edges, neighbours: Neighbours, components: PointComponents, is_border: np.ndarray
) -> None:
    """Try the edges to listed neighbours. A point stays on the border while it lists one of another component."""
    best_source, best_target, best_weight, best_distance, best_hash = best
    distances, indexes = neighbours
    component, core, scale, hashes = components
    for i in range(len(is_border)):
        if not is_border[i]:
            continue
        own, is_border[i] = component[i], False
        for place in range(indexes.shape[1]):
            j, distance = indexes[i, place], distances[i, place]
            if j < 0 or component[j] == own:
                continue
            weight, is_border[i] = max(max(core[i], core[j]), distance * max(scale[i], scale[j])), True
            edge_hash = hashes[i] + hashes[j]
            if (weight, distance, edge_hash) < (best_weight[own], best_distance[own], best_hash[own]):
                best_source[own], best_target[own] = i, j
                best_weight[own], best_distance[own], best_hash[own] = weight, distance, edge_hash
