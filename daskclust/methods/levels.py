"""The coarse and the fine level. Coarse joins main clusters, and fine divides each, so both nest exactly."""

import heapq
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block, distinct_rows
from daskclust.engine.partitions import total
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.sampling import merge_samples
from daskclust.features.weights import weights_of
from daskclust.geometry.breathing import assign, growing, solve
from daskclust.geometry.cells import Cells, as_cells, concatenate
from daskclust.geometry.nearest import squared_distances
from daskclust.geometry.segments import choose_segments
from daskclust.geometry.validity import mean_bwp
from daskclust.geometry.ward import cut_merges, ward_merges
from daskclust.io.source import Source
from daskclust.methods.algorithm import Algorithm
from daskclust.methods.parameters import CentreParameters
from daskclust.model.diagnostics import Note
from daskclust.model.labeller import Labeller, rows_by_cluster
from daskclust.model.levels import COARSE, FINE, WHOLE, Level, Part
from daskclust.model.model import Model
from daskclust.model.predictor import Predictor

Count = int | Literal["auto"]

SAMPLE_VALUES, MOST_ROWS = 4_000_000, 2048  # In the whole sample, which is then 32 MB; and of one main cluster.
ROWS_PER_CENTRE = 32  # The fewest that are sampled for a fine cluster, which place it to a fifth of its radius.
MAX_AUTO_PARTS, MAX_AUTO_COARSE = 8, 16  # More than these are no longer read at a glance.
MIN_PART_ROWS = 10  # Automatic parts average at least this many distinct rows.


def with_levels(
    algorithm: Algorithm, model: Model, source: Source, wanted: CentreParameters
) -> tuple[Model, list[Note]]:
    """A number that does not suit the main clusters is taken as near as it can be, with a note."""
    if wanted.coarse is None and wanted.fine is None:
        return model, []
    k = len(model.clusters.ids)
    samples = _sample_clusters(model, source, wanted.fine if isinstance(wanted.fine, int) else k * MAX_AUTO_PARTS)
    rows = np.concatenate([sample.rows for sample in samples])
    points = np.split(algorithm.as_points(model, rows).astype(float), np.cumsum([len(own.rows) for own in samples]))
    clusters = [as_cells(own, sample.weights) for own, sample in zip(points, samples, strict=False)]
    if wanted.coarse:
        model = model.with_level(COARSE, _coarse_level(clusters, model.clusters.sizes, wanted.coarse))
    if wanted.fine:
        labellings = list(map(_own_segments, clusters)) if wanted.fine == "auto" else _divide(clusters, wanted.fine)
        parts = [
            Part(algorithm.part_of(model, sample, labels), int(labels.max()) + 1) if labels.any() else WHOLE
            for sample, labels in zip(samples, labellings, strict=True)
        ]
        model = model.with_level(FINE, replace(Level.of(_count_parts(model, parts, source)), parts=parts))
    counts = {name: len(model.levels[name].ids) for name in (COARSE, FINE) if name in model.levels}
    return model, [
        Note(
            f"The {name} level has {count}, not {getattr(wanted, name)}, clusters: "
            f"it must nest with the {k} main ones, and each needs a distinct row."
        )
        for name, count in counts.items()
        if getattr(wanted, name) not in ("auto", count)
    ]


def with_updated_levels(algorithm: Algorithm, before: Model, after: Model, batch: Source, kept_share: float) -> Model:
    """The levels keep their numbers. A new main cluster stands apart, so it is a cluster of its own in both."""
    sizes, n_new = after.clusters.sizes, len(after.clusters.ids) - len(before.clusters.ids)
    if coarse := before.levels.get(COARSE):
        joined = np.bincount(coarse.members, sizes[: len(coarse.members)])
        after = after.with_level(COARSE, coarse.grown(np.append(joined, sizes[len(coarse.members) :])))
    if fine := before.levels.get(FINE):
        past = fine.sizes[fine.members] * kept_share
        pasts = np.split(past, np.cumsum([part.n_clusters for part in fine.parts]))
        parts = [
            part._replace(predictor=algorithm.updated_part(before, after, part.predictor, own, sample))
            if part.predictor
            else part
            for part, own, sample in zip(fine.parts, pasts, _sample_clusters(after, batch, len(past)), strict=False)
        ]
        fine = replace(fine.grown(np.ones(len(fine.ids) + n_new)), parts=parts + [WHOLE] * n_new)
        counts = np.pad(past, (0, n_new)) + _count_parts(after, fine.parts, batch)
        # Earlier rows may have changed their main cluster, so its parts share out what it now holds.
        counts = np.maximum(counts, np.finfo(float).tiny)
        counts *= (sizes / np.bincount(fine.main_positions, counts))[fine.main_positions]
        after = after.with_level(FINE, replace(fine, sizes=np.bincount(fine.members, round_reproducibly(counts))))
    return after


