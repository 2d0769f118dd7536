"""The coarse and the fine level. Coarse joins main clusters, and fine divides each, so both nest exactly."""

import heapq
import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import total
from daskclust.engine.progress import watched
from daskclust.engine.records import join_records
from daskclust.engine.rounding import round_reproducibly
from daskclust.features.weights import weights_of
from daskclust.geometry.breathing import assign, growing, solve
from daskclust.geometry.cells import Cells, as_cells
from daskclust.geometry.divided_search import divided_search, share_out
from daskclust.geometry.segments import choose_segments
from daskclust.geometry.validity import mean_bwp
from daskclust.geometry.ward import cut_merges, ward_merges
from daskclust.io.source import Source
from daskclust.methods.algorithm import Algorithm, Clusters, Nesting
from daskclust.methods.cluster_samples import sample_clusters
from daskclust.methods.parameters import Count, NestingParameters
from daskclust.model.diagnostics import Note
from daskclust.model.labeller import Labeller
from daskclust.model.levels import COARSE, FINE, WHOLE, Level, Part, most_auto_coarse
from daskclust.model.model import Model

log = logging.getLogger(__name__)


DIVIDING = "Dividing clusters"
# Each fine cluster that is grown takes a search. Past so many in all, or to a main one, they are shared out at once.
MAX_GROWN, MAX_GROWN_PARTS = 1024, 32
MAX_AUTO_PARTS = 8  # More than these are no longer read at a glance.
MIN_PART_ROWS = 10  # Automatic parts average at least this many distinct rows.


def with_levels(
    algorithm: Algorithm, model: Model, found: Clusters, source: Source, wanted: NestingParameters
) -> tuple[Model, list[Note]]:
    """A number that does not suit the main clusters is taken as near as it can be, with a note."""
    if wanted.coarse is None and wanted.fine is None:
        return model, []
    sizes, k = model.clusters.sizes, len(model.clusters.ids)
    groups, parts = found.nesting or _nest_by_centres(algorithm, model, source, wanted)
    if wanted.coarse:
        members = _largest_first(groups, sizes)
        model = model.with_level(COARSE, replace(Level.of(np.bincount(members, sizes)), members=members))
    if wanted.fine:
        part_sizes = _count_parts(replace(model, predictor=found.exact_predictor or model.predictor), parts, source)
        model = model.with_level(FINE, replace(Level.of(part_sizes), parts=parts))
    counts = {name: len(model.levels[name].ids) for name in (COARSE, FINE) if name in model.levels}
    needed = "a segment of the tree" if found.nesting else "a distinct row"
    return model, [
        Note(
            f"The {name} level has {count}, not {getattr(wanted, name)}, clusters: "
            f"it must nest with the {k} main ones, and each needs {needed}."
        )
        for name, count in counts.items()
        if getattr(wanted, name) not in ("auto", count)
    ]


