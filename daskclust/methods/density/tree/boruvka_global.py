"""Borůvka rounds across tiles, which join the tiles' fragments into one tree. The driver sees only edges."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task
from daskclust.methods.density.tiling.tiles import Tile, Tiling
from daskclust.methods.density.tree.boruvka_local import LocalTree, exit_floors
from daskclust.methods.density.tree.union_find import connected_components
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents, join_edges

SENDERS_PER_TASK = 8  # How many tiles' queries one task holds and answers.

_Request = tuple[EdgeQueries, np.ndarray]
"""Queries, and for each slot the weight of the lightest edge that its component is known to have."""


class _Links(NamedTuple):
    """Edges, with what is at their two ends: fragments at first, and then components."""

    edges: Edges
    ends: np.ndarray

    def take(self, index: np.ndarray) -> "_Links":
        return _Links(self.edges.take(index), self.ends[index])


def join_fragments(tiling: Tiling, trees: list[Task[LocalTree]]) -> Edges:
    """The edges of the spanning tree that are not certain within a tile."""
    tasks, tiles = tiling.tasks, tiling.tiles
    outlines = [tasks.call(_outline, *pair) for pair in zip(trees, tiling.starts[:-1].tolist(), strict=True)]
    links, least_scales = zip(*tasks.get(outlines, "Collecting fragments"), strict=True)
    firsts = np.cumsum([0, *(len(own.ends) + 1 for own in links)]).tolist()
    known = _join([own._replace(ends=own.ends + first) for own, first in zip(links, firsts, strict=False)])
    del outlines, links
    gaps = tiling.gaps() * np.array(least_scales)[:, None]
    np.fill_diagonal(gaps, np.inf)
    component, accepted = np.arange(firsts[-1], dtype=np.int32), [known.edges.take(np.arange(0))]
    while (count := int(component.max()) + 1) > 1:
        bounds = np.full(count, np.inf)
        np.minimum.at(bounds, known.ends, known.edges.weight[:, None])
        bounds[np.bincount(component).argmax()] = -1  # The largest component sits the round out.
        by_tile = np.split(component, firsts[1:-1])
        wanted = _pairs_to_search(gaps, by_tile, bounds)
        sent = {tile: tasks.share(by_tile[tile]) for tile in np.flatnonzero(wanted.any(axis=0) | wanted.any(axis=1))}
        queries = {
            a: tasks.call(_ask, tiles[a], trees[a], tiling.starts[a], sent[a], bounds[by_tile[a]])
            for a in np.flatnonzero(wanted.any(axis=1))
        }
        answers = [
            tasks.call(_answer, tiles[b], trees[b], tiling.starts[b], sent[b], *(queries[a] for a in senders))
            for b in np.flatnonzero(wanted.any(axis=0))
            for senders in np.array_split(np.flatnonzero(wanted[:, b]), -(-wanted[:, b].sum() // SENDERS_PER_TASK))
        ]
        known = _join([known, *tasks.get(answers, f"Joining {count:,} fragments")])
        known = known.take(known.edges.argsort())

        # A component with no bound asked just one tile. What it found there is only a bound for next time.
        lightest = np.full(count, len(known.ends))
        np.minimum.at(lightest, known.ends, np.arange(len(known.ends))[:, None])
        chosen = known.take(np.unique(lightest[(bounds >= 0) & (bounds < np.inf)]))
        merged, _ = connected_components(count, *chosen.ends.T.copy())
        accepted.append(chosen.edges)
        component, known = merged[component], known._replace(ends=merged[known.ends])
        known = known.take(known.ends[:, 0] != known.ends[:, 1])
    return join_edges(accepted)


def _pairs_to_search(gaps: np.ndarray, by_tile: list[np.ndarray], bounds: np.ndarray) -> np.ndarray:
    """Whether each tile must ask each other: it is within a bound, and not wholly of the same component."""
    sole = np.array([own[0] if (own == own[0]).all() else -1 - tile for tile, own in enumerate(by_tile)])
    gaps = np.where(sole[:, None] == sole, np.inf, gaps)
    reach = np.array([bounds[own].max() for own in by_tile])
    wanted = gaps <= np.where(reach < np.inf, reach, -1)[:, None]
    for unbounded in np.unique(sole[reach == np.inf]):
        rows = np.flatnonzero(sole == unbounded)
        row, column = np.unravel_index(gaps[rows].argmin(), gaps[rows].shape)
        wanted[rows[row], column] = True
    return wanted


def _join(parts: list[_Links]) -> _Links:
    return _Links(join_edges([part.edges for part in parts]), np.concatenate([part.ends for part in parts]))


def _outline(tree: LocalTree, first_id: int) -> tuple[_Links, float]:
    source, target, weight, distance = tree.uncertain
    ends = np.column_stack([tree.fragment[source], tree.fragment[target]])
    edges = Edges(source + first_id, target + first_id, weight, distance)
    return _Links(edges, ends), tree.density.distance_scale.min()


def _ask(tile: Tile, tree: LocalTree, first_id: int, component: np.ndarray, bounds: np.ndarray) -> _Request:
    asking = np.flatnonzero(exit_floors(tile, tree.density) <= bounds[tree.fragment])
    _, first, slot = np.unique(component, return_index=True, return_inverse=True)
    fragments = tree.fragment[asking]
    askers = PointComponents(component[fragments], tree.density.core[asking], tree.density.distance_scale[asking])
    return EdgeQueries(tile.points(asking), asking + first_id, askers, slot.astype(np.int32)[fragments]), bounds[first]


def _answer(tile: Tile, tree: LocalTree, first_id: int, component: np.ndarray, *requests: _Request) -> _Links:
    components = PointComponents(component[tree.fragment], tree.density.core, tree.density.distance_scale)
    links = []
    for queries, bounds in requests:
        best = Edges.unfilled(bounds)
        tile.search.improve_edges(best, queries, components, int(first_id))
        edges = best.take(best.target >= 0)
        askers = queries.components.component[np.searchsorted(queries.ids, edges.source)]
        links.append(_Links(edges, np.column_stack([askers, components.component[edges.target - first_id]])))
    return _join(links)
