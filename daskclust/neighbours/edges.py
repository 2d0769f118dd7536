"""What the searches are given, and what they find. Their distances are squared."""

from typing import NamedTuple, TypeVar, cast

import numpy as np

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

    @classmethod
    def unfilled(cls, bounds: np.ndarray) -> "Edges":
        """Placeholders with ends of -1, which give way to any edge that weighs at most their bound."""
        source, target = np.full((2, len(bounds)), -1, np.int32)
        return cls(source, target, bounds.astype(float), np.full(len(bounds), np.inf))

    def take(self, index: Index) -> "Edges":
        return Edges(*(field[index] for field in self))

    def argsort(self) -> np.ndarray:
        """By (weight, distance, lower id, higher id), which leaves no ties and so makes the spanning tree unique."""
        order = np.argsort(self.weight)
        is_tie = self.weight[order[1:]] == self.weight[order[:-1]]
        places = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
        tied = np.sort(order[places])  # Only these need the later keys, and their slower sort.
        source, target, weight, distance = self.take(tied)
        ids = (np.minimum(source, target).astype(np.int64) << 32) + np.maximum(source, target)
        order[places] = tied[np.lexsort((ids, distance, weight))]
        return order


class PointComponents(NamedTuple):
    """Each point's component, and its two terms in the weight of an edge."""

    component: np.ndarray
    core: np.ndarray
    distance_scale: np.ndarray


class EdgeQueries(NamedTuple):
    """Points that look for edges to other components. Those with the same slot compete for one best edge."""

    points: np.ndarray
    ids: np.ndarray
    components: PointComponents
    slots: np.ndarray


def join_edges(parts: list[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def writable(arrays: T) -> T:
    """An array, or a named tuple of them. Over the network they turn read-only, which would compile kernels again."""
    if isinstance(arrays, tuple):
        return cast(T, type(arrays)(*map(writable, arrays)))
    return cast(T, np.require(cast(np.ndarray, arrays), requirements=["C", "W"]))
