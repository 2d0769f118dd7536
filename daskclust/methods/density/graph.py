"""What a fit keeps in memory, so that other extractions and the OPTICS attributes need no second fit."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.blocks import Block, HashIndex, row_hashes, rows_and_weight
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.tasks import Task
from daskclust.features.column_stats import column_stats, counted_rows
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.row_sample import representative_rows
from daskclust.io.source import Source
from daskclust.methods.density.metric import Metric
from daskclust.methods.density.tiling.limits import check_memory, check_time, fits_a_worker, join_bytes
from daskclust.methods.density.tiling.sorting import check_counts, check_total, default_tile_size, make_tiles
from daskclust.methods.density.tiling.tiles import Tiling
from daskclust.methods.density.tree.build import TiledTree, build_tree, k_dist_rank
from daskclust.methods.density.tree.gather import gather_tree
from daskclust.methods.density.tree.spanning_tree import Ordering, SpanningTree
from daskclust.methods.density.wide.sample import Sample, is_wide
from daskclust.neighbours.topic_graph import MAX_ROWS, MIN_ROWS


class Graph:
    def __init__(
        self, source: Source, pipeline: FeaturePipeline, metric: Metric, min_samples: int, tile_size: int | None
    ) -> None:
        self.source, self.pipeline, self.metric, self.min_samples = source, pipeline, metric, min_samples
        self.n_rows = counted_rows(source, pipeline.columns)
        self.tile_size = tile_size
        self._n_distinct = self.n_rows  # At most.
        self._trees: dict[bool, TiledTree] = {}
        self._whole_trees: dict[int | None, SpanningTree] = {}  # By the cap on copies.
        self._tiling: Tiling | None = None
        self._client_id: str | None = None

    @property
    def blocks(self) -> Partitions[Block]:
        return self.pipeline.blocks(self.source)

    @cached_property
    def placed(self) -> tuple[float, float]:
        """The number of rows that can be placed, and their weight."""
        return tuple(self.blocks.map(check_counts).map(rows_and_weight).reduce(total, "Counting rows").tolist())

    @cached_property
    def sample(self) -> Sample | None:
        """What stands for wide rows. None if they are narrow, or so few differ that the exact tree is cheap."""
        if not is_wide(self.n_rows, self.pipeline.width):
            return None
        n_placed, total_weight = self.placed
        check_total(total_weight)
        drawn = representative_rows(self.blocks, MAX_ROWS, int(n_placed), total_weight)
        if len(drawn.rows) < MIN_ROWS:
            self._n_distinct = len(drawn.rows)
            return None
        return Sample(drawn, total_weight, self.min_samples, self.tile_size)

    @property
    def tiling(self) -> Tiling:
        """The tiles, made again if the cluster that held them is no longer the active one."""
        client = scheduler.active_client(self.source.eager)
        client_id = client.id if client else None
        if self._tiling is None or self._client_id != client_id:
            self._check_affordable(builds_tree=False)
            self._tiling = make_tiles(self.blocks, self.n_rows, self._tile_size)
            self._client_id, self._trees = client_id, {}
        return self._tiling

    def tree(self, spread: bool) -> TiledTree:
        """The exact tree, or the one with copies spread out. They are one tree if no row repeats."""
        self._check_affordable(builds_tree=True)
        tiling = self.tiling
        spread = spread and tiling.n_points < tiling.n_rows
        if spread not in self._trees:
            on_driver = not fits_a_worker(self._join_bytes, self.source.eager)
            dimension = self.metric.dimension(self.pipeline.width) if spread else None
            self._trees[spread] = build_tree(tiling, k_dist_rank(self.min_samples), dimension, on_driver)
        return self._trees[spread]

    def whole_tree(self, spread: bool) -> SpanningTree:
        """The same, on the driver."""
        self._check_affordable(builds_tree=True, is_whole=True)
        if (tree := self.tree(spread)).cap not in self._whole_trees:
            self._whole_trees[tree.cap] = gather_tree(tree)
        return self._whole_trees[tree.cap]

    @property
    def _tile_size(self) -> int:
        return self.tile_size or default_tile_size(self.n_rows, self.pipeline.width)

    @property
    def _join_bytes(self) -> float:
        return join_bytes(self._n_distinct, self.metric.dimension(self.pipeline.width), self._tile_size)

    def _check_affordable(self, builds_tree: bool, is_whole: bool = False) -> None:
        n_rows, width, local = self._n_distinct, self.pipeline.width, self.source.eager
        check_memory(n_rows, width, local, self._join_bytes if builds_tree else None, is_whole)
        check_time(n_rows, width, local)

    def labels_in_memory(self, labels: list[Task[np.ndarray]]) -> np.ndarray | None:
        """If the rows are in memory, and all complete and weighed. That is quicker than predicting them."""
        columns = self.pipeline.columns
        n_complete = min(own.n_present for own in column_stats(self.source, columns).values())
        if not self.source.eager or n_complete < sum(self.source.lengths(columns)):
            return None
        by_block = self.blocks.map(_block_labels, HashIndex(self.tiling.hashes()), self.tiling.gather(labels))
        return np.concatenate([chunk for part in by_block.collect(list, "Labelling rows") for chunk in part])

    def by_row(self, values: np.ndarray, filler: float) -> np.ndarray:
        """Each input row's value, from its point's."""
        return np.where(self._point_of_row >= 0, values[self._point_of_row], filler)

    @cached_property
    def ordering(self) -> Ordering:
        """The rows in OPTICS order, and each row's reachability. Copies follow each other at their K-dist."""
        tree, points = self.whole_tree(spread=False), self._point_of_row
        order, reachability = tree.prim_order()
        rows = np.argsort(self.by_row(np.argsort(order), len(order)), kind="stable")
        is_copy = np.zeros(len(points), bool)
        is_copy[rows[1:]] = points[rows[1:]] == points[rows[:-1]]
        return Ordering(rows, np.where(is_copy, self.by_row(tree.core, np.nan), self.by_row(reachability, np.nan)))

    @cached_property
    def _point_of_row(self) -> np.ndarray:
        hashed = self.source.read(self.pipeline.columns).map(_table_hashes, self.pipeline)
        hashes = np.concatenate([chunk for part in hashed.collect(list, "Listing rows") for chunk in part])
        return HashIndex(self.tiling.hashes()).find(hashes)


def _block_labels(block: Block, points: HashIndex, labels: np.ndarray) -> np.ndarray:
    return labels.take(points.find(row_hashes(block.rows)))


def _table_hashes(table: pa.Table, pipeline: FeaturePipeline) -> np.ndarray:
    encoded = pipeline.encode(table)
    return encoded.for_all_rows(row_hashes(encoded.rows), 0)
