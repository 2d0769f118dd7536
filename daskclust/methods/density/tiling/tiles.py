"""Sorting rows into spatial tiles. Tiles, and the order of the points in them, depend on the values alone."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block, find_hashes, join_blocks, row_hashes
from daskclust.engine.partitions import Partitions, R, T
from daskclust.engine.sampling import sample_distinct
from daskclust.engine.tasks import Task, Tasks
from daskclust.errors import InputError
from daskclust.neighbours.edges import Index
from daskclust.neighbours.search import NeighbourSearch, build_search

MAX_ROWS = 2**53  # Weights are summed as floats, which count exactly up to here.
ROUND_DOWN = 1 - 1e-9  # On a floor under distances, so that rounding hides no neighbour.
SAMPLE_PER_TILE, MAX_SAMPLE = 1024, 2**18  # The rows that place the cuts between tiles.
PROBE_ROWS, MIN_DISTINCT_SHARE = 256, 0.95  # A quick look at whether a piece has many copies.
NARROW_WIDTH, NARROW_TILES, TILES = 3, 8, 4  # Tiles wanted up to that width, and above. Set on the benchmark sets.
BRUTE_WIDTH, MIN_TILE_ROWS, MIN_BRUTE_ROWS = 16, 2**15, 2**12  # Above that width, fewer rows are worth a task.
MAX_TILE_ROWS, MAX_TILE_VALUES = 2**20, 2**22  # 32 MB of coordinates.


class Queries(NamedTuple):
    """Some of a tile's points, each of which looks for others within its squared bound."""

    members: np.ndarray
    points: np.ndarray
    bounds: np.ndarray

    def reach(self) -> float:
        return self.bounds.max(initial=-1)


class Tile(NamedTuple):
    """Distinct points, ready to search, and how many rows each stands for."""

    search: NeighbourSearch
    counts: np.ndarray
    walls: np.ndarray
    """The lowest and highest coordinates of the tile's region. No other tile has a point inside them."""

    @property
    def size(self) -> int:
        return len(self.counts)

    def points(self, index: Index = slice(None)) -> np.ndarray:
        return np.array(self.search.points[index], order="C")

    def outward_queries(self, members: np.ndarray, bounds: np.ndarray) -> Queries:
        """For those of the `members` whose squared bounds reach a wall."""
        is_open = self.to_walls()[members] <= bounds
        return Queries(members[is_open], self.points(members[is_open]), bounds[is_open])

    def to_walls(self) -> np.ndarray:
        """A floor under each point's squared distance to any point of another tile."""
        gaps = np.full(self.size, np.inf)
        for column, low, high in zip(self.search.points.T, *self.walls, strict=True):
            if low > -np.inf or high < np.inf:
                np.minimum(gaps, np.minimum(column - low, high - column), out=gaps)
        return gaps * gaps


class Tiling(NamedTuple):
    """What the driver knows of the tiles. A point's id is its place in the tiles laid end to end."""

    tasks: Tasks
    tiles: list[Task[Tile]]
    starts: np.ndarray
    boxes: np.ndarray
    n_rows: int

    @property
    def n_points(self) -> int:
        return int(self.starts[-1])

    def gaps(self) -> np.ndarray:
        """Squared distances between the tiles' boxes, erring low."""
        low, high = self.boxes[:, 0], self.boxes[:, 1]
        gaps = [(np.maximum(np.maximum(low - top, bottom - high), 0) ** 2).sum(axis=1) for bottom, top in self.boxes]
        return np.array(gaps) * ROUND_DOWN

    def map(self, function: Callable[..., R], by_tile: Sequence[Iterable[object]], *args: object) -> list[Task[R]]:
        """A task for each tile, of ``function(tile, *its entry in each list of by_tile, *args)``."""
        return [self.tasks.call(function, *own, *args) for own in zip(self.tiles, *by_tile, strict=True)]

    def ask_around(
        self, queries: list[Task[Queries]], answer: Callable[[Tile, T, Queries], R], extras: list[Task[T]]
    ) -> list[Task[list[R]]]:
        """For each tile's queries, ``answer(other, its extra, queries)`` of each other tile within their reach."""
        tasks = self.tasks
        queries = tasks.keep(queries, "Finding borders")
        reaches = tasks.get([tasks.call(Queries.reach, own) for own in queries], "Finding neighbouring tiles")
        near = (self.gaps() <= np.array(reaches)[:, None]) & ~np.eye(len(self.tiles), dtype=bool)
        answers = [
            [tasks.call(_ask, self.tiles[other], extras[other], own, answer) for other in np.flatnonzero(row)]
            for own, row in zip(queries, near, strict=True)
        ]
        return [tasks.call(_gather, *own) for own in answers]

    def find_points(self, hashes: np.ndarray) -> np.ndarray:
        """The id of the point with each hash, or -1."""
        known = np.concatenate(self.tasks.get(self.map(_hashes, []), "Listing points"))
        order = np.argsort(known)
        return np.append(order, -1)[find_hashes(known[order], hashes)]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.starts[1:-1])

    def share(self, labels: np.ndarray) -> list[Task[np.ndarray]]:
        """Each tile's labels, in as few bytes as hold them, as an argument for its tasks."""
        kind = np.min_scalar_type(-int(labels.max()) - 2)
        return [self.tasks.share(own.astype(kind)) for own in self.split(labels)]


