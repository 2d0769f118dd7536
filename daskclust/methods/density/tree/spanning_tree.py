"""The finished spanning tree, as the driver holds it."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.methods.density.tree.union_find import connected_components
from daskclust.neighbours.edges import Index

STEP = 1 << 18  # Points at a time, so that a temporary takes 2 MB.
SAME_LENGTH = 1e-4  # Relative. Steps between single-precision values differ by about this much.


class Ordering(NamedTuple):
    order: np.ndarray
    reachability: np.ndarray


class Branches(NamedTuple):
    """Edges in as few bytes as will do."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    distance: np.ndarray

    def take(self, index: Index) -> "Branches":
        return Branches(*(field[index] for field in self))


class SpanningTree(NamedTuple):
    """The distinct points and their edges. Distances are no longer squared."""

    edges: Branches
    """By rising weight, and then distance."""
    core: np.ndarray
    copies: np.ndarray
    """How many rows each point stands for."""
    counts: np.ndarray
    """How many of them count towards density: all in the exact tree, and up to the cap where copies are spread."""

    @property
    def n_points(self) -> int:
        return len(self.core)

    def uncapped(self) -> "SpanningTree":
        """The same tree, with every copy counted."""
        return self._replace(counts=self.copies)

    def is_lattice(self) -> bool:
        """Whether most edges are as long as some other, as they are between rounded values. For a few points only."""
        lengths = np.sort(self.edges.distance)
        is_tie = np.diff(lengths) <= SAME_LENGTH * lengths[1:]
        return bool(2 * is_tie.sum() > len(is_tie))

    def slices(self) -> Iterator[slice]:
        """Points a few at a time, so that temporaries stay small beside the tree."""
        return (slice(start, start + STEP) for start in range(0, self.n_points, STEP))

    def log_core(self, part: Index) -> np.ndarray:
        """Rows with many copies have a K-dist of zero. They count as a little denser than any other."""
        distances, weights = self.core[part], self.edges.weight
        lightest = weights[min(int(np.searchsorted(weights, 0, side="right")), len(weights) - 1)] if len(weights) else 0
        return np.log(np.where(distances > 0, distances, lightest / 2 or 1))

    def sums(self, groups: np.ndarray, n_groups: int, value: Callable[[slice], np.ndarray | float]) -> np.ndarray:
        """The sum over each group's rows of a value of their points."""
        sums = np.zeros(n_groups)
        for part in self.slices():
            sums += np.bincount(groups[part], self.counts[part] * np.asarray(value(part), float), n_groups)
        return sums

    def stretch(self, groups: np.ndarray, n_groups: int, dimension: int) -> np.ndarray:
        """Spreading copies out shortens distances. This is how much farther apart each group's real rows are."""
        rows, points = (self.sums(groups, n_groups, each) for each in (lambda _: 1, lambda part: 1 / self.counts[part]))
        return (np.maximum(rows, 1) / np.maximum(points, 1)) ** (1 / dimension)

    def cut(self, edges: Index) -> np.ndarray:
        """Number the pieces that are left when `edges` are removed."""
        kept = np.ones(self.n_points - 1, bool)
        kept[edges] = False
        pieces, _ = connected_components(self.n_points, self.edges.source, self.edges.target, kept)
        return pieces

    def prim_order(self) -> Ordering:
        """The OPTICS order of the points, from the densest, and each one's reachability: infinite for the first."""
        ends = np.concatenate([self.edges.source, self.edges.target]).astype(np.int64)
        by_point = np.argsort(ends, kind="stable")
        starts = np.searchsorted(ends[by_point], np.arange(self.n_points + 1))
        order, entry = np.empty(self.n_points, np.int64), np.full(self.n_points, -1)
        _walk(int(self.core.argmin()), starts, by_point % max(self.n_points - 1, 1), ends.reshape(2, -1), order, entry)
        return Ordering(order, np.append(self.edges.weight, np.inf)[entry])


@kernel
def _walk(
    first: int, starts: np.ndarray, edges: np.ndarray, ends: np.ndarray, order: np.ndarray, entry: np.ndarray
) -> None:
    source, target = ends[0], ends[1]
    point, frontier = first, [first][:0]  # An empty list whose type numba can tell.
    for place in range(len(order)):
        order[place] = point
        for edge in edges[starts[point] : starts[point + 1]]:
            if edge != entry[point]:
                heapq.heappush(frontier, edge)  # Edges are sorted, so the lowest number is the lightest.
        if frontier:
            edge = heapq.heappop(frontier)
            is_new = entry[source[edge]] < 0 and source[edge] != first
            point = source[edge] if is_new else target[edge]
            entry[point] = edge
