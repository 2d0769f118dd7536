"""Borůvka rounds across tiles, which join the tiles' fragments into one tree.

One task at the centre merges each round's edges, and says which tiles must ask which in the next.
"""

from typing import NamedTuple

import numpy as np

from daskclust.engine.records import join_records
from daskclust.engine.tasks import Task, Tasks
from daskclust.methods.density.tiling.tiles import Tile, Tiling, batches
from daskclust.methods.density.tree.boruvka_local import Fragments, exit_floors
from daskclust.methods.density.tree.union_find import connected_components
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents


class _Links(NamedTuple):
    """Edges between points' ids, with what is at their two ends: fragments at first, and then components."""

    edges: Edges
    ends: np.ndarray

    def take(self, index: np.ndarray) -> "_Links":
        return _Links(self.edges.take(index), self.ends[index])


class _Share(NamedTuple):
    """For each fragment of one tile, its component and that component's bound."""

    component: np.ndarray
    bounds: np.ndarray


class _Request(NamedTuple):
    queries: EdgeQueries
    bounds: np.ndarray
    """Of each slot."""
    first_id: int


class _Round(NamedTuple):
    accepted: list[Edges]
    known: _Links
    """Edges between components that may yet be accepted."""
    component: np.ndarray
    """Of each fragment."""
    bounds: np.ndarray
    """The weight of the lightest edge that each component is known to have, or -1 if it sits the round out."""
    firsts: np.ndarray
    """The number of each tile's first fragment."""
    gaps: np.ndarray
    """A floor under the weight of an edge between each two tiles."""

    def share(self, tile: int) -> _Share:
        component = self.component[self.firsts[tile] : self.firsts[tile + 1]].copy()
        return _Share(component, self.bounds[component])


def join_fragments(
    tiling: Tiling, centre: Tasks, fragments: list[Task[Fragments]], uncertain: list[Task[Edges]]
) -> Task[Edges]:
    """The edges of the spanning tree that are not certain within a tile, between points' ids."""
    tasks, tiles, starts = tiling.tasks, tiling.tiles, tiling.starts
    outlines = [tasks.call(_outline, *own) for own in zip(fragments, uncertain, starts, strict=False)]
    [round_] = centre.keep([centre.call(_first_round, tiling.gaps(), *outlines)], "Collecting fragments")
    while True:
        [(count, asks)] = centre.read(_plan, [round_], "Joining fragments")
        if count == 1:
            return centre.keep([centre.call(_accepted, round_)], "Finishing the tree")[0]
        involved = np.flatnonzero(asks.any(axis=0) | asks.any(axis=1)).tolist()
        own = {t: (tiles[t], fragments[t], centre.call(_Round.share, round_, t), starts[t]) for t in involved}
        requests = {tile: tasks.call(_ask, *own[tile]) for tile in involved if asks[tile].any()}
        answers = [tasks.call(_answer, *own[tile], *(requests[t] for t in senders)) for tile, senders in batches(asks)]
        [round_] = centre.keep([centre.call(_next_round, round_, *answers)], f"Joining {count:,} fragments")


def _outline(fragments: Fragments, uncertain: Edges, first_id: int) -> tuple[_Links, float]:
    ends = np.column_stack([fragments.of_point[uncertain.source], fragments.of_point[uncertain.target]])
    return _Links(uncertain.shifted(first_id, first_id), ends), fragments.density.distance_scale.min()


def _first_round(gaps: np.ndarray, *outlines: tuple[_Links, float]) -> _Round:
    links, least_scales = zip(*outlines, strict=True)
    firsts = np.cumsum([0, *(len(own.ends) + 1 for own in links)])
    known = _join([own._replace(ends=own.ends + np.int32(first)) for own, first in zip(links, firsts, strict=False)])
    component, accepted = np.arange(firsts[-1], dtype=np.int32), [known.edges.take(np.arange(0))]
    return _Round(accepted, known, component, _bounds(known, component), firsts, gaps * np.array(least_scales)[:, None])


def _next_round(last: _Round, *answers: _Links) -> _Round:
    known, count = _join([last.known, *answers]), len(last.bounds)
    known = known.take(known.edges.argsort())
    lightest = np.full(count, len(known.ends))
    for ends in known.ends.T:
        np.minimum.at(lightest, ends, np.arange(len(ends)))
    # A component with no bound asked just one tile. What it found there is only a bound for next time.
    chosen = known.take(lightest[(last.bounds >= 0) & (last.bounds < np.inf)])
    merged, joined = connected_components(count, *chosen.ends.T.copy())
    component, known = merged[last.component], known._replace(ends=merged[known.ends])
    known = known.take(np.flatnonzero(known.ends[:, 0] != known.ends[:, 1]))
    accepted = [*last.accepted, chosen.edges.take(joined)]
    return last._replace(accepted=accepted, known=known, component=component, bounds=_bounds(known, component))


def _bounds(known: _Links, component: np.ndarray) -> np.ndarray:
    bounds = np.full(component.max() + 1, np.inf)
    for ends in known.ends.T:
        np.minimum.at(bounds, ends, known.edges.weight)
    bounds[np.bincount(component).argmax()] = -1  # Any one may sit the round out, and the largest has most to do.
    return bounds


def _plan(round_: _Round) -> tuple[int, np.ndarray]:
    """The number of components, and whether each tile must ask each other: if it is within a bound, and not wholly
    of the same component.
    """
    by_tile = np.split(round_.component, round_.firsts[1:-1])
    sole = np.array([own[0] if (own == own[0]).all() else -1 - tile for tile, own in enumerate(by_tile)])
    gaps = np.where(sole[:, None] == sole, np.inf, round_.gaps)
    reach = np.array([round_.bounds[own].max() for own in by_tile])
    asks = gaps <= np.where(reach < np.inf, reach, -1)[:, None]
    for unbounded in np.unique(sole[reach == np.inf]):
        rows = np.flatnonzero(sole == unbounded)
        row, column = np.unravel_index(gaps[rows].argmin(), gaps[rows].shape)
        asks[rows[row], column] = True
    return len(round_.bounds), asks


def _accepted(round_: _Round) -> Edges:
    return join_records(round_.accepted).sorted()


def _join(parts: list[_Links]) -> _Links:
    return _Links(join_records([part.edges for part in parts]), np.concatenate([part.ends for part in parts]))


def _ask(tile: Tile, fragments: Fragments, share: _Share, first_id: int) -> _Request:
    (core, scale), of_point = fragments
    asking = np.flatnonzero(exit_floors(tile, fragments.density) <= share.bounds.take(of_point))
    _, first, slot = np.unique(share.component, return_index=True, return_inverse=True)
    askers = PointComponents(share.component[of_point[asking]], core[asking], scale[asking], tile.hashes[asking])
    queries = EdgeQueries(tile.points(asking), asking, askers, slot.astype(np.int32)[of_point[asking]])
    return _Request(queries, share.bounds[first], first_id)


def _answer(tile: Tile, fragments: Fragments, share: _Share, first_id: int, *requests: _Request) -> _Links:
    (core, scale), of_point = fragments
    components = PointComponents(share.component.take(of_point), core, scale, tile.hashes)
    links = []
    for queries, bounds, their_first_id in requests:
        best = Edges.unfilled(bounds)
        tile.search.improve_edges(best, queries, components)
        edges = best.take(best.target >= 0)
        askers = queries.components.component[np.searchsorted(queries.ids, edges.source)]
        ends = np.column_stack([askers, components.component[edges.target]])
        links.append(_Links(edges.shifted(their_first_id, first_id), ends))
    return _join(links)
