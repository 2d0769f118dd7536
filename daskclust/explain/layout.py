"""A map of many clusters, which no plane can part: each has a cell of a honeycomb, beside those most like it."""

from typing import NamedTuple

import numpy as np
import scipy

from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.nearest import nearest, rough_squared_distances

PERPLEXITY = 6  # About how many neighbours count. A cell has six.
BISECTIONS = 30  # For each cluster's bandwidth.
EARLY_STEPS, STEPS, EXAGGERATION, MOMENTUM = 60, 240, 4, 0.8  # Of t-SNE. A few hundred points settle in so many.
# The rest are choices of looks. Lengths are in cell widths.
CELLS_PER_CLUSTER = 1.4  # The empty ones show where families of clusters end.
MIN_COLUMNS, ROW_HEIGHT = 8, 0.87
MIN_RADIUS, MAX_RADIUS, NOISE_RADIUS = 0.17, 0.32, 0.42  # These leave room for words below.
LINKS, MAX_LINK = 2, 1.9  # Lines from a cluster to those most like it. A longer one would run through a third.


class Layout(NamedTuple):
    points: np.ndarray
    cells: np.ndarray
    """The middle of each cluster's."""
    links: np.ndarray
    """Shape (n_links, 2, 2): the two ends of each."""


def lay_out(points: np.ndarray, clusters: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> Layout:
    """`clusters` holds each row's position among the `centres`, or -1 for noise, which goes round the nearest."""
    distances = rough_squared_distances(centres, centres)
    cells = _snapped(_tsne(distances, leading_plane(centres)[0]))
    is_noise = clusters < 0
    homes = np.where(is_noise, nearest(points, centres).labels, clusters) if is_noise.any() else clusters
    radii = np.maximum(MAX_RADIUS * np.sqrt(sizes / sizes.max()), MIN_RADIUS)
    alike = np.argsort(distances + np.diag(np.full(len(cells), np.inf)), kind="stable")[:, :PERPLEXITY]
    placed = cells[homes]
    for cluster, (radius, others) in enumerate(zip(radii, alike, strict=True)):
        own = np.flatnonzero(homes == cluster)
        leanings = (points[own] - centres[cluster]) @ _directions(centres[others] - centres[cluster]).T
        offsets = leanings @ _directions(cells[others] - cells[cluster])
        placed[own] += _as_disc(offsets) * np.where(is_noise[own], NOISE_RADIUS, radius)[:, None]
    pairs = np.column_stack([np.arange(len(cells)).repeat(LINKS), alike[:, :LINKS].ravel()])
    links = cells[np.unique(np.sort(pairs), axis=0)]
    return Layout(placed, cells, links[np.linalg.norm(links[:, 0] - links[:, 1], axis=1) <= MAX_LINK])


def leading_plane(centres: np.ndarray) -> tuple[np.ndarray, float]:
    """The centres on their first two principal axes, and the share of their variance that those hold."""
    centred = centres - centres.mean(axis=0)
    variances, vectors = np.linalg.eigh(centred @ centred.T)
    plane = vectors[:, :-3:-1] * np.sqrt(np.maximum(variances[:-3:-1], 0))
    plane *= np.sign(plane[np.abs(plane).argmax(axis=0), [0, 1]])
    return plane, float(variances[-2:].sum() / variances.sum()) if variances.sum() > 0 else 1.0


def _tsne(distances: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Van der Maaten and Hinton's exact method, from squared distances."""
    affinities = _affinities(distances).astype(np.float32)
    points = (start / (100 * start.std())).astype(np.float32)
    velocity, rate = np.zeros_like(points), len(points) / EXAGGERATION  # Belkina's rate.
    for step in range(STEPS):
        across, up = (np.subtract.outer(own, own) for own in points.T)
        closeness = 1 / (1 + across * across + up * up)
        expected = closeness / (closeness.sum() - len(points))
        forces = ((EXAGGERATION if step < EARLY_STEPS else 1) * affinities - expected) * closeness
        velocity = MOMENTUM * velocity + rate * (forces @ points - forces.sum(axis=1)[:, None] * points)
        points += velocity
    return points.astype(float)


def _affinities(distances: np.ndarray) -> np.ndarray:
    """Symmetric, with a sum of one. Each point's bandwidth gives it the same perplexity."""
    n = len(distances)
    others = distances[~np.eye(n, dtype=bool)].reshape(n, n - 1)
    others = others - others.min(axis=1, keepdims=True)
    others = divide_or_zero(others, others.mean(axis=1, keepdims=True))
    log_precisions = np.zeros((n, 1))
    for step in 16 / 2.0 ** np.arange(BISECTIONS):
        scaled = others * np.exp(log_precisions)
        weights = np.exp(-scaled)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * scaled).sum(axis=1, keepdims=True) / totals
        log_precisions += np.where(entropies > np.log(PERPLEXITY), step, -step)
    conditional = np.zeros((n, n))
    conditional[~np.eye(n, dtype=bool)] = (weights / totals).ravel()
    return (conditional + conditional.T) / (2 * n)


def _snapped(points: np.ndarray) -> np.ndarray:
    """Each point moves to a cell of its own, by the least squared distance in all."""
    n_cells = CELLS_PER_CLUSTER * len(points)
    n_columns = max(round((n_cells * ROW_HEIGHT) ** 0.5), MIN_COLUMNS)
    rows, columns = np.divmod(np.arange(n_columns * int(np.ceil(n_cells / n_columns))), n_columns)
    cells = np.column_stack([columns + rows % 2 / 2, rows * ROW_HEIGHT])
    # Halfway to ranks, or one far family would squeeze the rest together.
    spread = divide_or_zero(points - points.min(axis=0), np.ptp(points, axis=0))
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0) / (len(points) - 1)
    costs = rough_squared_distances((spread + ranks) / 2 * cells.max(axis=0), cells)
    return cells[scipy.optimize.linear_sum_assignment(costs)[1]]


def _directions(vectors: np.ndarray) -> np.ndarray:
    return divide_or_zero(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))


def _as_disc(offsets: np.ndarray) -> np.ndarray:
    """Within the unit circle, thinning outwards. Rows keep their order from the middle."""
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    offsets = divide_or_zero(offsets @ axes, np.sqrt(np.maximum(variances, 0))) @ axes.T
    lengths = np.linalg.norm(offsets, axis=1)
    shares = (np.searchsorted(np.sort(lengths), lengths) + 0.5) / max(len(lengths), 1)
    return _directions(offsets) * np.sqrt(1 - np.sqrt(1 - shares))[:, None]