class _Cut(NamedTuple):
    column: int
    value: float
    below: "_Cut | None"
    above: "_Cut | None"


def default_tile_size(n_rows: int, width: int) -> int:
    """Several tiles to keep workers busy, but none too large for one task. It must not depend on the cluster."""
    n_tiles = NARROW_TILES if width <= NARROW_WIDTH else TILES
    fewest_rows = MIN_TILE_ROWS if width <= BRUTE_WIDTH else MIN_BRUTE_ROWS
    most_rows = np.clip(MAX_TILE_VALUES // width, MIN_TILE_ROWS, MAX_TILE_ROWS)
    return int(np.clip(n_rows / n_tiles, fewest_rows, most_rows))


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
    outlines = tasks.get([tasks.call(_outline, tile) for tile in tiles], "Measuring tiles")
    sizes, boxes, counts = zip(*outlines, strict=True)
    check_total(sum(counts))
    return Tiling(tasks, tiles, np.cumsum([0, *sizes]), np.array(boxes), sum(counts))


def check_counts(block: Block) -> Block:
    if (block.weights != block.weights.round()).any():
        raise InputError("density counts rows, so row weights must be whole numbers")
    check_total(block.weights.max(initial=0))  # Before any sum of them can overflow.
    return block


def check_total(weight: float) -> None:
    if weight > MAX_ROWS:
        raise InputError(f"density counts rows, so row weights must add up to at most {MAX_ROWS:.0e}. Scale them down")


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
            own.append(_distinct(piece) if _has_many_copies(piece.rows) else piece)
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


def _distinct(block: Block) -> Block:
    hashes = row_hashes(block.rows)
    order = np.argsort(hashes)
    firsts = np.flatnonzero(np.diff(hashes[order], prepend=~hashes[order[:1]]))
    return Block(block.rows.take(order[firsts], axis=0), np.add.reduceat(block.weights[order], firsts))


def _make_tile(walls: np.ndarray, *pieces: list[Block]) -> Tile:
    points, counts = _distinct(join_blocks(block for own in pieces for block in own))
    check_total(counts.sum())
    search, order = build_search(points)
    return Tile(search, counts[order].astype(np.int64), walls)


def _ask(tile: Tile, extra: T, queries: Queries, answer: Callable[[Tile, T, Queries], R]) -> R:
    """Put to a tile those queries whose bounds reach its box, erring towards more."""
    gaps = ((queries.points - queries.points.clip(*tile.search.box)) ** 2).sum(axis=1) * ROUND_DOWN
    return answer(tile, extra, Queries(*(field[gaps <= queries.bounds] for field in queries)))


def _gather(*answers: R) -> list[R]:
    return list(answers)


def _hashes(tile: Tile) -> np.ndarray:
    return row_hashes(tile.points())


def _outline(tile: Tile) -> tuple[int, np.ndarray, int]:
    return tile.size, tile.search.box, int(tile.counts.sum())
