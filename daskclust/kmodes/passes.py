"""The reductions over all rows."""

from collections import Counter
from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import steady
from daskclust.engine.sampling import Block
from daskclust.io.recipe import require_most_placed
from daskclust.io.source import Source
from daskclust.io.survey import survey
from daskclust.kmodes.centres import Centres, Totals, add_totals
from daskclust.kmodes.counting import Counts
from daskclust.kmodes.coupling import count_pairs, symmetric
from daskclust.kmodes.layout import Layout


def load_blocks(source: Source, layout: Layout, counts: Mapping[str, Counts]) -> tuple[Partitions[Block], float]:
    """The rows that can be placed, which must be most of them, and their weight."""
    counted = next(iter(counts.values()), None)
    n_rows = counted.n_rows if counted else survey(source, layout.columns)[layout.columns[0]].n_rows
    tables = source.tables(layout.columns)
    blocks = tables.map(layout.block).cache(n_rows * layout.row_bytes, "Loading features")
    n_placed, weight = blocks.map(_size).reduce(total, "Counting rows")
    if 2 * n_placed < n_rows:
        require_most_placed(int(n_rows - n_placed), n_rows, tables.map(_gaps, layout).reduce(total, "Counting gaps"))
    return blocks, float(steady(weight))


def co_occurrences(blocks: Partitions[Block], layout: Layout) -> np.ndarray:
    count = partial(count_pairs, n_columns=layout.n_codes, n_values=layout.vocabulary.size)
    upper = blocks.stream(count).reduce(total, "Counting co-occurrences", fan_in=2)
    return symmetric(upper if np.array_equal(upper, upper.round()) else steady(upper))


def assign_all(blocks: Partitions[Block], centres: Centres) -> Totals:
    return blocks.map(centres.totals).reduce(add_totals, "Refining centres")


def _size(block: Block) -> np.ndarray:
    return np.array([len(block.rows), block.weights.sum()])


def _gaps(table: pa.Table, layout: Layout) -> Counter[str]:
    return Counter(layout.gaps(table))
