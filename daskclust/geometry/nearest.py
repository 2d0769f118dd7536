"""Each row's nearest centres. A row's result never depends on the rows beside it."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, kernel, summing_kernel
from daskclust.engine.rounding import product_error

TILE = 128  # Rows that go through the vector units together. This and the next four lines were set on the benchmarks.
MIN_TO_SKIP = 64  # Among fewer centres, finding those that a tile can skip costs more than it saves.
WIDE = 20  # From this many columns a matrix product is faster.
MAX_TILE_WIDTH, FEW_VALUES = 64, 1024  # But not up to this width, if the centres hold so few numbers in all.
PRODUCT_CELLS = 1 << 17  # Scores held at once, to stay in cache.


class Nearest(NamedTuple):
    """The nearest centre, the lowest-numbered on a tie, and the squared distances to the nearest two."""

    labels: np.ndarray
    closest_dist_sq: np.ndarray
    second_dist_sq: np.ndarray


class _Product(NamedTuple):
    """Rows times centres in single precision, both shifted and scaled to about unit size."""

    rows: np.ndarray
    scores: np.ndarray  # Shape (k, n_rows): minus twice each dot product.
    centre_norms_sq: np.ndarray
    error: np.float32  # Relative to the squared norms.


class _Shortlist(NamedTuple):
    """For each row, by the product's rough scores."""

    best_centres: np.ndarray
    second_centres: np.ndarray
    best_scores: np.ndarray
    second_scores: np.ndarray
    third_scores: np.ndarray