def _coarse_level(clusters: list[Cells], sizes: np.ndarray, count: Count) -> Level:
    """Join main clusters by Ward's cost. The automatic number, up to half of theirs, is the best separated."""
    whole = concatenate([own.whole() for own in clusters])
    merges = ward_merges(squared_distances(whole.means, whole.means), whole.weights)
    counts = range(2, min(max(whole.count // 2, 2), MAX_AUTO_COARSE) + 1) if count == "auto" else [count]
    groups = max((cut_merges(merges, own) for own in counts), key=partial(mean_bwp, whole))
    members = np.zeros(len(clusters), int)  # A cluster that has no rows joins any.
    members[[own.count > 0 for own in clusters]] = _largest_first(groups, whole.weights)
    return replace(Level.of(np.bincount(members, sizes)), members=members)


def _own_segments(cluster: Cells) -> np.ndarray:
    if (most := min(cluster.count // MIN_PART_ROWS, MAX_AUTO_PARTS)) < 2:
        return np.zeros(cluster.count, int)
    centres = choose_segments(cluster.as_counts(), 2, most).centres
    return _largest_first(assign(cluster, centres).labels, cluster.weights)


def _divide(clusters: list[Cells], count: int) -> list[np.ndarray]:
    """Give each further centre to the main cluster where it lowers the SSE most."""
    labellings = [np.zeros(own.count, int) for own in clusters]
    sweeps = {place: growing(own, solve(own, 1)) for place, own in enumerate(clusters) if own.count}
    offers: list[tuple[float, int, float, np.ndarray]] = []

    def offer(place: int, cost: float) -> None:
        if cost > 0 and (following := next(sweeps[place], None)):
            heapq.heappush(offers, (following.cost - cost, place, following.cost, following.labels))

    for place, sweep in sweeps.items():
        offer(place, next(sweep).cost)
    for _ in range(count - len(clusters)):
        if not offers:
            break
        _, place, cost, labels = heapq.heappop(offers)
        labellings[place] = _largest_first(labels, clusters[place].weights)
        offer(place, cost)
    return labellings


def _largest_first(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    places = np.unique_inverse(labels).inverse_indices
    return np.argsort(np.argsort(-np.bincount(places, weights), kind="stable"))[places]


def _sample_clusters(model: Model, source: Source, n_centres: int) -> list[Block]:
    """Distinct rows of each main cluster, which together weigh what the cluster does."""
    k = len(model.clusters.ids)
    quota = max(min(SAMPLE_VALUES // model.pipeline.width // k, MOST_ROWS), ROWS_PER_CENTRE * -(-n_centres // k))
    chunks = model.pipeline.blocks(source).map(_sample_chunk, model.predictor, k, quota)
    samples, weights = chunks.reduce(partial(_merge, quota), "Sampling each cluster")
    return [
        Block(own.rows, round_reproducibly(own.weights * (weight / (own.weights.sum() or 1))))
        for own, weight in zip(samples, weights, strict=True)
    ]


def _sample_chunk(block: Block, predictor: Predictor, k: int, quota: int) -> tuple[list[Block], np.ndarray]:
    clusters = [block.take(rows) for rows in rows_by_cluster(predictor.predict(block.rows).labels, k)]
    return [distinct_rows(own, quota) for own in clusters], np.array([own.weights.sum() for own in clusters])


def _merge(quota: int, chunks: list[tuple[list[Block], np.ndarray]]) -> tuple[list[Block], np.ndarray]:
    samples, weights = zip(*chunks, strict=True)
    return [merge_samples(quota, list(own)) for own in zip(*samples, strict=True)], total(list(weights))


def _count_parts(model: Model, parts: list[Part], source: Source) -> np.ndarray:
    labeller = Labeller(model.pipeline, model.predictor, np.arange(sum(part.n_clusters for part in parts)), parts)
    counts = source.tables(model.pipeline.columns).map(_weigh_labels, labeller)
    return round_reproducibly(counts.reduce(total, "Counting the fine clusters"))


def _weigh_labels(table: pa.Table, labeller: Labeller) -> np.ndarray:
    labels = labeller.labels(table)
    return np.bincount(labels[labels >= 0], weights_of(table)[labels >= 0], len(labeller.ids))
