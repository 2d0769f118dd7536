"""Choosing the exemplars: a sample of the labelled points, topped up with those that it gets wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import row_hashes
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
    exceptions: Exceptions
    agreement: float
    clusters: Cells


class _Check(NamedTuple):
    """A tile's points that the exemplars get wrong, and the totals of its clusters."""

    ids: np.ndarray
    points: np.ndarray
    counts: np.ndarray
    clusters: Cells


def select_exemplars(
    tiling: Tiling, labels: np.ndarray, core: np.ndarray, eps: np.ndarray, exact_noise: bool
) -> Selection:
    """Unless `exact_noise`, noise among a sampled cluster's exemplars joins that cluster.

    Where density is near a cluster's threshold, chance decides each row's K-dist and so whether it is noise.
    No bounded model could repeat that, and nothing is lost by smoothing it away.
    """
    tasks, width = tiling.tasks, tiling.boxes.shape[2]
    limit = int(np.clip(MAX_VALUES // width, MIN_LIMIT, MAX_POINTS))
    own_labels, first_ids = tiling.share(labels), tiling.starts[:-1]
    share = min(FIRST_SAMPLE, limit // 2) / tiling.n_points

    def exemplars_of(parts: list[tuple[np.ndarray, np.ndarray]]) -> Exemplars:
        ids, points = map(np.concatenate, zip(*parts, strict=True))
        return Exemplars(points, labels[ids], core[ids], np.append(eps, 0)[labels[ids]])

    exemplars = exemplars_of(tasks.get(tiling.map(_sample, [first_ids], share), "Choosing exemplars"))
    if share < 1:
        exemplars = _reaching_neighbours(exemplars, MAX_REACH_GROWTH * share ** (-1 / width), exact_noise)
    for round_ in range(ROUNDS):
        model = tasks.share(exemplars if share < 1 else None)
        checks = tasks.keep(tiling.map(_check, [own_labels, first_ids], model, exact_noise), "Checking exemplars")
        outlines = tasks.get([tasks.call(_outline, own) for own in checks], "Counting mistakes")
        *found, clusters = zip(*outlines, strict=True)
        hashes, ids, counts = map(np.concatenate, found)
        agreement, room = 1 - counts.sum() / tiling.n_rows, limit - len(exemplars.points)
        has_every_cluster = len(np.unique(exemplars.labels[exemplars.labels >= 0])) == len(eps)
        if (agreement >= TARGET_AGREEMENT and has_every_cluster) or round_ == ROUNDS - 1 or room < MIN_ROOM * limit:
            break
        wanted = tasks.share(ids[np.argsort(hashes / counts)[: room // 2]])  # A row with many copies goes first.
        more = exemplars_of(tasks.get([tasks.call(_pick, own, wanted) for own in checks], "Adding exemplars"))
        # A new exemplar takes over part of its neighbour's ground, and so must reach as far.
        _, nearest = exemplars.neighbours(more.points, 1)
        more = replace(more, reach=np.maximum(more.reach, exemplars.reach[nearest]))
        exemplars = Exemplars.joined([exemplars, more])
    order = np.argsort(hashes)
    return Selection(
        exemplars, Exceptions(hashes[order], labels[ids[order]]), float(agreement), cluster_totals(clusters)
    )


def cluster_cells(labels: np.ndarray, points: np.ndarray, counts: np.ndarray) -> Cells:
    """One for each cluster that has any of these points, with its label as the key."""
    cells = pool(labels.astype(int) + 1, points, counts.astype(float))
    return cells._replace(keys=cells.keys - 1).take(cells.keys > 0)


def cluster_totals(parts: Sequence[Cells]) -> Cells:
    totals = merge(parts)
    return totals.rounded_reproducibly()._replace(weights=totals.weights)  # Sums of whole numbers are exact already.


def _reaching_neighbours(sample: Exemplars, most: float, exact_noise: bool) -> Exemplars:
    """A sample is sparser than the rows, so each exemplar must reach about as far as its neighbours."""
    if not exact_noise and (sample.labels >= 0).any():
        sample = Exemplars(*(field[sample.labels >= 0] for field in sample.arrays()))
    distances, _ = sample.neighbours(sample.points, min(SPACING_RANK, len(sample.points)))
    spacing = distances * (1 + 1 / sample.points.shape[1])
    return replace(sample, reach=np.maximum(sample.reach, np.minimum(spacing, most * sample.reach)))


def _sample(tile: Tile, first_id: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    points = tile.points()
    chosen = np.flatnonzero(row_hashes(points) / 2.0**64 <= share)
    return chosen + first_id, points[chosen]


def _check(tile: Tile, labels: np.ndarray, first_id: int, exemplars: Exemplars | None, exact_noise: bool) -> _Check:
    points = tile.points()
    predicted = exemplars.classify(points)[0] if exemplars else labels
    labels = labels if exact_noise else np.where(labels < 0, predicted, labels)
    wrong = np.flatnonzero(predicted != labels)
    return _Check(wrong + first_id, points[wrong], tile.counts[wrong], cluster_cells(labels, points, tile.counts))


def _outline(check: _Check) -> tuple[np.ndarray, np.ndarray, np.ndarray, Cells]:
    return row_hashes(check.points), check.ids, check.counts, check.clusters


def _pick(check: _Check, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_wanted = np.isin(check.ids, wanted)
    return check.ids[is_wanted], check.points[is_wanted]
