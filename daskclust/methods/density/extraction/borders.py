"""Giving each row outside a core the cluster of its nearest core point, on whichever tile that lies."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task
from daskclust.methods.density.tiling.tiles import Arrays, Queries, Tile, Tiling
from daskclust.model.predictor import NOISE
from daskclust.neighbours.edges import EdgeQueries, Edges, PointComponents
from daskclust.neighbours.search import find_nearest

ROUND_UP = 1 + 1e-9  # On a squared eps, so that rounding hides no point at just that distance.


class _Nearest(NamedTuple):
    """Points outside the cores. Of the nearest core point so far: its squared distance, its hash and its label."""

    members: np.ndarray
    distances: np.ndarray
    hashes: np.ndarray
    labels: np.ndarray


def with_borders(tiling: Tiling, cores: list[Task[np.ndarray]], eps: np.ndarray) -> list[Task[np.ndarray]]:
    """Each tile's labels, once the points whose nearest core point is within its cluster's eps have joined it."""
    tasks = tiling.tasks
    if not len(eps):
        return tasks.keep(cores, "Labelling tiles")
    with np.errstate(over="ignore"):  # An eps too large to square is no bound at all.
        bound = float(eps.max() ** 2 * ROUND_UP)
    cores, local = tasks.keep_fields(tiling.map(_within_tile, [cores], bound), 2, "Finding cores")
    landmarks = None
    if bound == np.inf:  # A tile with no core point would otherwise put all its points to every other tile.
        landmarks = tasks.share(np.vstack(tasks.get(tiling.map(_first_core, [cores]), "Finding a core in each tile")))
    answers = tiling.ask_around(tiling.map(_queries, [local], landmarks), _nearest_cores, cores)
    shared_eps = tasks.share(eps)
    settled = [tasks.call(_settle, *own, shared_eps) for own in zip(cores, local, answers, strict=True)]
    return tasks.keep(settled, "Attaching borders")


def _nearest_cores(tile: Tile, labels: np.ndarray, queries: Queries) -> Arrays:
    """With a core distance of zero for core points and infinity for the rest, the lightest edge is the nearest."""
    n, m, best = tile.size, len(queries.points), Edges.unfilled(queries.bounds)
    if m:
        targets = PointComponents(np.zeros(n, np.int32), np.where(labels >= 0, 0, np.inf), np.ones(n), tile.hashes)
        askers = PointComponents(np.ones(m, np.int32), np.zeros(m), np.ones(m), np.zeros(m, np.uint64))
        asked = EdgeQueries(queries.points, np.arange(m), askers, np.arange(m, dtype=np.int32))
        tile.search.improve_edges(best, asked, targets)
    return best.weight, best.hash, np.where(best.target >= 0, labels[best.target], NOISE)


def _within_tile(tile: Tile, labels: np.ndarray, bound: float) -> tuple[np.ndarray, _Nearest]:
    members = np.flatnonzero(labels < 0)
    return labels, _Nearest(members, *_nearest_cores(tile, labels, tile.queries(members, bound)))


def _first_core(tile: Tile, labels: np.ndarray) -> np.ndarray:
    return tile.points(np.flatnonzero(labels >= 0)[:1])


def _queries(tile: Tile, local: _Nearest, landmarks: np.ndarray | None) -> Queries:
    queries = tile.outward_queries(local.members, local.distances)
    if landmarks is None or not len(queries.members):
        return queries
    return queries._replace(
        bounds=np.minimum(queries.bounds, find_nearest(landmarks, queries.points)[0] ** 2 * ROUND_UP)
    )


def _settle(cores: np.ndarray, local: _Nearest, answers: list[Arrays], eps: np.ndarray) -> np.ndarray:
    members, distances, hashes, found = (field.copy() for field in local)
    for other in map(_Nearest._make, answers):
        asked = members.searchsorted(other.members)
        wins_tie = (other.distances == distances[asked]) & (other.hashes < hashes[asked])
        is_better = (other.labels >= 0) & ((other.distances < distances[asked]) | wins_tie | (found[asked] < 0))
        for own, theirs in zip((distances, hashes, found), other[1:], strict=True):
            own[asked[is_better]] = theirs[is_better]
    is_within, labels = (found >= 0) & (np.sqrt(distances) <= eps[found]), cores.copy()
    labels[members[is_within]] = found[is_within]
    return labels
