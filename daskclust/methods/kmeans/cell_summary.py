"""The passes that reduce all rows to weighted cells."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.sampling import sample_distinct
from daskclust.features.column_stats import counted_rows
from daskclust.features.completeness import check_directions, no_rows_error
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.steps import UnitLength
from daskclust.geometry.cells import Cells, merge
from daskclust.geometry.nearest import nearest
from daskclust.geometry.validity import bwp_values
from daskclust.io.source import Source
from daskclust.methods.kmeans.grid import SAMPLE_PER_CELL, Grid, build_grid, cell_budget, in_grid_order, summarise

CENTRES_PER_COLUMN = 64  # From this many, a run of neighbouring rows can skip most centres.


class Summary(NamedTuple):
    blocks: Partitions[Block]
    sample: Block
    grid: Grid
    cells: Cells
    n_placed: int

    def ordered_for(self, centres: np.ndarray) -> "Summary":
        """With the rows in the order in which passes with these centres are quickest."""
        if len(centres) < CENTRES_PER_COLUMN * centres.shape[1]:
            return self
        return self._replace(blocks=self.blocks.map(in_grid_order, self.grid).recache("Ordering rows"))


def cached_blocks(source: Source, pipeline: FeaturePipeline) -> Partitions[Block]:
    """The rows, kept in memory for many passes if they fit."""
    row_bytes = pipeline.width * np.dtype(pipeline.dtype).itemsize + 8
    return pipeline.blocks(source).cache(counted_rows(source, pipeline.columns) * row_bytes, "Loading features")


def summarise_rows(source: Source, pipeline: FeaturePipeline, k: int) -> Summary:
    blocks, n_cells = cached_blocks(source, pipeline), cell_budget(k, pipeline.width)
    sample = sample_distinct(blocks, SAMPLE_PER_CELL * n_cells, counted_rows(source, pipeline.columns))
    if not len(sample.rows):
        raise no_rows_error(pipeline)
    grid = build_grid(sample, n_cells)
    cells, n_placed = blocks.map(_summarise_and_count, grid).reduce(_merge_and_count, "Summarising rows")
    if pipeline.has_step(UnitLength):
        check_directions(source, pipeline, n_placed)
    return Summary(blocks, sample, grid, cells.rounded_reproducibly(), n_placed)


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
