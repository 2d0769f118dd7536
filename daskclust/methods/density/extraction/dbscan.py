"""DBSCAN's core clusters, straight from the tiles. A given eps needs no spanning tree."""

import sys
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task
from daskclust.methods.density.tiling.tiles import Arrays, Queries, Tile, Tiling, batches
from daskclust.methods.density.tree.union_find import connected_components, numbered
from daskclust.model.predictor import NOISE
from daskclust.neighbours.links import NO_SET, LinkedSets
from daskclust.neighbours.search import NeighbourSearch, build_search


class _Tally(NamedTuple):
    """The points with too few rows near them in their own tile, and how many each has."""

    members: np.ndarray
    counts: np.ndarray


class _Groups(NamedTuple):
    """A tile's linked core points, without the groups that are too small for a cluster and can grow no more."""

    of_point: np.ndarray
    sizes: np.ndarray


class _Rim(NamedTuple):
    """A tile's core points within eps of a wall, and their groups."""

    search: NeighbourSearch
    groups: np.ndarray


def core_clusters(tiling: Tiling, eps: float, min_samples: int, min_size: int) -> tuple[list[Task[np.ndarray]], int]:
    """Each tile's labels, with noise for all but the core points, and the number of clusters."""
    tasks, bound, n_tiles = tiling.tasks, squared_bound(eps), len(tiling.tiles)
    tallies = tasks.keep(tiling.map(_count_locally, [], bound, min_samples), "Counting neighbours")
    answers = tiling.ask_around(tiling.map(_queries, [tallies], bound), _count, [(bound, min_samples)] * n_tiles)
    linked = tiling.map(_link_locally, [tallies, answers], bound, min_samples, min_size)
    groups, rims = tasks.keep_fields(linked, 2, "Linking core rows")
    del tallies, answers, linked  # The workers may now free them.

    sizes = tasks.read(attrgetter("sizes"), groups, "Measuring groups")
    firsts = np.cumsum([0, *map(len, sizes)])
    links = [
        tasks.call(_link_rims, bound, firsts[[tile, *others]], rims[tile], *(rims[other] for other in others))
        for tile, others in batches(np.triu(tiling.within(bound)))
    ]
    pairs = np.hstack([np.empty((2, 0), int), *tasks.get(links, "Linking tiles")])
    component, _ = connected_components(firsts[-1], *pairs)
    is_cluster = np.bincount(component, np.concatenate(sizes)) >= min_size
    clusters = numbered(is_cluster)[component]
    labels = [tasks.call(_labels, *own) for own in zip(groups, np.split(clusters, firsts[1:-1]), strict=True)]
    return labels, int(is_cluster.sum())


def squared_bound(eps: float) -> float:
    """The largest squared distance whose root is at most eps. The square of eps can fall a bit short of it."""
    bound = min(float(eps) * float(eps), sys.float_info.max)
    while np.sqrt(bound) > eps:
        bound = np.nextafter(bound, 0)
    while bound < sys.float_info.max and np.sqrt(np.nextafter(bound, np.inf)) <= eps:
        bound = np.nextafter(bound, np.inf)
    return float(bound)


def _count_locally(tile: Tile, bound: float, min_samples: int) -> _Tally:
    unsure = np.flatnonzero(tile.search.neighbour_bounds(min_samples) > bound)
    counts = tile.search.count_within(tile.points(unsure), bound, tile.counts, min_samples)
    return _Tally(unsure[counts < min_samples], counts[counts < min_samples])


def _queries(tile: Tile, tally: _Tally, bound: float) -> Queries:
    return tile.outward_queries(tally.members, np.full(len(tally.members), bound))


def _count(tile: Tile, wanted: tuple[float, int], queries: Queries) -> Arrays:
    bound, min_samples = wanted
    return (tile.search.count_within(queries.points, bound, tile.counts, min_samples),)


def _link_locally(
    tile: Tile, tally: _Tally, answers: list[Arrays], bound: float, min_samples: int, min_size: int
) -> tuple[_Groups, _Rim]:
    counts = tally.counts.copy()
    for members, more in answers:
        counts[tally.members.searchsorted(members)] += more
    sets, parent = np.tile(np.arange(tile.size, dtype=np.int32), (2, 1))
    sets[tally.members[counts < min_samples]] = NO_SET
    tile.search.link_within(tile.search, bound, linked := LinkedSets(sets, sets, parent))

    roots, is_core = linked.roots(), sets != NO_SET
    sizes, rim = np.bincount(roots, tile.counts * is_core), np.flatnonzero(is_core & (tile.to_walls() <= bound))
    is_kept = sizes >= min_size
    is_kept[roots[rim]] = True
    of_point = numbered(is_kept).take(roots)
    search, order = build_search(tile.points(rim))
    return _Groups(of_point, sizes[is_kept]), _Rim(search, of_point[rim[order]])


def _link_rims(bound: float, firsts: np.ndarray, own: _Rim, *others: _Rim) -> np.ndarray:
    """Pairs of linked groups, as two rows. Each tile's groups count from its entry in `firsts`."""
    pairs = [np.empty((2, 0), int)]
    for first, other in zip(firsts[1:], others, strict=True):
        if not len(own.groups) or not len(other.groups):
            continue
        n_own, n_other = own.groups.max() + 1, other.groups.max() + 1
        sets = LinkedSets(own.groups, other.groups + n_own, np.arange(n_own + n_other, dtype=np.int32))
        own.search.link_within(other.search, bound, sets)
        numbers, roots = np.append(firsts[0] + np.arange(n_own), first + np.arange(n_other)), sets.roots()
        pairs.append(np.array([numbers, numbers[roots]])[:, numbers != numbers[roots]])
    return np.hstack(pairs)


def _labels(groups: _Groups, clusters: np.ndarray) -> np.ndarray:
    return np.append(clusters, np.int32(NOISE)).take(groups.of_point)
