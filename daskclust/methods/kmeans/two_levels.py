"""The start for many clusters: cut the space into regions, over-split each on a worker, and merge back by Ward's cost.

Random seeds leave some groups with two centres and some with none, which Lloyd's passes cannot mend. Among four times
too many seeds each group has one, and the merges remove those that are least needed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from daskclust.engine import scheduler
from daskclust.engine.blocks import Block, distinct_rows, join_blocks, row_hashes
from daskclust.engine.partitions import TASKS_PER_THREAD, Partitions
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.tasks import Buckets, Tasks
from daskclust.geometry.agglomeration import merged_to
from daskclust.geometry.cells import as_cells, rows_by_cluster
from daskclust.geometry.incomplete import filled_from_donors
from daskclust.geometry.small_clusters import SizeLimit, without_small_clusters
from daskclust.methods.kmeans.oversplit import FAR_SHARE, count_regions, find_regions, split_region
from daskclust.methods.kmeans.pilot import Pilot
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.methods.kmeans.shortlist_passes import totals_of

# These were set on the benchmarks.
ROWS_PER_CENTRE = 48  # In the sample.
OVERSPLIT, LEAST_SPLIT = 4, 2.25  # Seeds for each centre. Up to half are due to far rows, which may be too few.
HALVING_STEPS = 3
SAMPLE_COPIES = 2  # While it moves between workers.

Piece = tuple[int, Block]


def two_level_centres(blocks: Partitions[Block], pilot: Pilot, k: int, search: bool, limit: SizeLimit) -> np.ndarray:
    """K centres, or one for each distinct row. Without `search`, there are as few seeds as will surely do."""
    sample = pilot.sample
    if pilot.n_distinct == len(sample.rows) <= k:
        return sample.rows.astype(float)
    regions = find_regions(sample, count_regions(OVERSPLIT * k))
    mean_dist_sq = float(regions.nearest(sample.rows)[1].mean())
    rows_per_seed = ROWS_PER_CENTRE / (OVERSPLIT if search else LEAST_SPLIT)
    sampler = _Sampler(regions, ROWS_PER_CENTRE * k / pilot.n_distinct, mean_dist_sq, rows_per_seed)
    n_bytes = min(ROWS_PER_CENTRE * k, pilot.n_placed) * sample.rows[0].nbytes
    drawn = blocks.map(filled_from_donors, pilot.donors).map(sampler.draw)
    if blocks.fits(blocks.n_bytes + SAMPLE_COPIES * n_bytes):
        drawn = drawn.cache(n_bytes, "Sampling by region")
    seeds = _split_regions(drawn, sampler, n_bytes)
    if search and len(seeds.rows) > k:
        seeds = _halves(drawn, merged_to(seeds, k).rows, n_bytes // sample.rows[0].nbytes)
    return _merged(seeds, k, pilot.weight, limit).astype(float)


def _merged(seeds: Block, k: int, weight: float, limit: SizeLimit) -> np.ndarray:
    if not limit.weight or len(seeds.rows) <= k:
        return merged_to(seeds, k).rows

    def cluster(is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = merged_to(seeds.take(is_used), k).rows
        return centres, NearestCentre(centres).nearest(seeds.rows)[0]

    return without_small_clusters(as_cells(seeds.rows, seeds.weights * weight / seeds.weights.sum()), cluster, limit)[0]


@dataclass(frozen=True)
class _Sampler:
    """Draws rows by their hashes, far ones more often, as in Bachem, Lucic and Krause's lightweight coresets."""

    regions: NearestCentre
    share: float
    mean_dist_sq: float
    rows_per_seed: float

    def odds(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's region, and how many times it is due to be drawn."""
        labels, dist_sq = self.regions.nearest(rows)
        farness = dist_sq.astype(float) / self.mean_dist_sq if self.mean_dist_sq else np.ones(len(rows))
        return labels, self.share * (1 - FAR_SHARE + FAR_SHARE * farness)

    def seeds(self, *lists: Sequence[Piece]) -> list[Piece]:
        """Of the regions whose sampled rows these are."""
        by_region: dict[int, list[Block]] = {}
        for region, block in chain(*lists):
            by_region.setdefault(region, []).append(block)
        found = []
        for region, blocks in by_region.items():
            # Without copies and in the order of their hashes, however they came.
            rows, weights = distinct_rows(join_blocks(blocks), sum(len(block.rows) for block in blocks))
            n_due = np.clip(self.odds(rows)[1], 1, self.rows_per_seed).sum()
            found.append((region, split_region(Block(rows, round_reproducibly(weights)), n_due / self.rows_per_seed)))
        return found

    def draw(self, block: Block) -> Block:
        chances = np.minimum(self.odds(block.rows)[1], 1)
        return Block(block.rows, block.weights / chances).take(row_hashes(block.rows) <= chances * 2.0**64)

    def split(self, wanted: range, n_targets: int, blocks: Iterable[Block]) -> Buckets:
        buckets: Buckets = [[] for _ in range(n_targets)]
        for block in blocks:
            members = rows_by_cluster(self.regions.nearest(block.rows)[0], len(self.regions.centres))
            for region in wanted:
                if len(members[region]):
                    buckets[region % n_targets].append((region, block.take(members[region])))
        return buckets


def _split_regions(blocks: Partitions[Block], sampler: _Sampler, n_bytes: float) -> Block:
    """All regions' centres and their weights. A sample too large for the workers is taken some regions at a time."""
    tasks, n_regions, n_waves = Tasks(blocks.local), len(sampler.regions.centres), 1
    while n_waves < n_regions and not blocks.fits(SAMPLE_COPIES * n_bytes / n_waves):
        n_waves += 1
    found: list[Piece] = []
    for wave in range(n_waves):
        wanted = range(n_regions * wave // n_waves, n_regions * (wave + 1) // n_waves)
        n_targets = min(TASKS_PER_THREAD * scheduler.thread_count(blocks.local), len(wanted))
        targets = tasks.shuffle(blocks, partial(sampler.split, wanted, n_targets), n_targets)
        splits = [tasks.call(sampler.seeds, *pieces) for pieces in targets]
        found += chain(*tasks.get(splits, "Seeding each region"))
    return join_blocks(centres for _, centres in sorted(found, key=lambda piece: piece[0]))


def _halves(drawn: Partitions[Block], centres: np.ndarray, n_rows: int) -> Block:
    """Each cluster's 2-means. One that a region's border left with two groups parts, and the others merge again."""
    (k, width), dtype = centres.shape, centres.dtype
    listed = drawn.beside(partial(_pair_of, NearestCentre(centres)), n_rows * 8, "Labelling the sample")
    halves = np.repeat(centres.astype(float), 2, axis=0)
    for step in range(HALVING_STEPS + 1):
        cells = totals_of(listed, halves, "Halving clusters", is_first=step == 0)
        halves[cells.keys] = cells.means
        if step == 0:  # All rows are in the first half yet. They are cut in a random direction.
            offsets = np.random.default_rng(0).standard_normal((cells.count, width))
            offsets *= np.sqrt(cells.variance / width)[:, None]
            halves[cells.keys], halves[cells.keys + 1] = cells.means + offsets, cells.means - offsets
    # A centre with no rows stays, with the least weight, in case there would be too few without it.
    is_empty = np.bincount(cells.keys // 2, minlength=k) == 0
    empty = Block(centres[is_empty], np.full(is_empty.sum(), cells.weights.min()))
    return join_blocks([Block(cells.means.astype(dtype), cells.weights), empty])


def _pair_of(predictor: NearestCentre, block: Block) -> np.ndarray:
    return (2 * predictor.nearest(block.rows)[0][:, None] + np.arange(2)).astype(np.int32)
