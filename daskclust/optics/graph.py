"""What a fit keeps in memory, so that other extractions and the OPTICS attributes need no second fit."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.blocks import row_hashes
from daskclust.errors import InputError
from daskclust.geometry.placement import padded
from daskclust.io.source import Source
from daskclust.io.weights import block_of
from daskclust.optics.metric import Embedding
from daskclust.optics.ordering import prim_order
from daskclust.optics.search import MAX_TREE_WIDTH
from daskclust.optics.spanning_tree import SpanningTree, spanning_tree
from daskclust.optics.tiles import Tile, Tiling, default_tile_size, make_tiles

DRIVER_BYTES_PER_ROW = 50
TILE_BYTES_PER_ROW = 170
BRUTE_FORCE_BUDGET = 1e13  # Rows squared times columns, for each thread: roughly an hour.


class Graph:
    def __init__(self, source: Source, embedding: Embedding, n_rows: int, k: int, tile_size: int | None) -> None:
        check_affordable(n_rows, embedding.width, source.eager)
        self.source, self.embedding, self.n_rows, self.k = source, embedding, n_rows, k
        self.tile_size = tile_size or default_tile_size(n_rows, embedding.width)
        self._trees: dict[bool, SpanningTree] = {}
        self._tiling: tuple[object, Tiling] | None = None

    @property
    def tiling(self) -> Tiling:
        """The tiles, made again if the cluster that held them is no longer the active one."""
        client = None if self.source.eager else scheduler.active_client()
        if self._tiling is None or self._tiling[0] != (client and client.id):
            blocks = self.source.tables(self.embedding.space.columns).map(block_of, self.embedding.encode)
            self._tiling = client and client.id, make_tiles(blocks, self.n_rows, self.tile_size)
        return self._tiling[1]

    def tree(self, spread: bool) -> SpanningTree:
        """The exact tree, or the one with copies spread out. They are one tree if no row repeats."""
        spread = spread and self.tiling.n_points < self.tiling.n_rows
        if spread not in self._trees:
            self._trees[spread] = spanning_tree(self.tiling, self.k, self.embedding.dimension if spread else None)
        return self._trees[spread]

    def by_row(self, values: np.ndarray, filler: float) -> np.ndarray:
        """Each input row's value, from its point's."""
        return np.where(self._point_of_row >= 0, values[self._point_of_row], filler)

    @cached_property
    def walk(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in OPTICS order, and each row's reachability. Copies follow each other at their K-dist."""
        tree, points = self.tree(spread=False), self._point_of_row
        order, reachability = prim_order(tree)
        rows = np.argsort(self.by_row(np.argsort(order), len(order)), kind="stable")
        is_copy = np.zeros(len(points), bool)
        is_copy[rows[1:]] = points[rows[1:]] == points[rows[:-1]]
        return rows, np.where(is_copy, self.by_row(tree.core, np.nan), self.by_row(reachability, np.nan))

    @cached_property
    def _point_of_row(self) -> np.ndarray:
        tasks = self.tiling.tasks
        known = np.concatenate(
            tasks.get([tasks.call(_tile_hashes, tile) for tile in self.tiling.tiles], "Listing points")
        )
        hashed = self.source.read(self.embedding.space.columns).map(_table_hashes, self.embedding)
        hashes = np.concatenate([chunk for part in hashed.collect(list, "Listing rows") for chunk in part])
        order = np.argsort(known)
        points = order[np.searchsorted(known[order], hashes).clip(max=len(known) - 1)]
        return np.where(known[points] == hashes, points, -1)


def check_affordable(n_rows: int, width: int, local: bool) -> None:
    """Refuse at the start a job that would be killed for memory, or would run for many hours."""
    has_workers = not local and scheduler.active_client() is not None
    row_bytes = DRIVER_BYTES_PER_ROW + (0 if has_workers else TILE_BYTES_PER_ROW + 24 * width)
    if n_rows * row_bytes > 1 << 28 and n_rows > (most := min(0.8 * scheduler.driver_memory() / row_bytes, 2**31 - 1)):
        raise InputError(
            f"{n_rows:,} rows need {n_rows * row_bytes / 1e9:,.1f} GB on the driver, which has room for {most:,.0f} "
            "rows. Give the driver more memory, or fit on a part of the rows and predict the rest"
        )
    if width > MAX_TREE_WIDTH and n_rows > (
        most := (BRUTE_FORCE_BUDGET * scheduler.thread_count(local) / (width + 32)) ** 0.5
    ):
        raise InputError(
            f"above {MAX_TREE_WIDTH} columns every pair of rows is compared, and {n_rows:,} rows of {width} columns "
            f"would take hours. These workers can take {most:,.0f} rows. Add workers, fit on a part of the rows and "
            f"predict the rest, reduce to {MAX_TREE_WIDTH} columns (such as by PCA), or use k-means"
        )


def _tile_hashes(tile: Tile) -> np.ndarray:
    return row_hashes(tile.points())


def _table_hashes(table: pa.Table, embedding: Embedding) -> np.ndarray:
    rows, usable = embedding.encode(table)
    return padded(usable, row_hashes(rows), 0)
