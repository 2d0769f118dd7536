"""Exact K-dists. A point's neighbours in its own tile bound how far it must look in the others."""

from typing import Any, NamedTuple

import numpy as np

from daskclust.optics.tiles import Tile, Tiling


class Neighbours(NamedTuple):
    """Each point's nearest distinct points in its own tile, itself first. Distances are squared."""

    distances: np.ndarray
    indexes: np.ndarray


class Density(NamedTuple):
    """Squared, like all distances on the workers."""

    core: np.ndarray
    shrink: np.ndarray
    """The factor on distances from the point: below 1 where copies make the data denser than it looks."""
    thinness: np.ndarray
    """An estimate of one over the local dimension: 1 along a curve, 1/2 on a surface."""


class _Queries(NamedTuple):
    members: np.ndarray
    points: np.ndarray
    bounds: np.ndarray


class _Answers(NamedTuple):
    members: np.ndarray
    distances: np.ndarray
    counts: np.ndarray


def find_densities(tiling: Tiling, k: int, dimension: int | None) -> tuple[list[Any], list[Any]]:
    """Tasks for each tile's `Neighbours` and `Density`, where k counts other rows.

    Without a `dimension`, a core distance is the exact K-dist, which is zero for a row with k copies.
    With one, it is the distance to the k-th distinct point, shrunk as if all copies were spread evenly.
    """
    tasks, tiles = tiling.tasks, tiling.tiles
    width = min(k, tiling.n_points - 1) + 1
    local = tasks.keep([tasks.call(_local_neighbours, tile, width) for tile in tiles], "Finding neighbours")
    queries = tasks.keep([tasks.call(_queries, *pair) for pair in zip(tiles, local, strict=True)], "Finding borders")
    answers = tiling.ask_around(queries, _reach, _answer, [width] * len(tiles))
    densities = [
        tasks.call(_density, tile, neighbours, min(k, tiling.n_rows - 1), dimension, *own)
        for tile, neighbours, own in zip(tiles, local, answers, strict=True)
    ]
    return local, densities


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


def _density(tile: Tile, local: Neighbours, k: int, dimension: int | None, *answers: _Answers) -> Density:
    distances, counts = local.distances.copy(), tile.counts[local.indexes]
    for members, more_distances, more_counts in answers:
        pooled = np.hstack([distances[members], more_distances]), np.hstack([counts[members], more_counts])
        order = np.argsort(pooled[0], axis=1, kind="stable")[:, : distances.shape[1]]
        distances[members], counts[members] = (np.take_along_axis(field, order, axis=1) for field in pooled)

    core, shrink, width = distances[:, -1].copy(), np.ones(len(distances)), distances.shape[1]
    if counts.max() > 1 and dimension:
        shrink = (width / counts.sum(axis=1)) ** (2 / dimension)
        core *= shrink
    elif counts.max() > 1:
        core = distances[np.arange(len(core)), (counts.cumsum(axis=1) <= k).sum(axis=1).clip(max=width - 1)]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.ones(len(core))
        for column in distances.T[1:-1]:
            ratios *= np.maximum(column / distances[:, -1], 1e-4) ** (1 if width < 64 else 64 / width)
        thinness = -np.log(ratios) / (2 * min(max(width - 2, 1), 64))
    return Density(core, shrink, np.nan_to_num(thinness).astype(np.float16))
