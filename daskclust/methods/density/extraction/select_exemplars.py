"""Choosing the exemplars: a sample of the labelled points, topped up with those that it gets wrong."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from daskclust.engine.records import join_records
from daskclust.engine.tasks import Task
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.methods.density.extraction.exemplars import Exceptions, Exemplars
from daskclust.methods.density.tiling.tiles import Tile, Tiling

# Set on the benchmark sets.
FIRST_SAMPLE = 40_000
MAX_POINTS, MAX_VALUES = 250_000, 8_000_000  # At most 64 MB of coordinates,
MIN_LIMIT = 10_000  # unless that leaves fewer points than this.
TARGET_AGREEMENT = 0.992  # A little above the 99% under which a fit warns.
ROUNDS, MIN_ROOM = 5, 0.05  # With less than this share of the limit left, another round would gain little.
SPACING_RANK = 5  # An exemplar's spacing is its distance to this nearest one, itself included.
MAX_REACH_GROWTH = 2  # Times the factor by which sampling widens the gaps between points.


class Selection(NamedTuple):
    exemplars: Exemplars
    """Their K-dists are left at zero."""
    ids: np.ndarray
    """Of the exemplars' points."""
    labels: list[Task[np.ndarray]]
    """Of each tile's points, as the exemplars and the exceptions give them."""
    exceptions: Exceptions
    agreement: float
    clusters: Cells


class _Picked(NamedTuple):
    ids: np.ndarray
    points: np.ndarray
    hashes: np.ndarray
    counts: np.ndarray
    labels: np.ndarray

    def take(self, index: np.ndarray) -> "_Picked":
        return _Picked(*(field.take(index, axis=0) for field in self))

    def as_exemplars(self, eps: np.ndarray) -> Exemplars:
        return Exemplars(self.points, self.labels, np.zeros(len(self.ids)), np.append(eps, 0)[self.labels])


def select_exemplars(tiling: Tiling, labels: list[Task[np.ndarray]], eps: np.ndarray, exact_noise: bool) -> Selection:
    """Unless `exact_noise`, noise among a sampled cluster's exemplars joins that cluster.

    Where density is near a cluster's threshold, chance decides each row's K-dist and so whether it is noise.
    No bounded model could repeat that, and nothing is lost by smoothing it away.
    """
    tasks, width, first_ids = tiling.tasks, tiling.boxes.shape[2], tiling.starts[:-1]
    limit = int(np.clip(MAX_VALUES // width, MIN_LIMIT, MAX_POINTS))
    share = min(FIRST_SAMPLE, limit // 2) / tiling.n_points
    picked = _by_hash(tasks.get(tiling.map(_sample, [labels, first_ids], share), "Choosing exemplars"))
    if share < 1 and not exact_noise and (picked.labels >= 0).any():
        picked = picked.take(np.flatnonzero(picked.labels >= 0))
    exemplars, ids = picked.as_exemplars(eps), picked.ids
    if share < 1:
        exemplars = _reaching_neighbours(exemplars, MAX_REACH_GROWTH * share ** (-1 / width))

    for round_ in range(ROUNDS):
        checks = tiling.map(_check, [labels, first_ids], tasks.share(exemplars if share < 1 else None), exact_noise)
        final, wrong = tasks.keep_fields(checks, 2, "Checking exemplars")
        n_points, n_rows = np.sum(tasks.read(_points_and_rows, wrong, "Counting mistakes"), axis=0)
        agreement, room = 1 - n_rows / tiling.n_rows, limit - len(ids)
        has_every_cluster = np.bincount(exemplars.labels + 1, minlength=len(eps) + 1)[1:].all()
        if (agreement >= TARGET_AGREEMENT and has_every_cluster) or round_ == ROUNDS - 1 or room < MIN_ROOM * limit:
            break
        picked = _by_hash(
            tasks.read(partial(_draw, room // 2 / n_points, n_rows / n_points), wrong, "Adding exemplars")
        )
        picked = picked.take(np.argsort(picked.hashes / picked.counts, kind="stable")[: room // 2])
        # A new exemplar takes over part of its neighbour's ground, and so must reach as far.
        more, (_, nearest) = picked.as_exemplars(eps), exemplars.nearest(picked.points)
        more = replace(more, reach=np.maximum(more.reach, exemplars.reach[nearest]))
        exemplars, ids = Exemplars.joined([exemplars, more]), np.append(ids, picked.ids)

    parts = tasks.read(attrgetter("hashes", "labels"), wrong, "Listing exceptions")
    exceptions = Exceptions(*map(np.concatenate, zip(*parts, strict=True)))
    clusters = tasks.get(tiling.map(_cells, [final]), "Summing up clusters")
    return Selection(exemplars, ids, final, exceptions, float(agreement), cluster_totals(clusters))


def cluster_cells(labels: np.ndarray, points: np.ndarray, counts: np.ndarray) -> Cells:
    """One for each cluster that has any of these points, with its label as the key."""
    cells = pool(labels.astype(int) + 1, points, counts.astype(float))
    return cells._replace(keys=cells.keys - 1).take(cells.keys > 0)


def cluster_totals(parts: Sequence[Cells]) -> Cells:
    totals = merge(parts)
    return totals.rounded_reproducibly()._replace(weights=totals.weights)  # Sums of whole numbers are exact already.


def _by_hash(parts: Sequence[_Picked]) -> _Picked:
    """In an order that no tiling changes, since it settles which of two equally near exemplars counts."""
    picked = join_records(parts)
    return picked.take(np.argsort(picked.hashes))


def _reaching_neighbours(sample: Exemplars, most: float) -> Exemplars:
    """A sample is sparser than the rows, so each exemplar must reach about as far as its neighbours."""
    spacing = sample.spacing(SPACING_RANK) * (1 + 1 / sample.points.shape[1])
    return replace(sample, reach=np.maximum(sample.reach, np.minimum(spacing, most * sample.reach)))


def _pick(tile: Tile, labels: np.ndarray, first_id: int, members: np.ndarray) -> _Picked:
    return _Picked(
        members + first_id, tile.points(members), tile.hashes[members], tile.counts[members], labels[members]
    )


def _sample(tile: Tile, labels: np.ndarray, first_id: int, share: float) -> _Picked:
    return _pick(tile, labels, first_id, np.flatnonzero(tile.hashes <= share * 2.0**64))


def _check(
    tile: Tile, labels: np.ndarray, first_id: int, exemplars: Exemplars | None, exact_noise: bool
) -> tuple[np.ndarray, _Picked]:
    """The final labels, and the points that the exemplars get wrong."""
    predicted = exemplars.labels_at(*exemplars.nearest_to(tile.search)) if exemplars else labels
    labels = labels if exact_noise else np.where(labels < 0, predicted, labels)
    return labels, _pick(tile, labels, first_id, np.flatnonzero(predicted != labels))


def _points_and_rows(picked: _Picked) -> tuple[int, int]:
    return len(picked.ids), picked.counts.sum()


def _cells(tile: Tile, labels: np.ndarray) -> Cells:
    return cluster_cells(labels, tile.points(), tile.counts)


def _draw(share: float, mean_count: float, wrong: _Picked) -> _Picked:
    """A share of the points, and more of those with many copies."""
    return wrong.take(np.flatnonzero(wrong.hashes <= share * 2.0**64 * np.maximum(wrong.counts / mean_count, 1)))
