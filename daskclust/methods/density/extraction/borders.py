"""Giving each row outside a core the cluster of its nearest core point, on whichever tile that lies."""

from typing import NamedTuple

import numpy as np

from daskclust.methods.density.tiling.tiles import Tile, Tiling
from daskclust.model.predictor import NOISE
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents


class _Nearest(NamedTuple):
    """Points outside the cores, with the squared distance to the nearest core point so far, and its label."""

    members: np.ndarray
    points: np.ndarray
    distances: np.ndarray
    labels: np.ndarray
    is_open: np.ndarray
    """Whether another tile may hold a nearer one."""


def attach_borders(tiling: Tiling, labels: np.ndarray, eps: np.ndarray) -> None:
    """Relabel, in place, the points whose nearest core point is within its cluster's eps."""
    if not len(eps) or labels.min() >= 0:
        return
    tasks, tiles = tiling.tasks, tiling.tiles
    own_labels = tiling.share(labels)
    with np.errstate(over="ignore"):  # An eps too large to square is no bound at all.
        bound = float(eps.max() ** 2 * (1 + 1e-9))
    local = [tasks.call(_within_tile, *own, bound) for own in zip(tiles, own_labels, strict=True)]
    local = tasks.keep(local, "Attaching borders")
    answers = tiling.ask_around(local, _reach, _from_other, own_labels)
    settled = [tasks.call(_settle, own, eps, *others) for own, others in zip(local, answers, strict=True)]
    for view, (members, found) in zip(tiling.split(labels), tasks.stream(settled, "Collecting labels"), strict=True):
        view[members] = found


def _search(tile: Tile, labels: np.ndarray, points: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a core distance of zero for core points and infinity for the rest, the lightest edge is the nearest."""
    n, m = tile.size, len(points)
    targets = PointComponents(np.zeros(n, np.int32), np.where(labels >= 0, 0, np.inf), np.ones(n))
    askers, best = PointComponents(np.ones(m, np.int32), np.zeros(m), np.ones(m)), Edges.unfilled(bounds)
    queries = EdgeQueries(points, np.arange(m), askers, np.arange(m, dtype=np.int32))
    if m:
        tile.search.improve_edges(best, queries, targets)
    return best.weight, np.where(best.target >= 0, labels[best.target], NOISE)


def _within_tile(tile: Tile, labels: np.ndarray, bound: float) -> _Nearest:
    members = np.flatnonzero(labels < 0)
    points = tile.points(members)
    distances, found = _search(tile, labels, points, np.full(len(members), bound))
    return _Nearest(members, points, distances, found, tile.to_walls()[members] <= distances)


def _reach(nearest: _Nearest) -> float:
    return nearest.distances[nearest.is_open].max(initial=-1)


def _from_other(tile: Tile, labels: np.ndarray, nearest: _Nearest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    asked = np.flatnonzero(nearest.is_open)
    asked = asked[tile.may_be_within(nearest.points[asked], nearest.distances[asked])]
    return asked, *_search(tile, labels, nearest.points[asked], nearest.distances[asked])


def _settle(nearest: _Nearest, eps: np.ndarray, *answers: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    distances, labels = nearest.distances.copy(), nearest.labels.copy()
    for asked, more_distances, more_labels in answers:
        is_better = (more_labels >= 0) & ((more_distances < distances[asked]) | (labels[asked] < 0))
        distances[asked[is_better]], labels[asked[is_better]] = more_distances[is_better], more_labels[is_better]
    is_within = (labels >= 0) & (np.sqrt(distances) <= eps[labels])
    return nearest.members[is_within], labels[is_within]
