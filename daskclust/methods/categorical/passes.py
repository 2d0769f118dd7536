"""The reductions over all rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import round_reproducibly
from daskclust.features.column_stats import counted_rows
from daskclust.features.completeness import require_most_placed
from daskclust.features.layout import Layout, recode
from daskclust.features.value_counts import Counts
from daskclust.features.weights import block_of
from daskclust.io.source import Source
from daskclust.methods.categorical.centres import Centres, Totals, add_totals
from daskclust.methods.categorical.coupling import count_pairs, symmetric


def load_blocks(source: Source, layout: Layout, counts: Mapping[str, Counts]) -> tuple[Partitions[Block], float, int]:
    """The rows that can be placed, which must be most of them; their weight; and their number."""
    counted = next(iter(counts.values()), None)
    n_rows = counted.n_rows if counted else counted_rows(source, layout.columns)
    tables, is_weighted = source.tables(layout.columns), source.is_weighted
    packed = tables.map(block_of, layout.encode).map(_pack)
    blocks = packed.cache(n_rows * layout.row_bytes(is_weighted), "Loading features").map(_unpack)
    n_placed, weight = blocks.map(_size).reduce(total, "Counting rows")
    if 2 * n_placed < n_rows:
        require_most_placed(int(n_rows - n_placed), n_rows, tables.map(_gaps, layout).reduce(total, "Counting gaps"))
    return blocks, float(round_reproducibly(weight)), int(n_placed)


def co_occurrences(blocks: Partitions[Block], layout: Layout) -> np.ndarray:
    count = partial(count_pairs, n_columns=layout.n_codes, n_values=layout.vocabulary.size)
    upper = blocks.batched().stream(count).reduce(total, "Counting co-occurrences", fan_in=2)
    return symmetric(upper if np.array_equal(upper, upper.round()) else round_reproducibly(upper))


def in_canonical_order(
    layout: Layout, blocks: Partitions[Block], cooccurrence: np.ndarray
) -> tuple[Layout, Partitions[Block], np.ndarray]:
    """Renumber values and columns so that their spelling and order cannot affect any later step."""
    vocabulary, values, columns = layout.vocabulary.canonical(cooccurrence)
    blocks = blocks.map(recode, values, columns).map(_pack).recache("Ordering values").map(_unpack)
    return replace(layout, vocabulary=vocabulary), blocks, cooccurrence[np.ix_(values, values)]


def ready_to_impute(source: Source, layout: Layout, counts: Mapping[str, Counts]) -> Layout:
    """With each column's commonest value first, since that one stands in for its nulls."""
    vocabulary = layout.vocabulary
    weights = vocabulary.weights_in(counts)
    is_tied = (
        counts[name].null and np.count_nonzero(weights[span] == weights[span].max()) > 1
        for name, span in zip(vocabulary.columns, vocabulary.spans, strict=True)
    )
    if any(is_tied):  # Co-occurrences settle a tie, at the price of a pass, so that spelling does not.
        blocks = source.tables(layout.columns).map(block_of, replace(layout, missing="ignore").encode)
        vocabulary = vocabulary.canonical(co_occurrences(blocks, layout))[0]
    return replace(layout, vocabulary=vocabulary.commonest_first(vocabulary.weights_in(counts))[0])


def assign_all(blocks: Partitions[Block], centres: Centres) -> Totals:
    return blocks.map(centres.totals).reduce(add_totals, "Refining centres")


def largest_fractional_weight(blocks: Partitions[Block]) -> float:
    """The largest row weight that is not a whole number, and so cannot be a count of rows."""
    return blocks.map(_largest_fraction).reduce(max, "Measuring weights")


def _largest_fraction(block: Block) -> float:
    return float(block.weights.max(initial=0, where=block.weights % 1 > 0))


def _pack(block: Block) -> tuple[np.ndarray, np.ndarray | None]:
    """Reading text again costs many times a pass, so blocks are packed small to stay in memory."""
    rows, weights = block
    fits_a_byte = rows.dtype == np.uint16 and rows.max(initial=0) < 256
    return rows.astype(np.uint8) if fits_a_byte else rows, None if (weights == 1).all() else weights


def _unpack(packed: tuple[np.ndarray, np.ndarray | None]) -> Block:
    rows, weights = packed
    rows = rows.astype(np.uint16) if rows.dtype == np.uint8 else rows
    return Block(rows, np.ones(len(rows)) if weights is None else weights)


def _size(block: Block) -> np.ndarray:
    return np.array([len(block.rows), block.weights.sum()])


def _gaps(table: pa.Table, layout: Layout) -> Counter[str]:
    return Counter(layout.gaps(table))
