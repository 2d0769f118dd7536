"""Points on their leading principal axes."""

import numpy as np

from daskclust.geometry.cells import Cells

MAX_AXES = 64  # That a search works on. Clusters that need more are too many to read.
OVERSAMPLES, POWER_ITERATIONS = 10, 4  # Of the randomized SVD, as in scikit-learn's.
MAX_EXACT_WIDTH = 1024  # Up to here, decomposing the whole covariance matrix is the faster way.


def principal_axes(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Centred points on their leading axes. K clusters' means span only k - 1, so the rest is mostly noise."""
    weighted = points * np.sqrt(weights / weights.max(), dtype=np.float32)[:, None]
    basis = leading_basis(weighted, count + OVERSAMPLES, POWER_ITERATIONS)
    projected = (weighted @ basis).astype(float)
    return points @ (basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :count])


def leading_basis(points: np.ndarray, count: int, n_iterations: int) -> np.ndarray:
    """Orthonormal columns that about span the leading axes.

    This is Halko, Martinsson and Tropp's range finder, written out since the command must not import scikit-learn.
    """
    basis = points.T @ np.random.default_rng(0).standard_normal((len(points), count), np.float32)
    for _ in range(n_iterations):
        basis = points.T @ (points @ np.linalg.qr(basis)[0])
    return np.linalg.qr(basis)[0]


def leading_components(rows: np.ndarray, count: int) -> np.ndarray:
    """Rows on at most that many principal axes, centred and in units of their own."""
    centred = rows - rows.mean(axis=0)
    centred /= max(centred.max(), -centred.min()) or 1
    if centred.shape[1] > MAX_EXACT_WIDTH:
        return principal_axes(centred, np.ones(len(rows)), count)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count]


def narrowed(cells: Cells, n_axes: int) -> Cells:
    """The cells on at most that many axes. Each keeps the share of its scatter that so many columns would hold."""
    if (width := cells.means.shape[1]) <= n_axes:
        return cells
    centred = cells.means - cells.whole().means
    size = np.abs(centred).max() or 1
    means = principal_axes(centred / size, cells.weights, n_axes) * size
    scatter = np.repeat(cells.scatter.sum(axis=1, keepdims=True) / width, means.shape[1], axis=1)
    return cells._replace(means=np.ascontiguousarray(means), scatter=scatter)
