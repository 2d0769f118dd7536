"""Each row's nearest centres. A row's result never depends on the rows beside it."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import kernel, summing_kernel

TILE = 128  # Rows that go through the vector units together.
WIDE = 20  # From this many columns a matrix product is faster.
PRODUCT_CELLS = 1 << 17  # Scores held at once, to stay in cache.


class Nearest(NamedTuple):
    """The nearest centre, the lowest-numbered on a tie, and the squared distances to the nearest two."""

    labels: np.ndarray
    first: np.ndarray
    second: np.ndarray


def nearest(rows: np.ndarray, centres: np.ndarray) -> Nearest:
    rows, centres = np.ascontiguousarray(rows), np.ascontiguousarray(centres, rows.dtype)
    found = Nearest(np.empty(len(rows), np.int64), *np.empty((2, len(rows)), rows.dtype))
    if rows.shape[1] < WIDE:
        scratch = np.empty((rows.shape[1] + 1, TILE), rows.dtype), np.empty((2, len(centres)), rows.dtype)
        _nearest_by_tiles(rows, np.ascontiguousarray(centres.T), *scratch, *found)
        return found
    # Single precision shortlists twice as fast, and the shortlist is then measured directly.
    middle = np.median(centres[:: max(len(centres) // 16, 1)], axis=0)
    size = np.abs(centres - middle).max() or 1
    shifted = ((centres - middle) / size).astype(np.float32)
    lengths, error = np.einsum("ij,ij->i", shifted, shifted), np.float32(2.4e-7 * (rows.shape[1] + 8))
    shifted *= -2
    step = max(PRODUCT_CELLS // max(centres.shape), 64)
    top = np.empty((3, step), np.float32), np.empty((2, step), np.int32)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            block = rows[part] - middle
            block = np.multiply(
                block, 1 / size, out=block if block.dtype == np.float32 else np.empty(block.shape, np.float32)
            )
            scores = shifted @ block.T
            _rank(scores, lengths * (1 - error), *top)
            _confirm(rows[part], centres, block, scores, lengths, error, *[*top, *(field[part] for field in found)])
    return found


def to_unit_length(centres: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(centres, axis=1, keepdims=True)
    return centres / np.where((lengths > 0) & (np.abs(lengths - 1) > 1e-15), lengths, 1)


def assign_rows(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`nearest`, with ties going by the centres' coordinates, so that renumbering them moves no row."""
    order = np.lexsort(centres.T[::-1])
    labels, first, second = nearest(rows, centres[order])
    return order[labels], first, second


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The matrix of all pairs."""
    distances = np.empty((len(points), len(others)))
    _all_pairs(np.ascontiguousarray(points, float), np.ascontiguousarray(others.T, float), distances)
    return distances


def rough_squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The same by a matrix product where that is faster. Close pairs far from the rest lose digits."""
    if points.shape[1] < WIDE:
        return squared_distances(points, others)
    middle = points.mean(axis=0)
    points, others = points - middle, others - middle
    distances = (-2 * points) @ others.T
    distances += np.einsum("ij,ij->i", others, others)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return np.maximum(distances, 0, out=distances)


@kernel
def _all_pairs(points: np.ndarray, columns: np.ndarray, distances: np.ndarray) -> None:
    for i in range(len(points)):
        row = distances[i]
        for c in range(len(row)):
            row[c] = 0
        for j in range(len(columns)):
            value, column = points[i, j], columns[j]
            for c in range(len(row)):
                row[c] += (column[c] - value) * (column[c] - value)


@kernel
def _nearest_by_tiles(
    rows: np.ndarray,
    columns: np.ndarray,
    tile: np.ndarray,
    bounds: np.ndarray,
    labels: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """Centres too far from a tile's bounding box are skipped: most of them, when rows come in grid order."""
    width, k = columns.shape
    sums, near, far = tile[width], bounds[0], bounds[1]
    for start in range(0, len(rows), TILE):
        size = min(TILE, len(rows) - start)
        label, best, runner_up = labels[start:], first[start:], second[start:]
        for c in range(k):
            near[c] = far[c] = 0
        for j in range(width):
            line, centre, source = tile[j], columns[j], rows[start:, j]
            low = high = source[0]
            for t in range(size):
                line[t] = source[t]
                low, high = min(low, source[t]), max(high, source[t])
            for c in range(k):
                gap = centre[c] - min(max(centre[c], low), high)
                span = max(centre[c] - low, high - centre[c])
                near[c] += gap * gap
                far[c] += span * span
        closest = reach = np.inf
        for c in range(k):
            closest, reach = min(closest, far[c]), min(reach, max(closest, far[c]))

        for t in range(size):
            label[t], best[t], runner_up[t] = 0, np.inf, np.inf
        for c in range(k):
            if near[c] > reach:
                continue
            line, value = tile[0], columns[0, c]
            for t in range(size):
                sums[t] = (line[t] - value) * (line[t] - value)
            for j in range(1, width):
                line, value = tile[j], columns[j, c]
                for t in range(size):
                    sums[t] += (line[t] - value) * (line[t] - value)
            for t in range(size):
                distance, held = sums[t], best[t]
                runner_up[t] = min(runner_up[t], max(distance, held))
                label[t] += (c - label[t]) * (distance < held)
                best[t] = min(distance, held)


@kernel
def _rank(scores: np.ndarray, lengths: np.ndarray, lowest: np.ndarray, owners: np.ndarray) -> None:
    """Add the centres' lengths to the scores, and find each row's lowest three and the owners of the first two."""
    best, second, third, label, runner_up = lowest[0], lowest[1], lowest[2], owners[0], owners[1]
    for t in range(scores.shape[1]):
        best[t] = second[t] = third[t] = np.inf
        label[t] = runner_up[t] = 0
    for c in range(len(scores)):
        line, length, centre = scores[c], lengths[c], np.int32(c)
        for t in range(len(line)):
            score, first, other, held, next_held = line[t] + length, best[t], second[t], label[t], runner_up[t]
            next_held = centre if score < other else next_held
            runner_up[t], label[t] = held if score < first else next_held, centre if score < first else held
            best[t], second[t] = min(score, first), min(other, max(score, first))
            third[t] = min(third[t], max(score, other))


@summing_kernel
def _confirm(
    rows: np.ndarray,
    centres: np.ndarray,
    shifted: np.ndarray,
    scores: np.ndarray,
    lengths: np.ndarray,
    error: np.float32,
    lowest: np.ndarray,
    owners: np.ndarray,
    labels: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    """Measure directly each centre that the product's rounding error leaves among the nearest two."""
    width = rows.shape[1]
    for i in range(len(rows)):
        length = np.float32(0)
        for j in range(width):
            length += shifted[i, j] * shifted[i, j]
        one, other = min(owners[0, i], owners[1, i]), max(owners[0, i], owners[1, i])
        reach = lowest[1, i] + 2 * error * (length + max(lengths[one], lengths[other]))
        is_clear = lowest[2, i] > reach
        label, best, runner_up = 0, np.inf, np.inf
        for place in range(2 if is_clear else len(centres)):
            c = (other if place else one) if is_clear else place
            if is_clear or not scores[c, i] + lengths[c] * (1 - error) > reach:
                total = rows[i, 0] - rows[i, 0]
                for j in range(width):
                    total += (rows[i, j] - centres[c, j]) * (rows[i, j] - centres[c, j])
                label = c if total < best else label
                best, runner_up = min(best, total), min(runner_up, max(best, total))
        labels[i], first[i], second[i] = label, best, runner_up
