"""Giving each row outside a core the cluster of its nearest core point, on whichever tile that lies."""

from typing import NamedTuple

import numpy as np

from daskclust.methods.density.tiling.tiles import Queries, Tile, Tiling
from daskclust.model.predictor import NOISE
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents

ROUND_UP = 1 + 1e-9  # On a squared eps, so that rounding hides no point at just that distance.


class _Nearest(NamedTuple):
    """Points outside the cores, with the squared distance to the nearest core point so far, and its label."""

    members: np.ndarray
    distances: np.ndarray
    labels: np.ndarray


def attach_borders(tiling: Tiling, labels: np.ndarray, eps: np.ndarray) -> None:
    """Relabel, in place, the points whose nearest core point is within its cluster's eps."""
    if not len(eps) or labels.min() >= 0:
        return
    tasks, own_labels = tiling.tasks, tiling.share(labels)
    with np.errstate(over="ignore"):  # An eps too large to square is no bound at all.
        bound = float(eps.max() ** 2 * ROUND_UP)
    local = tasks.keep(tiling.map(_within_tile, [own_labels], bound), "Attaching borders")
    answers = tiling.ask_around(tiling.map(_queries, [local]), _nearest_cores, own_labels)
    settled = [tasks.call(_settle, *own, eps) for own in zip(local, answers, strict=True)]
    for view, (members, found) in zip(tiling.split(labels), tasks.stream(settled, "Collecting labels"), strict=True):
        view[members] = found


def _nearest_cores(tile: Tile, labels: np.ndarray, queries: Queries) -> _Nearest:
    """With a core distance of zero for core points and infinity for the rest, the lightest edge is the nearest."""
    n, m = tile.size, len(queries.points)
    targets = PointComponents(np.zeros(n, np.int32), np.where(labels >= 0, 0, np.inf), np.ones(n))
    askers, best = PointComponents(np.ones(m, np.int32), np.zeros(m), np.ones(m)), Edges.unfilled(queries.bounds)
    if m:
        asked = EdgeQueries(queries.points, np.arange(m), askers, np.arange(m, dtype=np.int32))
        tile.search.improve_edges(best, asked, targets)
    return _Nearest(queries.members, best.weight, np.where(best.target >= 0, labels[best.target], NOISE))


def _within_tile(tile: Tile, labels: np.ndarray, bound: float) -> _Nearest:
    members = np.flatnonzero(labels < 0)
    return _nearest_cores(tile, labels, Queries(members, tile.points(members), np.full(len(members), bound)))


def _queries(tile: Tile, local: _Nearest) -> Queries:
    return tile.outward_queries(local.members, local.distances)


def _settle(nearest: _Nearest, answers: list[_Nearest], eps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, labels = nearest.distances.copy(), nearest.labels.copy()
    for members, more_distances, more_labels in answers:
        asked = nearest.members.searchsorted(members)
        is_better = (more_labels >= 0) & ((more_distances < distances[asked]) | (labels[asked] < 0))
        distances[asked[is_better]], labels[asked[is_better]] = more_distances[is_better], more_labels[is_better]
    is_within = (labels >= 0) & (np.sqrt(distances) <= eps[labels])
    return nearest.members[is_within], labels[is_within]
