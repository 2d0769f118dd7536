"""What a fit keeps in memory, so that other extractions and the OPTICS attributes need no second fit."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from daskclust.engine import scheduler
from daskclust.engine.blocks import find_hashes, row_hashes
from daskclust.features.column_stats import counted_rows
from daskclust.features.weights import block_of
from daskclust.io.source import Source
from daskclust.methods.density.metric import Embedding
from daskclust.methods.density.tiling.limits import check_affordable
from daskclust.methods.density.tiling.tiles import Tile, Tiling, default_tile_size, make_tiles
from daskclust.methods.density.tree.build import spanning_tree
from daskclust.methods.density.tree.ordering import prim_order
from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.model.predictor import padded


class Graph:
    def __init__(self, source: Source, embedding: Embedding, k: int, tile_size: int | None) -> None:
        n_rows = counted_rows(source, embedding.columns)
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
            blocks = self.source.tables(self.embedding.columns).map(block_of, self.embedding.encode)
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
        hashed = self.source.read(self.embedding.columns).map(_table_hashes, self.embedding)
        hashes = np.concatenate([chunk for part in hashed.collect(list, "Listing rows") for chunk in part])
        order = np.argsort(known)
        return np.append(order, -1)[find_hashes(known[order], hashes)]


def _tile_hashes(tile: Tile) -> np.ndarray:
    return row_hashes(tile.points())


def _table_hashes(table: pa.Table, embedding: Embedding) -> np.ndarray:
    rows, usable = embedding.encode(table)
    return padded(usable, row_hashes(rows), 0)
