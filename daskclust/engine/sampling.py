"""Samples that do not depend on partitions, workers or retries: the rows of smallest hash."""

from functools import partial

import numpy as np

from daskclust.engine.blocks import Block, distinct_rows, merge_samples, row_hashes
from daskclust.engine.partitions import Partitions
from daskclust.engine.rounding import round_reproducibly

MARGIN = 4  # Times the expected share of hashes, so one pass is enough while well over a quarter of rows differ.
CHEAP_VALUES = 2_000_000  # So many are sorted far sooner than a second pass is made, so the margin is never less.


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


def larger_sample(blocks: Partitions[Block], sample: Block, size: int) -> Block:
    """About `size` distinct rows, in one pass, since a smaller `sample` shows how far their hashes will reach."""
    reach = 2 * float(np.median(row_hashes(sample.rows))) / 2**64  # Not the largest: some rows may have been mended.
    found = blocks.map(distinct_rows, size, reach * size / len(sample.rows))
    rows, weights = found.reduce(partial(merge_samples, size), "Sampling more rows")
    return Block(rows, round_reproducibly(weights))


def _likely_part(block: Block, size: int, n_rows: int) -> Block:
    return distinct_rows(block, size, _share(size, n_rows, block.rows.shape[1]))


def _share(size: int, n_rows: int, width: int) -> float:
    """Of all possible hashes."""
    return max(MARGIN * size, CHEAP_VALUES / max(width, 1)) / max(n_rows, 1)
