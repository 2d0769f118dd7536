"""The passes that reduce all rows to weighted cells."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block, rows_and_weight
from daskclust.engine.partitions import MIN_TASKS, SMALL_BYTES, Partitions, total
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.sampling import sample_distinct, sampled_share
from daskclust.features.column_stats import column_stats, counted_rows
from daskclust.features.completeness import check_directions, no_rows_error, require_most_complete
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.steps import UnitLength
from daskclust.geometry.cells import Cells, as_cells, merge
from daskclust.geometry.centre_index import EMBEDDING_WIDTH, suits_index
from daskclust.geometry.incomplete import choose_donors, filled_from_donors, has_gaps
from daskclust.geometry.nearest import nearest
from daskclust.geometry.validity import bwp_values
from daskclust.io.arrow_types import is_list, item_type
from daskclust.io.source import Source
from daskclust.methods.kmeans.codebook import Codebook
from daskclust.methods.kmeans.grid import (
    CELLS_PER_DONOR,
    MIN_LEAVES,
    SAMPLE_PER_CELL,
    Grid,
    build_grid,
    in_grid_order,
    summarise,
)
from daskclust.methods.kmeans.shortlist_passes import SHORTLIST_BYTES

CENTRES_PER_COLUMN = 64  # From this many, a run of neighbouring rows can skip most centres.
ROWS_PER_TOTAL = 64  # That a task should sum for each centre, as its totals must then be merged.


class Summary(NamedTuple):
    blocks: Partitions[Block]
    donors: np.ndarray
    """Rows that lend their values to the gaps of others, for the summary only."""
    sample: Block
    grid: Grid | None
    """None for wide rows, and for few."""
    cells: Cells
    n_placed: int
    n_distinct: float
    """An estimate."""

    @property
    def filled_blocks(self) -> Partitions[Block]:
        return self.blocks.map(filled_from_donors, self.donors)

    def ordered_for(self, centres: np.ndarray) -> "Summary":
        """With the rows in the order in which passes with these centres are quickest."""
        if self.grid is None or len(centres) < CENTRES_PER_COLUMN * centres.shape[1] or suits_index(*centres.shape):
            return self
        return self._replace(blocks=self.blocks.map(in_grid_order, self.grid).recache("Ordering rows"))


def cached_blocks(source: Source, pipeline: FeaturePipeline, k: int) -> Partitions[Block]:
    """The rows, kept in memory for many passes if they fit."""
    n_rows, itemsize = counted_rows(source, pipeline.columns), np.dtype(pipeline.dtype).itemsize
    n_bytes = n_rows * (pipeline.width * itemsize + 8)
    if not suits_index(k, pipeline.width):
        return pipeline.blocks(source).cache(n_bytes, "Loading features").spread()
    tables = source.tables(pipeline.columns, packed=pipeline.is_plain)
    tables = tables.batched(min(n_rows // (ROWS_PER_TOTAL * max(k, MIN_LEAVES)), MIN_TASKS))
    kind = source.schema.field(pipeline.columns[0]).type
    is_matrix = pipeline.is_plain and (
        (is_list(kind) and len(pipeline.columns) == 1) or source.can_pack(pipeline.columns)
    )
    is_narrow = is_matrix and item_type(kind).byte_width < itemsize
    if is_matrix and n_bytes > SMALL_BYTES and (is_narrow or (source.eager and pipeline.changes_values)):
        # Encoding them again in each pass is quick, and spares a wider or a second copy.
        stored_bytes = n_rows * (pipeline.width * item_type(kind).byte_width + SHORTLIST_BYTES)
        return tables.cache(stored_bytes, "Loading features").map(pipeline.block)
    return tables.map(pipeline.block).cache(n_bytes + n_rows * SHORTLIST_BYTES, "Loading features")


def summarise_rows(
    source: Source,
    pipeline: FeaturePipeline,
    n_cells: int,
    blocks: Partitions[Block],
    earlier: np.ndarray | None = None,
) -> Summary:
    sample = sample_distinct(blocks, SAMPLE_PER_CELL * n_cells, counted_rows(source, pipeline.columns))
    n_placed, n_distinct = 0, len(sample.rows) / sampled_share(sample, SAMPLE_PER_CELL * n_cells)
    if len(sample.rows):
        donors = choose_donors(sample, n_cells // CELLS_PER_DONOR, earlier)
        is_each_a_cell = len(sample.rows) <= n_cells and not has_gaps(sample.rows)
        sample, filled = filled_from_donors(sample, donors), blocks.map(filled_from_donors, donors)
        if pipeline.width >= EMBEDDING_WIDTH:
            grid, (cells, n_placed) = None, Codebook.of(sample, n_cells).summarise(filled)
        elif is_each_a_cell:  # So small a sample is all the distinct rows, and a grid would only part them again.
            grid, cells = None, as_cells(sample.rows.astype(float), sample.weights)
            n_placed = int(blocks.map(rows_and_weight).reduce(total, "Counting rows")[0])
        else:
            grid = build_grid(sample, n_cells)
            cells, n_placed = filled.map(_summarise_and_count, grid).reduce(_merge_and_count, "Summarising rows")
            cells = cells.rounded_reproducibly()
    require_enough_placed(source, pipeline, n_placed)
    return Summary(blocks, donors, sample, grid, cells, n_placed, n_distinct)


def require_enough_placed(source: Source, pipeline: FeaturePipeline, n_placed: int) -> None:
    if pipeline.has_step(UnitLength) and n_placed:
        check_directions(source, pipeline, n_placed)
    elif pipeline.missing == "ignore" and not pipeline.has_step(UnitLength):
        require_most_complete(n_placed, column_stats(source, pipeline.columns))
    if not n_placed:
        raise no_rows_error(pipeline)


def _summarise_and_count(block: Block, grid: Grid) -> tuple[Cells, int]:
    return summarise(block, grid), len(block.rows)


def _merge_and_count(parts: list[tuple[Cells, int]]) -> tuple[Cells, int]:
    return merge([cells for cells, _ in parts]), sum(n_rows for _, n_rows in parts)


def mean_bwps(blocks: Partitions[Block], clusterings: list[Cells]) -> list[float]:
    """Score several sets of clusters in one pass."""
    sums = blocks.map(_sum_bwp, clusterings).reduce(total, "Scoring the best values of k")
    return round_reproducibly(sums[1:] / sums[0]).tolist()


def _sum_bwp(block: Block, clusterings: list[Cells]) -> np.ndarray:
    values = (bwp_values(block.rows, 0, nearest(block.rows, c.means).labels, c) for c in clusterings)
    return np.array([block.weights.sum(), *(block.weights @ value for value in values)])
