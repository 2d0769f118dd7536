"""The same two searches by blocked brute force, for data too wide for a tree to prune.

A single-precision matrix product rules out most pairs, and the rest are measured exactly.
"""

from collections.abc import Iterator

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.methods.density.tree.union_find import Edges, join_edges
from daskclust.neighbours.edges import Lightest, PointComponents
from daskclust.neighbours.kdtree import Tree

QUERY_BLOCK = 512
POINT_BLOCK = 2048
UNDERFLOW = 1e-30  # More than a single-precision product can lose by rounding its tiny terms to zero.


def find_neighbours(tree: Tree, queries: np.ndarray, bounds: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    distances, indexes = np.repeat(bounds[:, None], k, axis=1), np.full((len(queries), k), -1, np.int32)
    for asked, start, points, floors, slack in _blocks(tree, queries):
        limits = distances[asked, -1].copy()
        if (unbounded := limits == np.inf).any() and k <= len(points):
            limits[unbounded] = np.partition(floors[unbounded], k - 1)[:, k - 1] + 2 * slack[unbounded]
        rows, columns, exact = _measure(queries[asked], points, floors <= _at_least(limits)[:, None])
        _insert(rows + asked.start, columns + start, exact, distances, indexes)
    return distances, indexes


def find_lightest(
    tree: Tree,
    first_id: int,
    points: PointComponents,
    queries: np.ndarray,
    ids: np.ndarray,
    asking: PointComponents,
    slots: np.ndarray,
    best: Lightest,
) -> None:
    for asked, start, block, floors, slack in _blocks(tree, queries):
        mine, theirs = (
            PointComponents(*(field[part] for field in side))
            for side, part in ((asking, asked), (points, slice(start, start + len(block))))
        )
        wanted = np.zeros(floors.shape, bool)
        _shortlist(floors, slack, *mine, *theirs, slots[asked], best.weight.copy(), wanted)
        rows, columns, exact = _measure(queries[asked], block, wanted)
        cores = np.maximum(mine.core[rows], theirs.core[columns])
        weights = np.maximum(cores, exact * np.maximum(mine.shrink[rows], theirs.shrink[columns]))
        _offer(best, slots[asked][rows], Edges(ids[asked][rows], first_id + start + columns, weights, exact))


def _blocks(tree: Tree, queries: np.ndarray) -> Iterator[tuple[slice, int, np.ndarray, np.ndarray, np.ndarray]]:
    """Pairs of blocks, with a floor under each distance and, for each query, how far above it may lie."""
    error = np.float32(2.4e-7 * (queries.shape[1] + 8))
    for start in range(0, tree.size, POINT_BLOCK):
        points = np.ascontiguousarray(tree.columns[:, start : start + POINT_BLOCK].T)
        middle = np.median(points[:: max(len(points) // 32, 1)], axis=0)
        right, right_lengths = _augmented(points - middle, error)
        right = np.column_stack([-2 * right[:, :-2], right[:, -1], right[:, -2]])
        for first in range(0, len(queries), QUERY_BLOCK):
            asked = slice(first, first + QUERY_BLOCK)
            left, left_lengths = _augmented(queries[asked] - middle, error)
            with np.errstate(over="ignore", invalid="ignore"):
                floors = left @ right.T
            slack = error * (left_lengths + right_lengths.max()) + UNDERFLOW
            if not slack.max() < 1e30:  # Too large for single precision, so nothing is ruled out.
                floors[:], slack[:] = 0, np.inf
            yield asked, start, points, floors, slack


def _augmented(rows: np.ndarray, error: np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Rows with their squared length and a 1 appended, so that one product gives whole distances."""
    lengths, matrix = np.einsum("ij,ij->i", rows, rows), np.ones((len(rows), rows.shape[1] + 2), np.float32)
    with np.errstate(over="ignore"):
        matrix[:, :-2], matrix[:, -2] = rows, lengths * (1 - error) - UNDERFLOW
    return matrix, lengths


def _at_least(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.nextafter(values.astype(np.float32), np.float32(np.inf))


def _measure(queries: np.ndarray, points: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = np.divmod(np.flatnonzero(wanted), wanted.shape[1])
    return rows, columns, _exact(np.require(queries, float, ["C", "W"]), points, rows, columns, np.zeros(len(rows)))


def _offer(best: Lightest, slots: np.ndarray, edges: Edges) -> None:
    touched = np.unique(slots)
    held = Edges(best.source[touched], best.target[touched], best.weight[touched], best.distance[touched])
    slots, edges = np.concatenate([touched, slots]), join_edges([held, edges])
    order = edges.ranked()
    winners = edges.take(order[np.unique(slots[order], return_index=True)[1]])
    best.source[touched], best.target[touched], best.weight[touched], best.distance[touched] = winners


@kernel
def _exact(
    queries: np.ndarray, points: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> np.ndarray:
    for pair in range(len(rows)):
        query, point, total = queries[rows[pair]], points[columns[pair]], 0.0
        for j in range(len(query)):
            total += (query[j] - point[j]) * (query[j] - point[j])
        out[pair] = total
    return out


@kernel
def _insert(
    rows: np.ndarray, columns: np.ndarray, exact: np.ndarray, distances: np.ndarray, indexes: np.ndarray
) -> None:
    for pair in range(len(rows)):
        i, distance, place = rows[pair], exact[pair], distances.shape[1] - 1
        if distance < distances[i, place]:
            while place and distances[i, place - 1] > distance:
                distances[i, place], indexes[i, place] = distances[i, place - 1], indexes[i, place - 1]
                place -= 1
            distances[i, place], indexes[i, place] = distance, columns[pair]


@kernel
def _shortlist(
    floors: np.ndarray,
    slack: np.ndarray,
    own_component: np.ndarray,
    own_core: np.ndarray,
    own_shrink: np.ndarray,
    component: np.ndarray,
    core: np.ndarray,
    shrink: np.ndarray,
    slots: np.ndarray,
    limits: np.ndarray,
    wanted: np.ndarray,
) -> None:
    """Mark the pairs that may be their slot's lightest edge, tightening the limits on the way."""
    for i in range(len(floors)):
        limit, row = limits[slots[i]], floors[i]
        for j in range(len(row)):
            if (row[j] * own_shrink[i] <= limit) & (component[j] != own_component[i]):
                least, factor = max(own_core[i], core[j]), max(own_shrink[i], shrink[j])
                if least < np.inf and max(least, row[j] * factor) <= limit:
                    wanted[i, j] = True
                    limit = min(limit, max(least, (row[j] + 2 * slack[i]) * factor))
        limits[slots[i]] = limit
