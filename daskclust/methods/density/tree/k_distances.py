"""Exact K-dists. A point's neighbours in its own tile bound how far it must look in the others."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskclust.engine.partitions import R
from daskclust.engine.tasks import Task
from daskclust.methods.density.tiling.tiles import Queries, Tile, Tiling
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


class _Answers(NamedTuple):
    members: np.ndarray
    distances: np.ndarray
    counts: np.ndarray


def find_densities(
    tiling: Tiling, k: int, dimension: int | None
) -> tuple[list[Task[Neighbours]], list[Task[Density]], int | None]:
    """Tasks for each tile's own `Neighbours` and its `Density`, where k counts other rows, and the cap on copies.

    Without a `dimension`, a core distance is the exact K-dist, which is zero for a row with k copies,
    and there is no cap. With one, copies are spread out in that many dimensions.
    """
    tasks, n_listed = tiling.tasks, min(k, tiling.n_points - 1) + 1
    local = tasks.keep(tiling.map(_local_neighbours, [], n_listed), "Finding neighbours")
    answers = tiling.ask_around(tiling.map(_queries, [local]), _answer, [n_listed] * len(local))
    k = min(k, tiling.n_rows - 1)
    if dimension is None:
        return local, tiling.map(_on_pooled, [local, answers], _exact_density, k), None
    answers = tasks.keep(answers, "Asking other tiles")
    n_witnesses = copies.count_witnesses(tiling.n_points)
    witnesses = tiling.map(_on_pooled, [local, answers], copies.find_witnesses, k, n_witnesses)
    cap = copies.find_cap(tasks.get(witnesses, "Weighing copies"), n_witnesses)
    return local, tiling.map(_on_pooled, [local, answers], _spread_density, k, cap, dimension), cap


def _local_neighbours(tile: Tile, n_listed: int) -> Neighbours:
    """Each point's nearest distinct points in its own tile, itself first."""
    return tile.search.find_neighbours(tile.points(), np.full(tile.size, np.inf), n_listed)


def _queries(tile: Tile, local: Neighbours) -> Queries:
    return tile.outward_queries(np.arange(tile.size), local.distances[:, -1])


def _answer(tile: Tile, n_listed: int, queries: Queries) -> _Answers:
    distances, indexes = tile.search.find_neighbours(queries.points, queries.bounds, n_listed)
    found = indexes[:, 0] >= 0
    distances, indexes = distances[found], indexes[found]
    return _Answers(queries.members[found], np.where(indexes < 0, np.inf, distances), tile.counts[indexes])


def _on_pooled(tile: Tile, local: Neighbours, answers: list[_Answers], function: Callable[..., R], *args: int) -> R:
    """Call `function` on the nearest of a tile's own neighbours and those that other tiles found.

    Neighbourhoods are large, so each pass pools them again rather than keep them.
    """
    distances, counts = local.distances.copy(), tile.counts[local.indexes]
    for members, more_distances, more_counts in answers:
        pooled_distances = np.hstack([distances[members], more_distances])
        nearest = np.argsort(pooled_distances, axis=1, kind="stable")[:, : distances.shape[1]]
        distances[members] = np.take_along_axis(pooled_distances, nearest, axis=1)
        counts[members] = np.take_along_axis(np.hstack([counts[members], more_counts]), nearest, axis=1)
    return function(Neighbourhoods(distances, counts), *args)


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
