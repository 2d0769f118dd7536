"""The start for many clusters: cut the space into regions, over-split each on a worker, and merge back by Ward's cost.

Random seeds leave some groups with two centres and some with none, which Lloyd's passes cannot mend. Among four times
too many seeds nearly every group has one, and the merges remove those that are least needed. A region's border may
still hide a group, so each cluster is then halved, and the halves are merged again.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from daskclust.engine import scheduler
from daskclust.engine.blocks import Block, row_hashes
from daskclust.engine.partitions import TASKS_PER_THREAD, Partitions
from daskclust.engine.records import join_records, rows_by_group
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.tasks import Buckets, Tasks
from daskclust.geometry.cells import as_cells
from daskclust.geometry.incomplete import filled_from_donors
from daskclust.geometry.small_clusters import SizeLimit, without_small_clusters
from daskclust.geometry.ward import merged_to
from daskclust.methods.kmeans.oversplit import FAR_SHARE, count_regions, find_regions, halved, split_region
from daskclust.methods.kmeans.pilot import Pilot
from daskclust.methods.kmeans.predictor import NearestCentre

# These were set on the benchmarks.
ROWS_PER_CENTRE = 48  # In the sample.
OVERSPLIT, LEAST_SPLIT = 4, 2.25  # Seeds for each centre. Up to half are due to far rows, which may be too few.
SAMPLE_COPIES = 2  # While it moves between workers.

Labelled = tuple[Block, np.ndarray]
Split = Callable[[Block, np.ndarray], Labelled]
"""From the rows of some clusters and their labels, to points within those clusters and their labels."""


def two_level_centres(blocks: Partitions[Block], pilot: Pilot, k: int, search: bool, limit: SizeLimit) -> np.ndarray:
    """K centres, or one for each distinct row. Without `search`, the seeds are few and no cluster is halved."""
    rows = pilot.sample.rows
    if pilot.n_distinct == len(rows) <= k:
        return rows.astype(float)
    regions = find_regions(pilot.sample, count_regions(OVERSPLIT * k))
    rows_per_seed = ROWS_PER_CENTRE / (OVERSPLIT if search else LEAST_SPLIT)
    sampler = _Sampler(regions, ROWS_PER_CENTRE * k / pilot.n_distinct, float(regions.nearest(rows)[1].mean()))
    drawn = blocks.map(filled_from_donors, pilot.donors).map(sampler.draw)
    n_drawn = min(ROWS_PER_CENTRE * k, pilot.n_placed)
    sample = _Sample(drawn, n_drawn, n_drawn * rows[0].nbytes)
    if blocks.fits(blocks.n_bytes + SAMPLE_COPIES * sample.n_bytes):
        sample = sample._replace(blocks=drawn.cache(sample.n_bytes, "Sampling by region"))
    seeds = sample.split_each(regions, partial(sampler.seeds, rows_per_seed), "Seeding each region")
    if search and len(seeds.rows) > k:
        halves = sample.split_each(NearestCentre(merged_to(seeds, k).rows), halved, "Halving each cluster")
        seeds = halves if len(halves.rows) >= k else seeds
    return _merged(seeds, k, pilot.weight, limit).astype(float)


@dataclass(frozen=True)
class _Sampler:
    """Draws rows by their hashes, far ones more often, as in Bachem, Lucic and Krause's lightweight coresets."""

    regions: NearestCentre
    share: float
    mean_dist_sq: float

    def draw(self, block: Block) -> Block:
        chances = np.minimum(self._odds(block.rows), 1)
        return Block(block.rows, block.weights / chances).take(row_hashes(block.rows) <= chances * 2.0**64)

    def seeds(self, rows_per_seed: float, sample: Block, labels: np.ndarray) -> Labelled:
        """A row that was due to be drawn several times counts for as many, up to a seed of its own."""
        dues, (regions, slots) = (
            np.clip(self._odds(sample.rows) / rows_per_seed, 1 / rows_per_seed, 1),
            np.unique_inverse(labels),
        )
        found = [split_region(sample.take(own), dues[own].sum()) for own in rows_by_group(slots, len(regions))]
        return join_records(found), np.repeat(regions, [len(own.rows) for own in found])

    def _odds(self, rows: np.ndarray) -> np.ndarray:
        dist_sq = self.regions.nearest(rows)[1].astype(float)
        return self.share * (
            1 - FAR_SHARE + FAR_SHARE * (dist_sq / self.mean_dist_sq if self.mean_dist_sq else np.ones(len(rows)))
        )


class _Sample(NamedTuple):
    blocks: Partitions[Block]
    n_rows: int
    n_bytes: int

    def split_each(self, clusters: NearestCentre, split: Split, title: str) -> Block:
        """Bring each cluster's rows to one task. A sample too large for the workers goes some clusters at a time."""
        labelled = self.blocks.beside(partial(_labels, clusters), 8 * self.n_rows, "Labelling the sample")
        tasks, n_waves = Tasks(self.blocks.local), 1
        while not self.blocks.fits(SAMPLE_COPIES * self.n_bytes / n_waves):
            n_waves += 1
        n_targets = min(TASKS_PER_THREAD * scheduler.thread_count(self.blocks.local), len(clusters.centres))
        found: list[Labelled | None] = []
        for wave in range(n_waves):
            targets = tasks.shuffle(labelled, partial(_deal, wave, n_waves, n_targets), n_targets)
            found += tasks.get([tasks.call(_split_target, split, *pieces) for pieces in targets], title)
        points, labels = _joined(filter(None, found))
        return points.take(np.argsort(labels, kind="stable"))


def _labels(clusters: NearestCentre, block: Block) -> np.ndarray:
    return clusters.nearest(block.rows)[0]


def _deal(wave: int, n_waves: int, n_targets: int, chunks: Iterable[Labelled]) -> Buckets:
    buckets: Buckets = [[] for _ in range(n_targets)]
    for block, labels in chunks:
        targets = np.where(labels % n_waves == wave, labels // n_waves % n_targets, -1)
        for bucket, own in zip(buckets, rows_by_group(targets, n_targets), strict=True):
            bucket += [(block.take(own), labels[own])] if len(own) else []
    return buckets


def _split_target(split: Split, *lists: Sequence[Labelled]) -> Labelled | None:
    """The rows go without copies and in the order of their hashes, however they came."""
    if not any(lists):
        return None
    (rows, weights), labels = _joined(chain(*lists))
    _, first, copy_of = np.unique(row_hashes(rows), return_index=True, return_inverse=True)
    return split(Block(rows[first], round_reproducibly(np.bincount(copy_of, weights))), labels[first])


def _joined(pieces: Iterable[Labelled]) -> Labelled:
    blocks, labels = zip(*pieces, strict=True)
    return join_records(blocks), np.concatenate(labels)


def _merged(seeds: Block, k: int, weight: float, limit: SizeLimit) -> np.ndarray:
    if not limit.weight or len(seeds.rows) <= k:
        return merged_to(seeds, k).rows

    def cluster(is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = merged_to(seeds.take(is_used), k).rows
        return centres, NearestCentre(centres).nearest(seeds.rows)[0]

    return without_small_clusters(as_cells(seeds.rows, seeds.weights * weight / seeds.weights.sum()), cluster, limit)[0]
