"""Exact K-dists. A point's neighbours in its own tile bound how far it must look in the others."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task
from daskclust.methods.density.tiling.tiles import Arrays, Queries, Tile, Tiling
from daskclust.methods.density.tree import copies
from daskclust.methods.density.tree.copies import Neighbourhoods
from daskclust.neighbours.edges import Neighbours


class Density(NamedTuple):
    """Squared, like all distances on the workers."""

    core: np.ndarray
    distance_scale: np.ndarray
    """The factor on distances from the point: below 1 where copies make the data denser than it looks."""


class Spread(NamedTuple):
    """How copies are spread out: up to how many of one row, and in how many dimensions."""

    cap: int
    dimension: int


class Listed(NamedTuple):
    """Some of a tile's points with their nearest distinct points there, themselves first, and other tiles' answers."""

    members: np.ndarray
    local: Neighbours
    answers: list[Arrays]

    def pooled(self, tile: Tile) -> Neighbourhoods:
        """The nearest on any tile."""
        distances, counts = self.local.distances.copy(), tile.counts[self.local.indexes]
        for members, more_distances, more_counts in self.answers:
            is_found = more_distances[:, 0] < np.inf
            places = self.members.searchsorted(members[is_found])
            pooled_distances = np.hstack([distances[places], more_distances[is_found]])
            nearest = np.argsort(pooled_distances, axis=1, kind="stable")[:, : distances.shape[1]]
            distances[places] = np.take_along_axis(pooled_distances, nearest, axis=1)
            counts[places] = np.take_along_axis(np.hstack([counts[places], more_counts[is_found]]), nearest, axis=1)
        return Neighbourhoods(distances, counts)


def list_neighbours(tiling: Tiling, members: Sequence[Task[np.ndarray]], k: int) -> list[Task[Listed]]:
    """Of each tile's rising `members`: enough neighbours to hold k other rows."""
    tasks, n_listed = tiling.tasks, min(k, tiling.n_points - 1) + 1
    local = tasks.keep(tiling.map(_list_locally, [members], n_listed), "Finding neighbours")
    answers = tiling.ask_around(tiling.map(_queries, [local]), _answer, [n_listed] * len(local))
    return [tasks.call(_with_answers, *own) for own in zip(local, answers, strict=True)]


def k_dists_of(tiling: Tiling, ids: np.ndarray, k: int) -> np.ndarray:
    """The exact K-dists of a few points."""
    return tiling.look_up(ids, lambda members: tiling.map(_k_dists, [list_neighbours(tiling, members, k)], k))


def find_spread(tiling: Tiling, k: int, dimension: int) -> Spread:
    n_witnesses = copies.count_witnesses(tiling.n_points)
    listed = list_neighbours(tiling, tiling.map(_most_repeated, [], n_witnesses), k)
    witnesses = tiling.tasks.get(tiling.map(_witnesses, [listed], k), "Weighing copies")
    counts, hashes, medians = map(np.concatenate, zip(*witnesses, strict=True))
    return Spread(copies.find_cap(counts, hashes, medians, n_witnesses), dimension)


def near_walls(tile: Tile, k: int) -> np.ndarray:
    """The points that may have one of their k neighbours on another tile."""
    return np.flatnonzero(tile.to_walls() <= tile.search.neighbour_bounds(k + 1))


def find_density(tile: Tile, rim: Listed, k: int, spread: Spread | None) -> tuple[Neighbours, Density]:
    """All points' neighbours in the tile, and their density. `rim` lists those near its walls.

    Without a `spread`, a core distance is the exact K-dist, which is zero for a row with k copies.
    """
    local, is_inner = Neighbours.unfilled(np.zeros(tile.size), rim.local.distances.shape[1]), np.ones(tile.size, bool)
    is_inner[rim.members] = False
    inner = _list_locally(tile, np.flatnonzero(is_inner), local.distances.shape[1])
    for members, (distances, indexes), _ in (rim, inner):
        local.distances[members], local.indexes[members] = distances, indexes
    around = Listed(np.arange(tile.size), local, rim.answers).pooled(tile)
    core, scale = copies.spread_copies(around, k, *spread) if spread else (around.k_dists(k), np.ones(tile.size))
    return local, Density(core, scale)


def _list_locally(tile: Tile, members: np.ndarray, n_listed: int) -> Listed:
    return Listed(
        members, tile.search.find_neighbours(tile.points(members), np.full(len(members), np.inf), n_listed), []
    )


def _queries(tile: Tile, listed: Listed) -> Queries:
    return tile.outward_queries(listed.members, listed.local.distances[:, -1])


def _answer(tile: Tile, n_listed: int, queries: Queries) -> Arrays:
    distances, indexes = tile.search.find_neighbours(queries.points, queries.bounds, n_listed)
    return np.where(indexes < 0, np.inf, distances), tile.counts[indexes]


def _with_answers(listed: Listed, answers: list[Arrays]) -> Listed:
    return listed._replace(answers=answers)


def _k_dists(tile: Tile, listed: Listed, k: int) -> np.ndarray:
    return np.sqrt(listed.pooled(tile).k_dists(k))


def _most_repeated(tile: Tile, n_witnesses: int) -> np.ndarray:
    return np.sort(copies.most_repeated(tile.counts, tile.hashes, n_witnesses))


def _witnesses(tile: Tile, listed: Listed, k: int) -> Arrays:
    return tile.counts[listed.members], tile.hashes[listed.members], listed.pooled(tile).median_counts(k)
