"""What every search offers, and the choice between them."""

from typing import Protocol, Self

import numpy as np

from daskclust.neighbours.brute_search import BruteSearch
from daskclust.neighbours.edges import EdgeQueries, Edges, Neighbours, PointComponents
from daskclust.neighbours.kdtree import build_kdtree
from daskclust.neighbours.kdtree_search import KDTreeSearch
from daskclust.neighbours.links import LinkedSets

MAX_TREE_WIDTH = 16  # About where the tree stops paying, in the optics-widths benchmark.


class NeighbourSearch(Protocol):
    """Searches are named tuples, so that Dask sees the size of their arrays and knows when to spill them."""

    @property
    def points(self) -> np.ndarray:
        """Of shape (n_points, width), in the order that indexes refer to."""

    @property
    def box(self) -> np.ndarray:
        """The points' lowest and highest coordinates, of shape (2, width)."""

    def find_neighbours(self, queries: np.ndarray, bounds: np.ndarray, k: int) -> Neighbours:
        """Each query's k nearest points, of those nearer than its squared bound."""

    def nearest_to(self, queries: Self) -> tuple[np.ndarray, np.ndarray]:
        """For each point of another search, the squared distance to the nearest here, and the first such index."""

    def improve_edges(self, best: Edges, queries: EdgeQueries, components: PointComponents) -> None:
        """Replace each slot's edge, in place, if one from its queries to another component sorts before it.

        `components` describes this search's points.
        """

    def neighbour_bounds(self, k: int) -> np.ndarray:
        """For each point, a squared distance that surely holds k points, itself included. It takes no search."""

    def count_within(self, queries: np.ndarray, bound: float, counts: np.ndarray, enough: int) -> np.ndarray:
        """The sum of the points' `counts` within a squared bound of each query, or some part of it that is enough."""

    def link_within(self, other: Self, bound: float, sets: LinkedSets) -> None:
        """Join the sets of each point and each of `other`'s within a squared bound. `other` may be this search."""


def build_search(points: np.ndarray) -> tuple[NeighbourSearch, np.ndarray]:
    """The faster search for these points, and the order that it puts them in."""
    if points.shape[1] > MAX_TREE_WIDTH:
        box = np.array([points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf)], float)
        return BruteSearch(np.ascontiguousarray(points, float), box), np.arange(len(points))
    tree, order = build_kdtree(points)
    return KDTreeSearch(tree), order


def find_nearest(points: np.ndarray, queries: np.ndarray, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The distance from each query to its k-th nearest point, and that point's index."""
    search, order = build_search(points)
    squared, indexes = search.find_neighbours(queries, np.full(len(queries), np.inf), k)
    return np.sqrt(squared[:, -1]), order[indexes[:, -1]]