def nearest(rows: np.ndarray, centres: np.ndarray) -> Nearest:
    """For rows of shape (n_rows, n_columns) and centres of shape (k, n_columns), three arrays of shape (n_rows,).

    A row with a NaN gets no finite distance, and does not disturb the others.
    """
    rows, centres = np.ascontiguousarray(rows), np.ascontiguousarray(centres, rows.dtype)
    found = Nearest(np.empty(len(rows), np.int64), np.empty(len(rows), rows.dtype), np.empty(len(rows), rows.dtype))
    if rows.shape[1] < WIDE or (rows.shape[1] <= MAX_TILE_WIDTH and centres.size <= FEW_VALUES):
        _nearest_by_tiles(rows, np.ascontiguousarray(centres.T), found)
        return found
    # Single precision shortlists twice as fast, and the shortlist is then measured directly.
    middle = np.median(centres[:: max(len(centres) // 16, 1)], axis=0)
    size = np.abs(centres - middle).max() or 1
    shifted = ((centres - middle) / size).astype(np.float32)
    norms_sq, error = np.einsum("ij,ij->i", shifted, shifted), product_error(rows.shape[1])
    doubled, step = -2 * shifted, max(PRODUCT_CELLS // max(centres.shape), 64)
    shortlist = _Shortlist(
        *(np.empty(step, dtype) for dtype in (np.int32, np.int32, np.float32, np.float32, np.float32))
    )
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            block = rows[part] - middle
            scaled = block if block.dtype == np.float32 else np.empty(block.shape, np.float32)
            np.multiply(block, 1 / size, out=scaled)
            product = _Product(scaled, doubled @ scaled.T, norms_sq, error)
            _rank(product.scores, norms_sq * (1 - error), shortlist)
            _confirm(rows[part], centres, product, shortlist, Nearest(*(field[part] for field in found)))
    return found


def to_unit_length(centres: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(centres, axis=1, keepdims=True)
    return centres / np.where((lengths > 0) & (np.abs(lengths - 1) > 1e-15), lengths, 1)


def assign_rows(rows: np.ndarray, centres: np.ndarray) -> Nearest:
    """`nearest`, with ties going by the centres' coordinates, so that renumbering them moves no row."""
    order = np.lexsort(centres.T[::-1])
    found = nearest(rows, centres[order])
    return found._replace(labels=order[found.labels])


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Of all pairs, with shape (len(points), len(others)). A NaN in one of the `points` adds nothing."""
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
            if np.isnan(value):
                continue
            for c in range(len(row)):
                row[c] += (column[c] - value) * (column[c] - value)


@kernel
def _nearest_by_tiles(rows: np.ndarray, columns: np.ndarray, found: Nearest) -> None:
    """The loops run over whole tiles, as a fixed length compiles best. A short tile's spare places are ignored."""
    (width, k), (labels, closest_dist_sq, second_dist_sq) = columns.shape, found
    tile, sums = np.zeros((width, TILE), rows.dtype), np.empty(TILE, rows.dtype)
    label, best, runner_up = np.empty(TILE, np.int64), np.empty(TILE, rows.dtype), np.empty(TILE, rows.dtype)
    near, far, reach = np.zeros(k, rows.dtype), np.empty(k, rows.dtype), np.inf
    for start in range(0, len(rows), TILE):
        source = rows[start : start + TILE]
        for j in range(width):
            for t in range(len(source)):
                tile[j, t] = source[t, j]
        if k >= MIN_TO_SKIP:
            reach = _bound_by_box(tile, len(source), columns, near, far)
        for t in range(TILE):
            label[t], best[t], runner_up[t] = 0, np.inf, np.inf
        for c in range(k):
            if near[c] > reach:
                continue
            _measure_tile(tile, columns, c, sums)
            for t in range(TILE):
                distance, held = sums[t], best[t]
                runner_up[t] = min(runner_up[t], max(distance, held))
                label[t] = c if distance < held else label[t]
                best[t] = min(distance, held)
        for t in range(len(source)):
            i = np.uint64(start + t)  # Spares numba's check for negative indexes.
            labels[i], closest_dist_sq[i], second_dist_sq[i] = label[t], best[t], runner_up[t]


@inlined
def _bound_by_box(tile: np.ndarray, size: int, columns: np.ndarray, near: np.ndarray, far: np.ndarray) -> float:
    """Fill in each centre's least and greatest squared distance to the tile's bounding box.

    Gives the distance within which every row has two centres. In grid order, most centres lie beyond it.
    """
    width, k = columns.shape
    for c in range(k):
        near[c] = far[c] = 0
    for j in range(width):
        low = high = tile[j, 0]
        for t in range(size):
            value = tile[j, t]
            low = value if value < low or np.isnan(low) else low
            high = value if value > high or np.isnan(high) else high
        for c in range(k):
            centre = columns[j, c]
            gap, span = centre - min(max(centre, low), high), max(centre - low, high - centre)
            near[c] += gap * gap
            far[c] += span * span
    closest = reach = np.inf
    for c in range(k):
        closest, reach = min(closest, far[c]), min(reach, max(closest, far[c]))
    return reach


@inlined
def _measure_tile(tile: np.ndarray, columns: np.ndarray, c: int, sums: np.ndarray) -> None:
    """Fill in the squared distances to centre `c`. Four columns at a time, so that the sums stay in registers."""
    width = len(tile)
    for t in range(TILE):
        sums[t] = 0
    for group in range(width // 4):
        j = 4 * group
        first, second, third, fourth = columns[j, c], columns[j + 1, c], columns[j + 2, c], columns[j + 3, c]
        for t in range(TILE):
            total = sums[t] + (tile[j, t] - first) ** 2 + (tile[j + 1, t] - second) ** 2
            sums[t] = total + (tile[j + 2, t] - third) ** 2 + (tile[j + 3, t] - fourth) ** 2
    for j in range(width - width % 4, width):
        value = columns[j, c]
        for t in range(TILE):
            sums[t] += (tile[j, t] - value) ** 2


@kernel
def _rank(scores: np.ndarray, norms_sq: np.ndarray, shortlist: _Shortlist) -> None:
    """Rank the centres by score plus squared norm, which is the squared distance less the row's own squared norm."""
    n = scores.shape[1]
    label, runner_up, best, second, third = shortlist
    for t in range(n):
        best[t] = second[t] = third[t] = np.inf
        label[t] = runner_up[t] = 0
    for c in range(len(scores)):
        line, norm_sq, centre = scores[c], norms_sq[c], np.int32(c)
        for t in range(n):
            score, old_best, old_second, old_label = line[t] + norm_sq, best[t], second[t], label[t]
            next_label = centre if score < old_second else runner_up[t]
            runner_up[t] = old_label if score < old_best else next_label
            label[t] = centre if score < old_best else old_label
            best[t], second[t] = min(score, old_best), min(old_second, max(score, old_best))
            third[t] = min(third[t], max(score, old_second))


@summing_kernel
def _confirm(rows: np.ndarray, centres: np.ndarray, product: _Product, shortlist: _Shortlist, found: Nearest) -> None:
    """Measure directly each centre that the product's rounding error leaves among the nearest two."""
    scaled, scores, norms_sq, error = product
    best_centres, second_centres, _, second_scores, third_scores = shortlist
    labels, closest_dist_sq, second_dist_sq = found
    width = rows.shape[1]
    for i in range(len(rows)):
        row_norm_sq = np.float32(0)
        for j in range(width):
            row_norm_sq += scaled[i, j] * scaled[i, j]
        if np.isnan(row_norm_sq):
            labels[i], closest_dist_sq[i], second_dist_sq[i] = 0, np.inf, np.inf
            continue
        one, other = min(best_centres[i], second_centres[i]), max(best_centres[i], second_centres[i])
        reach = second_scores[i] + 2 * error * (row_norm_sq + max(norms_sq[one], norms_sq[other]))
        is_clear = third_scores[i] > reach
        label, best, runner_up = 0, np.inf, np.inf
        for place in range(2 if is_clear else len(centres)):
            c = (other if place else one) if is_clear else place
            if is_clear or not scores[c, i] + norms_sq[c] * (1 - error) > reach:
                total = rows[i, 0] - rows[i, 0]  # Zero, in the rows' own precision.
                for j in range(width):
                    total += (rows[i, j] - centres[c, j]) * (rows[i, j] - centres[c, j])
                label = c if total < best else label
                best, runner_up = min(best, total), min(runner_up, max(best, total))
        labels[i], closest_dist_sq[i], second_dist_sq[i] = label, best, runner_up
