"""Weighted rows that stand for them all: the frequent ones, and a sample of the rest."""

from functools import partial

import numpy as np

from daskclust.engine.blocks import Block, HashIndex, distinct_rows, merge_samples, row_hashes
from daskclust.engine.partitions import Partitions
from daskclust.engine.records import join_records
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.sampling import sample_distinct, sampled_share
from daskclust.features.value_counts import trimmed

SKETCH_FACTOR = 4  # Counters for each pattern wanted, so a count is short by at most a quarter of the threshold.
NEGLIGIBLE = 0.04  # Of the weight. A plain sample's estimate of the total is seldom this far out by chance.


def representative_rows(blocks: Partitions[Block], size: int, n_rows: int, total_weight: float) -> Block:
    """Like `summarise`, but in one pass unless the sample shows that some rows are frequent."""
    sample = sample_distinct(blocks, size, n_rows)
    if len(sample.rows) < size:
        return sample
    is_all_there = abs(sample.weights.sum() / sampled_share(sample, size) - total_weight) < NEGLIGIBLE * total_weight
    if is_all_there and sample.weights.max() < NEGLIGIBLE * sample.weights.sum():
        return sample
    return summarise(blocks, size, total_weight)


def summarise(blocks: Partitions[Block], size: int, total_weight: float) -> Block:
    sample = sample_distinct(blocks, size + 1)
    if len(sample.rows) <= size:
        return sample
    capacity, threshold = SKETCH_FACTOR * size, total_weight / size
    hashes, weights = blocks.map(_sketch, capacity).reduce(partial(_merge, capacity), "Finding frequent patterns")
    frequent = sample.take(np.arange(0))
    if len(candidates := hashes[weights >= threshold - total_weight / capacity]):
        found = blocks.map(_matching, candidates).reduce(partial(merge_samples, capacity), "Counting frequent patterns")
        frequent = Block(found.rows, round_reproducibly(found.weights))
        frequent = frequent.take(frequent.weights >= threshold)
    rare = sample.take(sample.weights < threshold)
    factor = round_reproducibly(max(total_weight - frequent.weights.sum(), 0) / (rare.weights.sum() or 1))
    return join_records([frequent, Block(rare.rows, rare.weights * factor)]).counted()


def _sketch(block: Block, capacity: int) -> tuple[np.ndarray, np.ndarray]:
    return _merge(capacity, [(row_hashes(block.rows), block.weights)])


def _merge(capacity: int, parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    hashes, weights = map(np.concatenate, zip(*parts, strict=True))
    if (weights == 1).all():
        hashes, weights = np.unique(hashes, return_counts=True)
    else:
        hashes, places = np.unique(hashes, return_inverse=True)
        weights = np.bincount(places, weights)
    weights = trimmed(weights, capacity)
    return hashes[weights > 0], weights[weights > 0]


def _matching(block: Block, hashes: np.ndarray) -> Block:
    return distinct_rows(block.take(HashIndex(hashes).find(row_hashes(block.rows)) >= 0), len(hashes))
