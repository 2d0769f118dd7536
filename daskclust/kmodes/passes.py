"""The reductions over all rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import steady
from daskclust.io.completeness import require_most_placed
from daskclust.io.source import Source
from daskclust.io.survey import survey
from daskclust.io.weights import block_of
from daskclust.kmodes.centres import Centres, Totals, add_totals
from daskclust.kmodes.counting import Counts
from daskclust.kmodes.coupling import count_pairs, symmetric
from daskclust.kmodes.layout import Layout, recode


def load_blocks(source: Source, layout: Layout, counts: Mapping[str, Counts]) -> tuple[Partitions[Block], float]:
    """The rows that can be placed, which must be most of them, and their weight."""
    counted = next(iter(counts.values()), None)
    n_rows = counted.n_rows if counted else survey(source, layout.columns)[layout.columns[0]].n_rows
    tables, is_weighted = source.tables(layout.columns), source.is_weighted
    blocks = _cached(tables.map(block_of, layout.encode), n_rows * layout.row_bytes(is_weighted), "Loading features")
    n_placed, weight = blocks.map(_size).reduce(total, "Counting rows")
    if 2 * n_placed < n_rows:
        require_most_placed(int(n_rows - n_placed), n_rows, tables.map(_gaps, layout).reduce(total, "Counting gaps"))
    return blocks, float(steady(weight))


def co_occurrences(blocks: Partitions[Block], layout: Layout) -> np.ndarray:
    count = partial(count_pairs, n_columns=layout.n_codes, n_values=layout.vocabulary.size)
    upper = blocks.stream(count).reduce(total, "Counting co-occurrences", fan_in=2)
    return symmetric(upper if np.array_equal(upper, upper.round()) else steady(upper))


def in_canonical_order(
    layout: Layout, blocks: Partitions[Block], together: np.ndarray
) -> tuple[Layout, Partitions[Block], np.ndarray]:
    """Renumber values and columns so that their spelling and order cannot affect any later step."""
    vocabulary, values, columns = layout.vocabulary.canonical(together)
    blocks = _cached(blocks.map(recode, values, columns), blocks.n_bytes, "Ordering values")
    return replace(layout, vocabulary=vocabulary), blocks, together[np.ix_(values, values)]


def assign_all(blocks: Partitions[Block], centres: Centres) -> Totals:
    return blocks.map(centres.totals).reduce(add_totals, "Refining centres")


def _cached(blocks: Partitions[Block], n_bytes: float, title: str) -> Partitions[Block]:
    """Reading text again costs many times a pass, so blocks are packed small to stay in memory."""
    unpacked = blocks.map(_pack).cache(n_bytes, title).map(_unpack)
    unpacked.n_bytes = n_bytes
    return unpacked


def _pack(block: Block) -> tuple[np.ndarray, np.ndarray | None]:
    fits_a_byte = block.rows.dtype == np.uint16 and block.rows.max(initial=0) < 256
    return block.rows.astype(np.uint8) if fits_a_byte else block.rows, None if (
        block.weights == 1
    ).all() else block.weights


def _unpack(packed: tuple[np.ndarray, np.ndarray | None]) -> Block:
    rows, weights = packed
    return Block(
        rows.astype(np.uint16) if rows.dtype == np.uint8 else rows, np.ones(len(rows)) if weights is None else weights
    )


def _size(block: Block) -> np.ndarray:
    return np.array([len(block.rows), block.weights.sum()])


def _gaps(table: pa.Table, layout: Layout) -> Counter[str]:
    return Counter(layout.gaps(table))
