"""Samples that do not depend on partitions, workers or retries: the rows of smallest hash."""

from functools import partial

from daskclust.engine.blocks import Block, distinct_rows
from daskclust.engine.partitions import Partitions
from daskclust.engine.records import join_records
from daskclust.engine.rounding import round_reproducibly

MARGIN = 4  # Times the expected share of hashes, so one pass is enough while well over a quarter of rows differ.


def sample_distinct(blocks: Partitions[Block], size: int, n_rows: int = 1) -> Block:
    """Up to `size` distinct rows, each with the weight of all its copies.

    Hashing values rather than positions makes the sample independent of the rows' order too, and makes
    a weight of four the same as four copies. Given `n_rows`, each partition sends only its likely part
    of the sample, rather than a whole one. That costs a second pass if most rows are copies.
    """
    for share in (MARGIN * size / max(n_rows, 1), 1):
        sample = blocks.map(distinct_rows, size, share).reduce(partial(merge_samples, size), "Sampling rows")
        if share >= 1 or len(sample.rows) == size:
            break
    return Block(sample.rows, round_reproducibly(sample.weights))


def merge_samples(size: int, samples: list[Block]) -> Block:
    return distinct_rows(join_records(samples), size)
