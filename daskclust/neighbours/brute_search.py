"""Search by blocked brute force, for data too wide for a tree to prune. All distances here are squared.

A single-precision matrix product rules out most pairs, and the rest are measured exactly.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.engine.rounding import product_error
from daskclust.neighbours.edges import EdgeQueries, Edges, Neighbours, PointComponents, writable
from daskclust.neighbours.links import LinkedSets, link_block

QUERY_BLOCK, POINT_BLOCK = 512, 2048  # Their product takes 4 MB.
CENTRING_SAMPLE = 32  # The error grows with the rows' lengths, so they are centred on the median of so many.
UNDERFLOW = 1e-30  # More than a single-precision product can lose by rounding its tiny terms to zero.
OVERFLOW = 1e30  # A slack this large means lengths near the end of single precision's range.


class _Block(NamedTuple):
    """Some queries against some points: a floor under each distance, and how loose each query's floors are."""

    first_query: int
    first_point: int
    floors: np.ndarray
    slack: np.ndarray


class BruteSearch(NamedTuple):
    points: np.ndarray
    box: np.ndarray

    def find_neighbours(self, queries: np.ndarray, bounds: np.ndarray, k: int) -> Neighbours:
        found, queries, points = Neighbours.unfilled(bounds, k), writable(queries), writable(self.points)
        for first_query, first_point, floors, slack in _blocks(queries, points):
            limits = found.distances[first_query : first_query + QUERY_BLOCK, -1].copy()
            if (unbounded := limits == np.inf).any() and k <= floors.shape[1]:  # The k-th floor gives a bound.
                kth = floors.min(axis=1)[unbounded] if k == 1 else np.partition(floors[unbounded], k - 1)[:, k - 1]
                limits[unbounded] = kth + 2 * slack[unbounded]
            with np.errstate(over="ignore"):
                limits = np.nextafter(limits.astype(np.float32), np.float32(np.inf))
            rows, columns = np.divmod(np.flatnonzero(floors <= limits[:, None]), floors.shape[1])
            _insert_neighbours(found, queries, points, first_query + rows, first_point + columns)
        return found

    def nearest_to(self, queries: Self) -> tuple[np.ndarray, np.ndarray]:
        distances, indexes = self.find_neighbours(queries.points, np.full(len(queries.points), np.inf), 1)
        return distances[:, 0], indexes[:, 0]

    def improve_edges(self, best: Edges, queries: EdgeQueries, components: PointComponents) -> None:
        queries, points, components = writable(queries), writable(self.points), writable(components)
        for block in _blocks(queries.points, points):
            _improve_edges(best, queries, components, points, block)

    def neighbour_bounds(self, k: int) -> np.ndarray:
        return np.full(len(self.points), np.inf)

    def count_within(self, queries: np.ndarray, bound: float, counts: np.ndarray, enough: int) -> np.ndarray:
        found, queries, points = np.zeros(len(queries), np.int64), writable(queries), writable(self.points)
        counts = writable(counts)
        for block in _blocks(queries, points):
            _count_within(found, queries, bound, counts, enough, points, block)
        return found

    def link_within(self, other: Self, bound: float, sets: LinkedSets) -> None:
        own, others, sets = writable(self.points), writable(other.points), writable(sets)
        for first_own, first_other, floors, _ in _blocks(own, others):
            link_block(own, others, bound, sets, first_own, first_other, floors)


def _blocks(queries: np.ndarray, points: np.ndarray) -> Iterator[_Block]:
    error = product_error(queries.shape[1])
    for first_point in range(0, len(points), POINT_BLOCK):
        block = points[first_point : first_point + POINT_BLOCK]
        middle = np.median(block[:: max(len(block) // CENTRING_SAMPLE, 1)], axis=0)
        right, right_lengths = _augmented(block - middle, error)
        right = np.column_stack([-2 * right[:, :-2], right[:, -1], right[:, -2]])
        for first_query in range(0, len(queries), QUERY_BLOCK):
            left, left_lengths = _augmented(queries[first_query : first_query + QUERY_BLOCK] - middle, error)
            with np.errstate(over="ignore", invalid="ignore"):
                floors = left @ right.T
            slack = error * (left_lengths + right_lengths.max()) + UNDERFLOW
            if not slack.max() < OVERFLOW:  # Nothing can be ruled out.
                floors[:], slack[:] = 0, np.inf
            yield _Block(first_query, first_point, floors, slack)


def _augmented(rows: np.ndarray, error: np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Rows with their squared length and a 1 appended, so that one product gives whole distances."""
    lengths, matrix = np.einsum("ij,ij->i", rows, rows), np.ones((len(rows), rows.shape[1] + 2), np.float32)
    with np.errstate(over="ignore"):
        matrix[:, :-2], matrix[:, -2] = rows, lengths * (1 - error) - UNDERFLOW
    return matrix, lengths


@inlined
def _distance(query: np.ndarray, point: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(query)):
        total += (query[axis] - point[axis]) * (query[axis] - point[axis])
    return total


@kernel
def _insert_neighbours(
    found: Neighbours, queries: np.ndarray, points: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> None:
    distances, indexes = found
    for pair in range(len(rows)):
        i, j, place = rows[pair], columns[pair], distances.shape[1] - 1
        distance = _distance(queries[i], points[j])
        if distance < distances[i, place]:
            while place and distances[i, place - 1] > distance:
                distances[i, place], indexes[i, place] = distances[i, place - 1], indexes[i, place - 1]
                place -= 1
            distances[i, place], indexes[i, place] = distance, j


@kernel
def _count_within(
    found: np.ndarray,
    queries: np.ndarray,
    bound: float,
    counts: np.ndarray,
    enough: int,
    points: np.ndarray,
    block: _Block,
) -> None:
    first_query, first_point, floors, _ = block
    for row in range(len(floors)):
        i, row_floors = first_query + row, floors[row]
        for column in range(len(row_floors) if found[i] < enough else 0):
            if row_floors[column] <= bound and _distance(queries[i], points[first_point + column]) <= bound:
                found[i] += counts[first_point + column]
                if found[i] >= enough:
                    break


@kernel
def _improve_edges(
    best: Edges, queries: EdgeQueries, components: PointComponents, points: np.ndarray, block: _Block
) -> None:
    best_source, best_target, best_weight, best_distance, best_hash = best
    query_points, query_ids, (query_component, query_core, query_scale, query_hashes), slots = queries
    component, core, scale, hashes = components
    first_query, first_point, floors, _ = block
    for row in range(len(floors)):
        i, row_floors = first_query + row, floors[row]
        slot, own_component, own_core, own_scale = slots[i], query_component[i], query_core[i], query_scale[i]
        limit = best_weight[slot]
        for column in range(len(row_floors)):
            j = np.uint64(first_point + column)
            if (row_floors[column] * own_scale > limit) | (component[j] == own_component):
                continue
            pair_core, pair_scale = max(own_core, core[j]), max(own_scale, scale[j])
            if pair_core == np.inf or max(pair_core, row_floors[column] * pair_scale) > limit:
                continue
            distance = _distance(query_points[i], points[j])
            weight, edge_hash = max(pair_core, distance * pair_scale), query_hashes[i] + hashes[j]
            if (weight, distance, edge_hash) < (limit, best_distance[slot], best_hash[slot]):
                best_source[slot], best_target[slot], best_hash[slot] = query_ids[i], j, edge_hash
                best_weight[slot], best_distance[slot] = weight, distance
                limit = weight
