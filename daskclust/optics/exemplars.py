"""The bounded model: a sample of labelled points, topped up with those that it gets wrong."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from daskclust.engine.blocks import row_hashes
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

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _index(self) -> tuple[Tree, np.ndarray]:
        return index_points(self.points)

    def neighbours(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        tree, order = self._index
        # Neighbouring queries take the same branches, which the processor then predicts.
        turn = np.argsort(_coarse_cells(rows, *tree.boxes[0]), kind="stable")
        search, distances, nearest = searcher(rows.shape[1]), np.empty(len(rows)), np.empty(len(rows), int)
        squared, indexes = search.find_neighbours(tree, rows.take(turn, axis=0), np.full(len(rows), np.inf), k)
        distances[turn], nearest[turn] = np.sqrt(squared[:, -1]), order[indexes[:, -1]]
        return distances, nearest

    def classify(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' labels, and their reachability from the nearest exemplar: an estimate of their K-dist."""
        distances, nearest = self.neighbours(rows, 1)
        labels = np.where(distances <= self.reach[nearest], self.labels[nearest], NOISE)
        return labels, np.maximum(distances, self.core[nearest])


def _coarse_cells(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A 16-bit key from the first two columns, since NumPy sorts those in linear time."""
    keys = np.zeros(len(rows), np.uint16)
    for column, least, most in zip(rows.T[:2], low, high, strict=False):
        keys = keys << 8 | ((column.clip(least, most) - least) * (255 / (most - least or 1))).astype(np.uint16)
    return keys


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


class _Check(NamedTuple):
    """A tile's points that the exemplars get wrong, and the totals of its clusters."""

    ids: np.ndarray
    points: np.ndarray
    counts: np.ndarray
    clusters: Cells


def distil(tiling: Tiling, labels: np.ndarray, core: np.ndarray, eps: np.ndarray, exact_noise: bool) -> Distilled:
    """Unless `exact_noise`, noise among a sampled cluster's exemplars joins that cluster.

    Where density is near a cluster's threshold, chance decides each row's K-dist and so whether it is noise.
    No bounded model could repeat that, and nothing is lost by smoothing it away.
    """
    tasks, width = tiling.tasks, tiling.boxes.shape[2]
    limit = int(np.clip(MAX_VALUES // width, 10_000, MAX_POINTS))
    tiles = list(zip(tiling.tiles, tiling.share(labels), tiling.starts[:-1], strict=True))
    share = min(FIRST_SAMPLE, limit // 2) / tiling.n_points

    def exemplars_of(parts: list[Any]) -> Exemplars:
        ids, points = map(np.concatenate, zip(*parts, strict=True))
        return Exemplars(points, labels[ids], core[ids], np.append(eps, 0)[labels[ids]])

    exemplars = exemplars_of(
        tasks.get([tasks.call(_sample, tile, start, share) for tile, _, start in tiles], "Choosing exemplars")
    )
    if share < 1:
        exemplars = _reaching_neighbours(exemplars, 2 * share ** (-1 / width), exact_noise)
    for round_ in range(ROUNDS):
        model = tasks.share(exemplars if share < 1 else None)
        checks = tasks.keep([tasks.call(_check, *own, model, exact_noise) for own in tiles], "Checking exemplars")
        *found, clusters = zip(
            *tasks.get([tasks.call(_outline, own) for own in checks], "Counting mistakes"), strict=True
        )
        hashes, ids, counts = map(np.concatenate, found)
        agreement, room = 1 - counts.sum() / tiling.n_rows, limit - len(exemplars.points)
        is_whole = len(np.unique(exemplars.labels[exemplars.labels >= 0])) == len(eps)
        if (agreement >= TARGET_AGREEMENT and is_whole) or round_ == ROUNDS - 1 or room < limit / 20:
            break
        wanted = ids[np.argsort(hashes / counts)[: room // 2]]  # A row with many copies weighs more, so goes first.
        more = exemplars_of(tasks.get([tasks.call(_pick, own, wanted) for own in checks], "Adding exemplars"))
        # A new exemplar takes over part of its neighbour's ground, and so must reach as far.
        more.reach[:] = np.maximum(more.reach, exemplars.reach[exemplars.neighbours(more.points, 1)[1]])
        exemplars = Exemplars(
            *map(np.concatenate, zip(exemplars.arrays().values(), more.arrays().values(), strict=True))
        )
    order = np.argsort(hashes)
    return Distilled(exemplars, Exceptions(hashes[order], labels[ids[order]]), float(agreement), merge(clusters))


def _reaching_neighbours(sample: Exemplars, most: float, exact_noise: bool) -> Exemplars:
    """A sample is sparser than the rows, so each exemplar must reach about as far as its neighbours."""
    if not exact_noise and (sample.labels >= 0).any():
        sample = Exemplars(*(field[sample.labels >= 0] for field in sample.arrays().values()))
    spacing = sample.neighbours(sample.points, min(5, len(sample.points)))[0] * (1 + 1 / sample.points.shape[1])
    return replace(sample, reach=np.maximum(sample.reach, np.minimum(spacing, most * sample.reach)))


def _sample(tile: Tile, first_id: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    points = tile.points()
    chosen = np.flatnonzero(row_hashes(points) / 2.0**64 <= share)
    return chosen + first_id, points[chosen]


def _check(tile: Tile, labels: np.ndarray, first_id: int, exemplars: Exemplars | None, exact_noise: bool) -> _Check:
    points = tile.points()
    predicted = exemplars.classify(points)[0] if exemplars else labels
    labels = labels if exact_noise else np.where(labels < 0, predicted, labels)
    wrong, cells = np.flatnonzero(predicted != labels), pool(labels.astype(int) + 1, points, tile.counts.astype(float))
    return _Check(wrong + first_id, points[wrong], tile.counts[wrong], cells.take(cells.keys > 0))


def _outline(check: _Check) -> tuple[np.ndarray, np.ndarray, np.ndarray, Cells]:
    return row_hashes(check.points), check.ids, check.counts, check.clusters


def _pick(check: _Check, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_wanted = np.isin(check.ids, wanted)
    return check.ids[is_wanted], check.points[is_wanted]
