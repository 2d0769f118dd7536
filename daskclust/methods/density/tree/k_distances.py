"""Exact K-dists. A point's neighbours in its own tile bound how far it must look in the others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from daskclust.methods.density.tiling.tiles import Tile, Tiling
from daskclust.methods.density.tree import copies
from daskclust.methods.density.tree.copies import Neighbourhoods
from daskclust.neighbours.edges import Neighbours

MIN_RATIO = 1e-4  # Of two squared distances, so that one near twin does not decide a point's dimension.
MAX_FACTORS = 64  # A product of more such ratios could underflow, so then each is taken to a lower power.


class Density(NamedTuple):
    """Squared, like all distances on the workers."""

    core: np.ndarray
    distance_scale: np.ndarray
    """The factor on distances from the point: below 1 where copies make the data denser than it looks."""
    inverse_dimension: np.ndarray
    """An estimate of one over the local dimension: 1 along a curve, 1/2 on a surface."""


class _Queries(NamedTuple):
    members: np.ndarray
    points: np.ndarray
    bounds: np.ndarray


class _Answers(NamedTuple):
    members: np.ndarray
    distances: np.ndarray
    counts: np.ndarray


def find_densities(tiling: Tiling, k: int, dimension: int | None) -> tuple[list[Any], list[Any], int | None]:
    """Tasks for each tile's own `Neighbours` and its `Density`, where k counts other rows, and the cap on copies.

    Without a `dimension`, a core distance is the exact K-dist, which is zero for a row with k copies,
    and there is no cap. With one, copies are spread out in that many dimensions.
    """
    tasks, tiles = tiling.tasks, tiling.tiles
    n_listed = min(k, tiling.n_points - 1) + 1
    local = tasks.keep([tasks.call(_local_neighbours, tile, n_listed) for tile in tiles], "Finding neighbours")
    queries = tasks.keep([tasks.call(_queries, *pair) for pair in zip(tiles, local, strict=True)], "Finding borders")
    asked = tiling.ask_around(queries, _reach, _answer, [n_listed] * len(tiles))
    answers = [tasks.call(_gather, *own) for own in asked]
    k = min(k, tiling.n_rows - 1)

    def for_each_tile(function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Neighbourhoods are large, so each pass pools them again rather than keep them."""
        return [tasks.call(_on_pooled, function, arguments, *own) for own in zip(tiles, local, answers, strict=True)]

    if dimension is None:
        return local, for_each_tile(_exact_density, k), None
    answers = tasks.keep(answers, "Asking other tiles")
    n_witnesses = copies.count_witnesses(tiling.n_points)
    witnesses = tasks.get(for_each_tile(copies.find_witnesses, k, n_witnesses), "Weighing copies")
    cap = copies.find_cap(witnesses, n_witnesses)
    return local, for_each_tile(_spread_density, k, cap, dimension), cap


def _local_neighbours(tile: Tile, n_listed: int) -> Neighbours:
    """Each point's nearest distinct points in its own tile, itself first."""
    return tile.search.find_neighbours(tile.points(), np.full(tile.size, np.inf), n_listed)


def _queries(tile: Tile, local: Neighbours) -> _Queries:
    members = np.flatnonzero(tile.to_walls() < local.distances[:, -1])
    return _Queries(members, tile.points(members), local.distances[members, -1])


def _reach(queries: _Queries) -> float:
    return queries.bounds.max(initial=-1)


def _answer(tile: Tile, n_listed: int, queries: _Queries) -> _Answers:
    asked = tile.may_be_within(queries.points, queries.bounds)
    distances, indexes = tile.search.find_neighbours(queries.points[asked], queries.bounds[asked], n_listed)
    found = indexes[:, 0] >= 0
    distances, indexes = distances[found], indexes[found]
    return _Answers(queries.members[asked][found], np.where(indexes < 0, np.inf, distances), tile.counts[indexes])


def _gather(*answers: _Answers) -> list[_Answers]:
    return list(answers)


def _on_pooled(
    function: Callable[..., Any], arguments: tuple[Any, ...], tile: Tile, local: Neighbours, answers: list[_Answers]
) -> Any:
    """Call `function` on the nearest of a tile's own neighbours and those that other tiles found."""
    distances, counts = local.distances.copy(), tile.counts[local.indexes]
    for members, more_distances, more_counts in answers:
        pooled = np.hstack([distances[members], more_distances]), np.hstack([counts[members], more_counts])
        order = np.argsort(pooled[0], axis=1, kind="stable")[:, : distances.shape[1]]
        distances[members], counts[members] = (np.take_along_axis(field, order, axis=1) for field in pooled)
    return function(Neighbourhoods(distances, counts), *arguments)


def _exact_density(around: Neighbourhoods, k: int) -> Density:
    return Density(around.k_dists(k), np.ones(len(around.counts)), _inverse_dimension(around.distances))


def _spread_density(around: Neighbourhoods, k: int, cap: int, dimension: int) -> Density:
    return Density(*copies.spread_copies(around, k, cap, dimension), _inverse_dimension(around.distances))


def _inverse_dimension(distances: np.ndarray) -> np.ndarray:
    """The mean log ratio of the farthest neighbour's distance to each nearer one's."""
    n_listed, ratios = distances.shape[1], np.ones(len(distances))
    with np.errstate(divide="ignore", invalid="ignore"):
        for column in distances.T[1:-1]:
            ratios *= np.maximum(column / distances[:, -1], MIN_RATIO) ** min(1, MAX_FACTORS / n_listed)
        inverse_dimension = -np.log(ratios) / (2 * min(max(n_listed - 2, 1), MAX_FACTORS))
    return np.nan_to_num(inverse_dimension).astype(np.float16)
