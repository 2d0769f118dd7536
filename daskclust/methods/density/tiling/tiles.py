"""Spatial tiles, and how they ask each other about the points near their walls."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.engine.partitions import R, T
from daskclust.engine.records import join_records, unsorted
from daskclust.engine.tasks import Task, Tasks
from daskclust.neighbours.edges import Index, writable
from daskclust.neighbours.search import NeighbourSearch

ROUND_DOWN = 1 - 1e-9  # On a floor under distances, so that rounding hides no neighbour.
SENDERS_PER_TASK = 8  # How many tiles' queries one task holds and answers. A tile in a plane has about six neighbours.

Arrays = tuple[np.ndarray, ...]


class Queries(NamedTuple):
    """Some of a tile's points, each of which looks for others within its squared bound."""

    members: np.ndarray
    points: np.ndarray
    bounds: np.ndarray

    def reach(self) -> float:
        return self.bounds.max(initial=-1)

    def reaching(self, box: np.ndarray) -> "Queries":
        """Those whose bounds reach the box, erring towards more."""
        gaps = self.points - self.points.clip(*box)
        near = np.flatnonzero(np.einsum("ij,ij->i", gaps, gaps) * ROUND_DOWN <= self.bounds)
        return Queries(*(field.take(near, axis=0) for field in self))


class Tile(NamedTuple):
    """Distinct points, ready to search, and how many rows each stands for."""

    search: NeighbourSearch
    counts: np.ndarray
    hashes: np.ndarray
    walls: np.ndarray
    """The lowest and highest coordinates of the tile's region. No other tile has a point inside them."""

    @property
    def size(self) -> int:
        return len(self.counts)

    def points(self, index: Index = slice(None)) -> np.ndarray:
        return np.array(self.search.points[index], order="C")

    def queries(self, members: np.ndarray, bounds: np.ndarray | float) -> Queries:
        return Queries(members, self.points(members), np.full(len(members), bounds))

    def outward_queries(self, members: np.ndarray, bounds: np.ndarray) -> Queries:
        """For those of the `members` whose squared bounds reach a wall."""
        is_open = self.to_walls()[members] <= bounds
        return self.queries(members[is_open], bounds[is_open])

    def to_walls(self) -> np.ndarray:
        """A floor under each point's squared distance to any point of another tile."""
        return _to_walls(writable(self.search.points.T), writable(self.walls))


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

    def within(self, reaches: np.ndarray | float) -> np.ndarray:
        """For each tile, which others lie within its squared reach."""
        return (self.gaps() <= np.reshape(reaches, (-1, 1))) & ~np.eye(len(self.tiles), dtype=bool)

    def map(self, function: Callable[..., R], by_tile: Sequence[Iterable[object]], *args: object) -> list[Task[R]]:
        """A task for each tile, of ``function(tile, *its entry in each list of by_tile, *args)``."""
        return [self.tasks.call(function, *own, *args) for own in zip(self.tiles, *by_tile, strict=True)]

    def ask_around(
        self, queries: list[Task[Queries]], answer: Callable[[Tile, T, Queries], Arrays], extras: Sequence[Task[T]]
    ) -> list[Task[list[Arrays]]]:
        """Put each tile's queries to the other tiles within their reach, as ``answer(other, its extra, queries)``.

        An answer's arrays have an entry for each query. It comes back with the members that asked as its first array.
        """
        tasks = self.tasks
        if len(self.tiles) == 1:
            return [[]]
        queries = tasks.keep(queries, "Finding borders")
        reaches = tasks.read(Queries.reach, queries, "Finding neighbouring tiles")
        received: list[list[Task]] = [[] for _ in queries]
        for other, senders in batches(self.within(np.array(reaches))):
            asked = (queries[sender] for sender in senders)
            answers = tasks.call(_answer_all, self.tiles[other], extras[other], answer, senders, *asked)
            for sender in senders:
                received[sender].append(answers)
        return [tasks.call(_answers_for, sender, *own) for sender, own in enumerate(received)]

    def look_up(self, ids: np.ndarray, find: Callable[[list[np.ndarray]], list[Task[np.ndarray]]]) -> np.ndarray:
        """A value for each id. `find` makes each tile's task, from the rising numbers of the points wanted there."""
        order = np.argsort(ids)
        parts = np.split(ids[order], np.searchsorted(ids[order], self.starts[1:-1]))
        found = self.gather(find([own - start for own, start in zip(parts, self.starts, strict=False)]))
        return unsorted(found, order)

    def values_at(self, records: Sequence[Task], field: str, ids: np.ndarray) -> np.ndarray:
        """Each tile has a record, whose `field` has a value for each of its points."""
        take = partial(self.tasks.call, _take_field, field)
        return self.look_up(ids, lambda members: list(map(take, records, members)))

    def total(self, rows_of: Callable[[np.ndarray], np.ndarray]) -> int:
        """The sum over all points of a function of their counts."""
        return sum(self.tasks.get(self.map(_total, [], rows_of), "Counting rows"))

    def gather(self, values: list[Task[np.ndarray]]) -> np.ndarray:
        """The tiles' values end to end, on the driver."""
        return np.concatenate(self.tasks.get(values, "Listing points"))

    def hashes(self) -> np.ndarray:
        return np.concatenate(self.tasks.read(attrgetter("hashes"), self.tiles, "Listing points"))

    def share(self, labels: np.ndarray) -> list[Task[np.ndarray]]:
        """Each tile's part of labels that are on the driver."""
        return [self.tasks.share(own) for own in np.split(labels, self.starts[1:-1])]


def batches(asks: np.ndarray) -> list[tuple[int, list[int]]]:
    """From which tile (row) asks which (column), each tile that is asked with a few of those that ask it."""
    by_tile = enumerate(np.flatnonzero(column).tolist() for column in asks.T)
    return [
        (tile, senders[start : start + SENDERS_PER_TASK])
        for tile, senders in by_tile
        for start in range(0, len(senders), SENDERS_PER_TASK)
    ]


def _answer_all(
    tile: Tile, extra: T, answer: Callable[[Tile, T, Queries], Arrays], senders: list[int], *queries: Queries
) -> dict[int, Arrays]:
    near = [own.reaching(tile.search.box) for own in queries]
    joined = join_records(near)
    ends = np.cumsum([len(own.members) for own in near])[:-1]
    fields = (np.split(field, ends) for field in (joined.members, *answer(tile, extra, joined)))
    return dict(zip(senders, zip(*fields, strict=True), strict=True))


def _answers_for(sender: int, *answers: Mapping[int, Arrays]) -> list[Arrays]:
    return [tuple(field.copy() for field in own[sender]) for own in answers]  # A view would hold on to all of them.


def _take_field(field: str, record: object, members: np.ndarray) -> np.ndarray:
    return attrgetter(field)(record).take(members)


def _total(tile: Tile, rows_of: Callable[[np.ndarray], np.ndarray]) -> int:
    return int(rows_of(tile.counts).sum())


@kernel
def _to_walls(columns: np.ndarray, walls: np.ndarray) -> np.ndarray:
    gaps = np.full(columns.shape[1], np.inf)
    for j in range(len(columns)):
        column, low, high = columns[j], walls[0, j], walls[1, j]
        for i in range(len(gaps)):
            gap = min(column[i] - low, high - column[i])
            gaps[i] = min(gaps[i], gap * gap)
    return gaps