def _nest_by_centres(algorithm: Algorithm, model: Model, source: Source, wanted: NestingParameters) -> Nesting:
    k = len(model.clusters.ids)
    n_centres = k * MAX_AUTO_PARTS if wanted.fine == "auto" else wanted.fine or k
    wholes, parts, n_divided, n_made = [], [WHOLE] * k, 0, 0
    for positions, samples in sample_clusters(model, source, n_centres):
        clusters = _as_cells(algorithm, model, samples)
        wholes += [
            own.whole()._replace(keys=key) for key, own in zip(positions[:, None], clusters, strict=True) if own.count
        ]
        if wanted.fine:
            n_divided += len(positions)
            labellings = _divide(clusters, wanted.fine, n_centres * n_divided // k - n_made, k)
            for position, sample, labels in zip(positions, samples, labellings, strict=True):
                if labels.any():
                    parts[position] = Part(algorithm.part_of(model, sample, labels), int(labels.max()) + 1)
                n_made += parts[position].n_clusters
    return Nesting(_join(join_records(wholes), k, wanted.coarse) if wanted.coarse else np.arange(k), parts)


def with_updated_levels(algorithm: Algorithm, before: Model, after: Model, batch: Source, kept_share: float) -> Model:
    """The levels keep their numbers. A new main cluster stands apart, so it is a cluster of its own in both."""
    sizes, n_new = after.clusters.sizes, len(after.clusters.ids) - len(before.clusters.ids)
    if coarse := before.levels.get(COARSE):
        joined = np.bincount(coarse.members, sizes[: len(coarse.members)])
        after = after.with_level(COARSE, coarse.grown(np.append(joined, sizes[len(coarse.members) :])))
    if fine := before.levels.get(FINE):
        past = fine.sizes[fine.members] * kept_share
        pasts = np.split(past, np.cumsum([part.n_clusters for part in fine.parts]))
        parts = fine.parts + [WHOLE] * n_new
        for positions, samples in sample_clusters(after, batch, len(past)):
            for position, sample in zip(positions, samples, strict=True):
                if old := parts[position].predictor:
                    new = algorithm.updated_part(before, after, old, pasts[position], sample)
                    parts[position] = parts[position]._replace(predictor=new)
        fine = replace(fine.grown(np.ones(len(fine.ids) + n_new)), parts=parts)
        counts = np.pad(past, (0, n_new)) + _count_parts(after, fine.parts, batch)
        # Earlier rows may have changed their main cluster, so its parts share out what it now holds.
        counts = np.maximum(counts, np.finfo(float).tiny)
        counts *= (sizes / np.bincount(fine.main_positions, counts))[fine.main_positions]
        after = after.with_level(FINE, replace(fine, sizes=np.bincount(fine.members, round_reproducibly(counts))))
    return after


def _as_cells(algorithm: Algorithm, model: Model, samples: list[Block]) -> list[Cells]:
    points = algorithm.as_points(model, np.concatenate([own.rows for own in samples])).astype(float)
    by_cluster = np.split(points, np.cumsum([len(own.rows) for own in samples])[:-1])
    return [as_cells(own, sample.weights) for own, sample in zip(by_cluster, samples, strict=True)]


def _join(whole: Cells, k: int, count: Count) -> np.ndarray:
    """Join main clusters by Ward's cost. The automatic number, up to half of theirs, is the best separated."""
    log.info("Joining clusters")
    merges = ward_merges(whole.means, whole.weights)
    if count == "auto":
        counts = range(2, most_auto_coarse(whole.count) + 1)
        count = max(counts, key=lambda own: mean_bwp(whole, cut_merges(merges, own)))
    members = np.zeros(k, int)  # A cluster that has no rows joins any.
    members[whole.keys] = _largest_first(cut_merges(merges, count), whole.weights)
    return members


def _divide(clusters: list[Cells], wanted: Count, count: int, k: int) -> list[np.ndarray]:
    """The labels of each cluster's sample. Of the `wanted` parts of all k clusters, these get `count`."""
    if wanted == "auto":
        return [_own_segments(cluster) for cluster in watched(clusters, DIVIDING)]
    if wanted <= min(MAX_GROWN, MAX_GROWN_PARTS * k):
        return _grow_parts(clusters, count)
    shares = zip(watched(clusters, DIVIDING), share_out(clusters, count), strict=True)
    return [
        _largest_first(divided_search(own, share), own.weights) if share > 1 else np.zeros(own.count, int)
        for own, share in shares
    ]


def _own_segments(cluster: Cells) -> np.ndarray:
    if (most := min(cluster.count // MIN_PART_ROWS, MAX_AUTO_PARTS)) < 2:
        return np.zeros(cluster.count, int)
    centres = choose_segments(cluster.as_counts(), 2, most).centres
    return _largest_first(assign(cluster, centres).labels, cluster.weights)


def _grow_parts(clusters: list[Cells], count: int) -> list[np.ndarray]:
    """Give each further centre to the main cluster where it lowers the SSE most."""
    labellings = [np.zeros(own.count, int) for own in clusters]
    sweeps = {place: growing(own, solve(own, 1)) for place, own in enumerate(clusters) if own.count}
    offers: list[tuple[float, int, float, np.ndarray]] = []

    def offer(place: int, cost: float) -> None:
        if cost > 0 and (following := next(sweeps[place], None)):
            heapq.heappush(offers, (following.cost - cost, place, following.cost, following.labels))

    for place, sweep in watched(sweeps.items(), DIVIDING):
        offer(place, next(sweep).cost)
    for _ in watched(range(count - len(clusters)), DIVIDING):
        if not offers:
            break
        _, place, cost, labels = heapq.heappop(offers)
        labellings[place] = _largest_first(labels, clusters[place].weights)
        offer(place, cost)
    return labellings


def _largest_first(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    places = np.unique_inverse(labels).inverse_indices
    return np.argsort(np.argsort(-np.bincount(places, weights), kind="stable"))[places]


def _count_parts(model: Model, parts: list[Part], source: Source) -> np.ndarray:
    labeller = Labeller(model.pipeline, model.predictor, np.arange(sum(part.n_clusters for part in parts)), parts)
    counts = source.tables(model.pipeline.columns).map(_weigh_labels, labeller)
    return round_reproducibly(counts.reduce(total, "Counting the fine clusters"))


def _weigh_labels(table: pa.Table, labeller: Labeller) -> np.ndarray:
    labels = labeller.labels(table)
    return np.bincount(labels[labels >= 0], weights_of(table)[labels >= 0], len(labeller.ids))
