"""Exact K-dists. A point's neighbours in its own tile bound how far it must look in the others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from daskclust.methods.density.tiling.tiles import Tile, Tiling
from daskclust.methods.density.tree.copies import (
    Neighbourhoods,
    count_witnesses,
    find_cap,
    find_witnesses,
    spread_copies,
)

MIN_RATIO = 1e-4  # Of two squared distances, so that one near twin does not decide a point's thinness.


class Neighbours(NamedTuple):
    """Each point's nearest distinct points in its own tile, itself first. Distances are squared."""

    distances: np.ndarray
    indexes: np.ndarray


class Density(NamedTuple):
    """Squared, like all distances on the workers."""

    core: np.ndarray
    shrink: np.ndarray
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
    """Tasks for each tile's `Neighbours` and `Density`, where k counts other rows, and the cap on copies.

    Without a `dimension`, a core distance is the exact K-dist, which is zero for a row with k copies,
    and there is no cap. With one, copies are spread out in that many dimensions.
    """
    tasks, tiles = tiling.tasks, tiling.tiles
    width = min(k, tiling.n_points - 1) + 1
    local = tasks.keep([tasks.call(_local_neighbours, tile, width) for tile in tiles], "Finding neighbours")
    queries = tasks.keep([tasks.call(_queries, *pair) for pair in zip(tiles, local, strict=True)], "Finding borders")
    asked = tiling.ask_around(queries, _reach, _answer, [width] * len(tiles))
    answers = [tasks.call(_gather, *own) for own in asked]
    k = min(k, tiling.n_rows - 1)

    def for_each_tile(function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Neighbourhoods are large, so each pass pools them again rather than keep them."""
        return [tasks.call(_on_pooled, function, arguments, *own) for own in zip(tiles, local, answers, strict=True)]

    if dimension is None:
        return local, for_each_tile(_exact_density, k), None
    answers = tasks.keep(answers, "Asking other tiles")
    n_witnesses = count_witnesses(tiling.n_points)
    cap = find_cap(tasks.get(for_each_tile(find_witnesses, k, n_witnesses), "Weighing copies"), n_witnesses)
    return local, for_each_tile(_spread_density, k, cap, dimension), cap


def _local_neighbours(tile: Tile, width: int) -> Neighbours:
    return Neighbours(*tile.search.find_neighbours(tile.tree, tile.points(), np.full(tile.tree.size, np.inf), width))


def _queries(tile: Tile, local: Neighbours) -> _Queries:
    members = np.flatnonzero(tile.to_walls() < local.distances[:, -1])
    return _Queries(members, tile.points(members), local.distances[members, -1])


def _reach(queries: _Queries) -> float:
    return queries.bounds.max(initial=-1)


def _answer(tile: Tile, width: int, queries: _Queries) -> _Answers:
    asked = tile.may_be_within(queries.points, queries.bounds)
    distances, indexes = tile.search.find_neighbours(tile.tree, queries.points[asked], queries.bounds[asked], width)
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
    return Density(*spread_copies(around, k, cap, dimension), _inverse_dimension(around.distances))


def _inverse_dimension(distances: np.ndarray) -> np.ndarray:
    width = distances.shape[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.ones(len(distances))
        for column in distances.T[1:-1]:
            ratios *= np.maximum(column / distances[:, -1], MIN_RATIO) ** (1 if width < 64 else 64 / width)
        inverse_dimension = -np.log(ratios) / (2 * min(max(width - 2, 1), 64))
    return np.nan_to_num(inverse_dimension).astype(np.float16)
