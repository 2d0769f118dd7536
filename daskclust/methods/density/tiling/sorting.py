"""Sorting rows into spatial tiles. Tiles, and the order of the points in them, depend on the values alone."""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block, row_hashes
from daskclust.engine.partitions import Partitions
from daskclust.engine.records import join_records
from daskclust.engine.sampling import sample_distinct
from daskclust.engine.tasks import Tasks
from daskclust.errors import InputError
from daskclust.methods.density.tiling.tiles import Tile, Tiling
from daskclust.neighbours.kdtree import NARROW_WIDTH
from daskclust.neighbours.search import MAX_TREE_WIDTH, build_search

MAX_TOTAL_WEIGHT = 2**53  # Weights are summed as floats, which count exactly up to here.
SAMPLE_PER_TILE, MAX_SAMPLE = 1024, 2**18  # The rows that place the cuts between tiles.
PROBE_ROWS, MIN_DISTINCT_SHARE = 256, 0.95  # A quick look at whether a piece has many copies.
FEW_TILES, MANY_TILES = 4, 64  # Each wall costs work, so tiles are few while they are small.
NARROW_TILE_ROWS = 2**18  # In so few columns walls cost little, and tiles of so many rows fit a cache.
MIN_TILE_ROWS, MIN_BRUTE_ROWS = 2**15, 2**12  # By brute force, fewer rows are worth a task.
MAX_TILE_ROWS, MAX_TILE_VALUES = 2**20, 2**22  # 32 MB of coordinates.


class _Cut(NamedTuple):
    column: int
    value: float
    below: "_Cut | None"
    above: "_Cut | None"


def default_tile_size(n_rows: int, width: int) -> int:
    """Several tiles to keep workers busy, but none too large for one task. It must not depend on the cluster."""
    fewest_rows = MIN_TILE_ROWS if width <= MAX_TREE_WIDTH else MIN_BRUTE_ROWS
    most_rows = np.clip(MAX_TILE_VALUES // width, MIN_TILE_ROWS, MAX_TILE_ROWS)
    if width <= NARROW_WIDTH:
        most_rows = np.clip(math.ceil(n_rows / MANY_TILES), NARROW_TILE_ROWS, most_rows)
    return int(np.clip(math.ceil(n_rows / FEW_TILES), fewest_rows, most_rows))


def make_tiles(blocks: Partitions[Block], n_rows: int, tile_size: int) -> Tiling:
    n_tiles = -(-n_rows // tile_size)
    tasks = Tasks(blocks.local, eager=blocks.local and n_tiles == len(blocks) == 1)
    sample = sample_distinct(blocks, min(SAMPLE_PER_TILE * n_tiles, MAX_SAMPLE), n_rows).rows
    if not len(sample):
        raise InputError("no row can be placed: each is too large to square or, under the cosine metric, all zeros")
    regions: list[np.ndarray] = []
    cuts = _plan_cuts(sample, n_tiles, np.repeat([[-np.inf], [np.inf]], sample.shape[1], axis=1), regions)
    pieces = tasks.shuffle(blocks, partial(_sort_into_tiles, cuts, len(regions)), len(regions))
    tiles = [tasks.call(_make_tile, walls, *own) for walls, own in zip(regions, pieces, strict=True)]
    tiles = tasks.keep(tiles, "Building tiles")
    outlines = tasks.read(_outline, tiles, "Measuring tiles")
    sizes, boxes, counts = zip(*outlines, strict=True)
    check_total(sum(counts))
    return Tiling(tasks, tiles, np.cumsum([0, *sizes]), np.array(boxes), sum(counts))


def check_counts(block: Block) -> Block:
    if (block.weights != block.weights.round()).any():
        raise InputError("density counts rows, so row weights must be whole numbers")
    check_total(block.weights.max(initial=0))  # Before any sum of them can overflow.
    return block


def check_total(weight: float) -> None:
    if weight > MAX_TOTAL_WEIGHT:
        raise InputError(
            f"density counts rows, so row weights must add up to at most {MAX_TOTAL_WEIGHT:.0e}. Scale them down"
        )


def _plan_cuts(sample: np.ndarray, n_tiles: int, walls: np.ndarray, regions: list[np.ndarray]) -> _Cut | None:
    """Cut the widest column so as to share out the sample evenly, and list each tile's region."""
    if n_tiles == 1 or len(sample) == 1:
        regions.append(walls)
        return None
    column = int(np.ptp(sample, axis=0).argmax())
    values = np.sort(sample[:, column])
    value = min(values[len(values) * (n_tiles // 2) // n_tiles], values[values < values[-1]][-1])
    is_below, below, above = sample[:, column] <= value, walls.copy(), walls.copy()
    below[1, column] = above[0, column] = value
    share = int(np.clip(round(n_tiles * is_below.mean()), 1, n_tiles - 1))
    left = _plan_cuts(sample[is_below], share, below, regions)
    return _Cut(column, value, left, _plan_cuts(sample[~is_below], n_tiles - share, above, regions))


def _sort_into_tiles(cuts: _Cut | None, n_tiles: int, blocks: Iterable[Block]) -> list[list[Block]]:
    pieces: list[list[Block]] = [[] for _ in range(n_tiles)]
    for block in map(check_counts, blocks):
        for own, members in zip(pieces, _descend(cuts, block.rows, np.arange(len(block.rows))), strict=True):
            piece = block.take(members)
            own.append(_distinct(piece)[0] if _has_many_copies(piece.rows) else piece)
    return pieces


def _descend(cut: _Cut | None, rows: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    if cut is None:
        return [members]
    is_below = rows[members, cut.column] <= cut.value
    below, above = members.compress(is_below), members.compress(~is_below)
    return _descend(cut.below, rows, below) + _descend(cut.above, rows, above)


def _has_many_copies(rows: np.ndarray) -> bool:
    """Copies of one row all go to one tile, and would swamp it unless they were counted first."""
    probe = row_hashes(rows[:: max(len(rows) // PROBE_ROWS, 1)])
    return len(np.unique(probe)) < MIN_DISTINCT_SHARE * len(probe)


def _distinct(block: Block) -> tuple[Block, np.ndarray]:
    """In the order of their hashes, and with those."""
    hashes = row_hashes(block.rows)
    order = np.argsort(hashes)
    hashes = hashes.take(order)
    if (is_first := np.diff(hashes, prepend=~hashes[:1]) != 0).all():
        return block.take(order), hashes
    firsts = np.flatnonzero(is_first)
    return Block(block.rows.take(order[firsts], axis=0), np.add.reduceat(block.weights[order], firsts)), hashes[firsts]


def _make_tile(walls: np.ndarray, *pieces: list[Block]) -> Tile:
    (points, counts), hashes = _distinct(join_records(block for own in pieces for block in own))
    check_total(counts.sum())
    search, order = build_search(points)
    return Tile(search, counts.take(order).astype(np.int64), hashes.take(order), walls)


def _outline(tile: Tile) -> tuple[int, np.ndarray, int]:
    return tile.size, tile.search.box, int(tile.counts.sum())
