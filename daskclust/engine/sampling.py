"""Samples that do not depend on partitions, workers or retries: the rows of smallest hash."""

import sys
from functools import partial

from daskclust.engine.blocks import Block, distinct_rows, merge_samples, row_hashes
from daskclust.engine.partitions import Partitions
from daskclust.engine.rounding import round_reproducibly

MARGIN = 4  # Times the expected share of hashes, so one pass is enough while well over a quarter of rows differ.
CHEAP_VALUES = 2_000_000  # A first pass may always look at so many, as that costs far less than a second pass.


def sample_distinct(blocks: Partitions[Block], size: int, n_rows: int = 1) -> Block:
    """Up to `size` distinct rows, each with the weight of all its copies.

    Hashing values rather than positions makes the sample independent of the rows' order too, and makes
    a weight of four the same as four copies. Given `n_rows`, each partition sends only its likely part
    of the sample, rather than a whole one. That costs a second pass if a large input is mostly copies.
    """
    merge = partial(merge_samples, size)
    sample = blocks.map(_likely_part, size, n_rows).reduce(merge, "Sampling rows")
    if len(sample.rows) < size and _share(size, n_rows, sample.rows.shape[1]) < 1:
        sample = blocks.map(distinct_rows, size).reduce(merge, "Sampling rows")
    return Block(sample.rows, round_reproducibly(sample.weights))


def rows_in_share(blocks: Partitions[Block], share: float) -> Block:
    """All the distinct rows in the lowest `share` of possible hashes."""
    chunks = blocks.map(distinct_rows, sys.maxsize, share)
    rows, weights = chunks.reduce(partial(merge_samples, sys.maxsize), "Sampling more rows")
    return Block(rows, round_reproducibly(weights))


def sampled_share(sample: Block, size: int) -> float:
    """The share of all distinct rows that a sample of up to `size` holds: exact if it is 1, or within a few percent."""
    return float(row_hashes(sample.rows).max()) / 2**64 if len(sample.rows) == size else 1


def _likely_part(block: Block, size: int, n_rows: int) -> Block:
    return distinct_rows(block, size, _share(size, n_rows, block.rows.shape[1]))


def _share(size: int, n_rows: int, width: int) -> float:
    """Of all possible hashes."""
    return max(MARGIN * size, CHEAP_VALUES / max(width, 1)) / max(n_rows, 1)
