"""Whether clusters are better separated than those of noise."""

import numpy as np

from daskclust.geometry.breathing import Solution, lloyd
from daskclust.geometry.cells import Cells, pool
from daskclust.geometry.seeding import select
from daskclust.geometry.validity import cluster_bwp

# Both lines were set on the benchmark sets, and have no derivation.
NOISE_ROWS, NOISE_ROWS_PER_CLUSTER = 2048, 64  # The noise has the larger count of rows, or the data's if that is less.
MARGIN, SAMPLING_MARGIN = 0.08, 1.5  # Of the room above the noise's BWP. The second shrinks like a standard error.


def has_structure(cells: Cells, solution: Solution) -> bool:
    """Whether the clusters are better separated than those of even noise with the same covariance."""
    whole, k = cells.whole(), len(solution.centres)
    spread = (cells.means - whole.means) * np.sqrt(cells.weights)[:, None]
    variances = np.linalg.eigvalsh(spread.T @ spread + np.diag(cells.scatter.sum(axis=0))) / whole.weights
    n = int(min(whole.weights[0], max(NOISE_ROWS, NOISE_ROWS_PER_CLUSTER * k)))
    if n <= k or not variances.any():
        return False
    if solution.cost + cells.scatter.sum() == 0:
        return bool(cells.weights.sum() >= 2 * k)
    widths = np.sqrt(12 * np.maximum(variances, 0))  # A uniform variable's variance is its width squared over 12.
    noise = pool(np.arange(n), np.random.default_rng(0).random((n, len(widths))) * widths, np.ones(n))
    reference = mean_bwp(noise, lloyd(noise, select(noise, noise.weights, 0, k)))
    return bool(mean_bwp(cells, solution) > reference + (1 - reference) * (MARGIN + SAMPLING_MARGIN / np.sqrt(n)))


def mean_bwp(cells: Cells, solution: Solution) -> float:
    clusters, values = cluster_bwp(cells, solution.labels)
    return float(np.average(values, weights=clusters.weights))
