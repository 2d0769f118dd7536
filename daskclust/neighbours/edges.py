"""What the searches are given, and what they find. Their distances are squared."""

from typing import NamedTuple, TypeVar, cast

import numpy as np

from daskclust.engine.jit import kernel

Index = slice | np.ndarray
T = TypeVar("T")


class Neighbours(NamedTuple):
    """A row for each query, nearest first. Unfilled places hold the query's bound and the index -1."""

    distances: np.ndarray
    indexes: np.ndarray

    @classmethod
    def unfilled(cls, bounds: np.ndarray, k: int) -> "Neighbours":
        return cls(np.repeat(bounds[:, None], k, axis=1), np.full((len(bounds), k), -1, np.int32))


class Edges(NamedTuple):
    """An edge weighs max(either end's core distance, its distance times either end's distance scale)."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    distance: np.ndarray
    hash: np.ndarray
    """The sum of its ends' hashes. It settles ties by the points' values, and so alike on any tiling."""

    @classmethod
    def unfilled(cls, bounds: np.ndarray) -> "Edges":
        """Placeholders with ends of -1, which give way to any edge that weighs at most their bound."""
        n = len(bounds)
        source, target = np.full((2, n), -1, np.int32)
        return cls(source, target, bounds.astype(float), np.full(n, np.inf), np.zeros(n, np.uint64))

    def take(self, index: Index) -> "Edges":
        index = np.flatnonzero(index) if isinstance(index, np.ndarray) and index.dtype == bool else index
        return Edges(*(field[index] for field in self))

    def shifted(self, first_source: int, first_target: int) -> "Edges":
        """With its ends counted from these numbers, in 64 bits."""
        return self._replace(source=self.source + np.int64(first_source), target=self.target + np.int64(first_target))

    def argsort(self, is_in_runs: bool = False) -> np.ndarray:
        """By (weight, distance, hash), which leaves no ties and so makes the spanning tree unique."""
        order = np.argsort(self.weight, stable=is_in_runs)  # That sort merges sorted runs in linear time.
        _sort_ties(order, *map(writable, self[2:]))
        return order

    def sorted(self, is_in_runs: bool = False) -> "Edges":
        return self.take(self.argsort(is_in_runs))


@kernel
def _sort_ties(order: np.ndarray, weight: np.ndarray, distance: np.ndarray, hashes: np.ndarray) -> None:
    """Shell's sort on each run of equal weights. Most runs are two or three edges, but a lattice has long ones."""
    start = 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and weight[order[stop]] == weight[order[start]]:
            continue
        gap = stop - start
        while gap > 1:
            gap = max(gap * 5 // 11, 1) | 1
            for place in range(start + gap, stop):
                edge = order[place]
                while place - gap >= start:
                    before = order[place - gap]
                    if (distance[before], hashes[before]) <= (distance[edge], hashes[edge]):
                        break
                    order[place], place = before, place - gap
                order[place] = edge
        start = stop


class PointComponents(NamedTuple):
    """Each point's component, its two terms in the weight of an edge, and its hash."""

    component: np.ndarray
    core: np.ndarray
    distance_scale: np.ndarray
    hashes: np.ndarray


class EdgeQueries(NamedTuple):
    """Points that look for edges to other components. Those with the same slot compete for one best edge."""

    points: np.ndarray
    ids: np.ndarray
    components: PointComponents
    slots: np.ndarray


def writable(arrays: T) -> T:
    """An array, or a named tuple of them. Over the network they turn read-only, which would compile kernels again."""
    if isinstance(arrays, tuple):
        return cast(T, type(arrays)(*map(writable, arrays)))
    array = cast(np.ndarray, arrays)
    return cast(T, array if array.flags.carray else np.array(array, order="C"))
