"""The reductions over all rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block, rows_and_weight
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import round_reproducibly
from daskclust.features.column_stats import counted_rows
from daskclust.features.completeness import require_most_placed
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.value_counts import Counts
from daskclust.features.vocabulary import Vocabulary
from daskclust.io.source import Source
from daskclust.methods.categorical.centres import Centres, Totals, add_totals
from daskclust.methods.categorical.coupling import count_pairs, symmetric


def load_blocks(
    source: Source, pipeline: FeaturePipeline, counts: Mapping[str, Counts]
) -> tuple[Partitions[Block], float, int]:
    """The rows that can be placed, which must be most of them; their weight; and their number."""
    counted = next(iter(counts.values()), None)
    n_rows = counted.n_rows if counted else counted_rows(source, pipeline.columns)
    value_bytes = 8 if pipeline.numbers else 1 if pipeline.vocabulary.size < 256 else 2
    row_bytes = pipeline.width * value_bytes + (8 if source.is_weighted else 0)
    blocks = pipeline.blocks(source).map(_pack).cache(n_rows * row_bytes, "Loading features").map(_unpack)
    n_placed, weight = blocks.map(rows_and_weight).reduce(total, "Counting rows")
    if 2 * n_placed < n_rows:
        gaps = source.tables(pipeline.columns).map(_gaps, pipeline).reduce(total, "Counting gaps")
        require_most_placed(int(n_rows - n_placed), n_rows, gaps)
    return blocks, float(round_reproducibly(weight)), int(n_placed)


def count_cooccurrence(blocks: Partitions[Block], vocabulary: Vocabulary) -> np.ndarray:
    count = partial(count_pairs, n_columns=len(vocabulary.categories), n_values=vocabulary.size)
    upper = blocks.batched().stream(count).reduce(total, "Counting co-occurrences", fan_in=2)
    return symmetric(upper if np.array_equal(upper, upper.round()) else round_reproducibly(upper))


def in_canonical_order(
    pipeline: FeaturePipeline, blocks: Partitions[Block]
) -> tuple[FeaturePipeline, Partitions[Block], np.ndarray]:
    """Renumber values and columns so that their spelling and order affect no later step. Also gives their pairs."""
    cooccurrence = count_cooccurrence(blocks, pipeline.vocabulary)
    vocabulary, values, columns = pipeline.vocabulary.canonical(cooccurrence)
    blocks = blocks.map(_recode, values, columns).map(_pack).recache("Ordering values").map(_unpack)
    return replace(pipeline, vocabulary=vocabulary), blocks, cooccurrence[np.ix_(values, values)]


def ready_to_impute(source: Source, pipeline: FeaturePipeline, counts: Mapping[str, Counts]) -> FeaturePipeline:
    """With each column's commonest value first, since that one stands in for its nulls."""
    vocabulary = pipeline.vocabulary
    weights = vocabulary.weights_in(counts)
    is_tied = (
        counts[name].null and np.count_nonzero(weights[span] == weights[span].max()) > 1
        for name, span in zip(vocabulary.columns, vocabulary.spans, strict=True)
    )
    if any(is_tied):  # Co-occurrences settle a tie, at the price of a pass, so that spelling does not.
        blocks = replace(pipeline, missing="ignore").blocks(source)
        vocabulary = vocabulary.canonical(count_cooccurrence(blocks, vocabulary))[0]
    return replace(pipeline, vocabulary=vocabulary.commonest_first(vocabulary.weights_in(counts))[0])


def assign_all(blocks: Partitions[Block], centres: Centres) -> Totals:
    return blocks.map(centres.totals).reduce(add_totals, "Refining centres")


def largest_fractional_weight(blocks: Partitions[Block]) -> float:
    """The largest row weight that is not a whole number, and so cannot be a count of rows."""
    return blocks.map(_largest_fraction).reduce(max, "Measuring weights")


def _largest_fraction(block: Block) -> float:
    return float(block.weights.max(initial=0, where=block.weights % 1 > 0))


def _recode(block: Block, old_values: np.ndarray, old_columns: np.ndarray) -> Block:
    rows, lookup = block.rows.copy(), np.append(np.argsort(old_values), len(old_values)).astype(np.uint16)
    rows[:, : len(old_columns)] = lookup.take(block.rows.take(old_columns, axis=1).astype(np.uint16, copy=False))
    return Block(rows, block.weights)


def _pack(block: Block) -> tuple[np.ndarray, np.ndarray | None]:
    """Reading text again costs many times a pass, so blocks are packed small to stay in memory."""
    rows, weights = block
    fits_a_byte = rows.dtype == np.uint16 and rows.max(initial=0) < 256
    return rows.astype(np.uint8) if fits_a_byte else rows, None if (weights == 1).all() else weights


def _unpack(packed: tuple[np.ndarray, np.ndarray | None]) -> Block:
    rows, weights = packed
    rows = rows.astype(np.uint16) if rows.dtype == np.uint8 else rows
    return Block(rows, np.ones(len(rows)) if weights is None else weights)


def _gaps(table: pa.Table, pipeline: FeaturePipeline) -> Counter[str]:
    return Counter(pipeline.gaps(table))
