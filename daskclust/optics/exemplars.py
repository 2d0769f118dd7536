"""The bounded model: a sample of labelled points, topped up with those that it gets wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from daskclust.engine.sampling import row_hashes
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.geometry.placement import NOISE
from daskclust.optics.kdtree import Tree
from daskclust.optics.search import index_points, searcher
from daskclust.optics.tiles import Tile, Tiling

FIRST_SAMPLE = 40_000
MAX_POINTS = 250_000
MAX_VALUES = 8_000_000
TARGET_AGREEMENT = 0.992
ROUNDS = 5


@dataclass(frozen=True)
class Exemplars:
    points: np.ndarray
    labels: np.ndarray
    core: np.ndarray
    reach: np.ndarray
    """How far from each point a row may lie and still take its label."""

    @cached_property
    def _index(self) -> tuple[Tree, np.ndarray]:
        return index_points(self.points)

    def neighbours(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        tree, order = self._index
        distances, indexes = searcher(rows.shape[1]).find_neighbours(tree, rows, np.full(len(rows), np.inf), k)
        return np.sqrt(distances[:, -1]), order[indexes[:, -1]]

    def classify(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' labels, and their reachability from the nearest exemplar: an estimate of their K-dist."""
        distances, nearest = self.neighbours(rows, 1)
        labels = np.where(distances <= self.reach[nearest], self.labels[nearest], NOISE)
        return labels, np.maximum(distances, self.core[nearest])


class Exceptions(NamedTuple):
    """The fitted points that the exemplars mislabel, by sorted hash."""

    hashes: np.ndarray
    labels: np.ndarray

    def correct(self, rows: np.ndarray, labels: np.ndarray) -> None:
        if len(self.hashes):
            hashes = row_hashes(rows)
            places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
            is_listed = self.hashes[places] == hashes
            labels[is_listed] = self.labels[places[is_listed]]


class Distilled(NamedTuple):
    exemplars: Exemplars
    exceptions: Exceptions
    agreement: float
    clusters: Cells


def distil(tiling: Tiling, labels: np.ndarray, core: np.ndarray, eps: np.ndarray) -> Distilled:
    tasks, width = tiling.tasks, tiling.boxes.shape[2]
    limit = int(np.clip(MAX_VALUES // width, 10_000, MAX_POINTS))
    tiles = list(zip(tiling.tiles, tiling.share(labels), tiling.starts[:-1], strict=True))
    share = min(FIRST_SAMPLE, limit // 2) / tiling.n_points

    def exemplars_of(parts: list[Any]) -> Exemplars:
        ids, points = map(np.concatenate, zip(*parts, strict=True))
        return Exemplars(points, labels[ids], core[ids], np.append(eps, 0)[labels[ids]])

    sampled = tasks.get([tasks.call(_sample, *own, share) for own in tiles], "Choosing exemplars")
    exemplars = exemplars_of([part[:2] for part in sampled])
    clusters = merge([part[2] for part in sampled])
    if share >= 1:
        return Distilled(exemplars, Exceptions(np.empty(0, np.uint64), labels[:0]), 1.0, clusters)

    # A sample is sparser than the rows, so each exemplar must reach about as far as its neighbours.
    spacing = exemplars.neighbours(exemplars.points, min(5, len(exemplars.points)))[0] * (1 + 1 / width)
    farthest = np.append(eps * share ** (-1 / width) * 2, 0)[exemplars.labels]
    exemplars.reach[:] = np.maximum(exemplars.reach, np.minimum(spacing, farthest))
    for round_ in range(ROUNDS):
        model = tasks.share(exemplars)
        wrong = tasks.keep([tasks.call(_mistakes, *own, model) for own in tiles], "Checking exemplars")
        found = tasks.get([tasks.call(_outline, own) for own in wrong], "Counting mistakes")
        hashes, ids, counts = map(np.concatenate, zip(*found, strict=True))
        agreement, room = 1 - counts.sum() / tiling.n_rows, limit - len(exemplars.points)
        if agreement >= TARGET_AGREEMENT or round_ == ROUNDS - 1 or room < limit / 20:
            break
        # Many copies of one row weigh on the agreement, and so go first.
        wanted = np.sort(ids[np.argsort(hashes / counts)[: room // 2]])
        more = exemplars_of(tasks.get([tasks.call(_pick, own, wanted) for own in wrong], "Adding exemplars"))
        fields = ("points", "labels", "core", "reach")
        exemplars = Exemplars(*(np.concatenate([getattr(exemplars, name), getattr(more, name)]) for name in fields))
    order = np.argsort(hashes)
    return Distilled(exemplars, Exceptions(hashes[order], labels[ids[order]]), float(agreement), clusters)


def _sample(tile: Tile, labels: np.ndarray, first_id: int, share: float) -> tuple[np.ndarray, np.ndarray, Cells]:
    """The points of small hash, and the totals of each label."""
    points = tile.points()
    draws = row_hashes(points) / 2.0**64
    chosen = np.flatnonzero(draws <= max(share, draws.min()))
    return chosen + first_id, points[chosen], pool(labels.astype(int) + 1, points, tile.counts.astype(float))


def _mistakes(tile: Tile, labels: np.ndarray, first_id: int, exemplars: Exemplars) -> tuple[np.ndarray, ...]:
    points = tile.points()
    wrong = np.flatnonzero(exemplars.classify(points)[0] != labels)
    return wrong + first_id, points[wrong], tile.counts[wrong]


def _outline(mistakes: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    ids, points, counts = mistakes
    return row_hashes(points), ids, counts


def _pick(mistakes: tuple[np.ndarray, ...], wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ids, points, _ = mistakes
    is_wanted = np.isin(ids, wanted)
    return ids[is_wanted], points[is_wanted]
