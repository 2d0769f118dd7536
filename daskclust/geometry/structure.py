"""Whether clusters stand apart, and failing that, whether the rows are grouped at all."""

from typing import NamedTuple

import numpy as np

from daskclust.geometry.breathing import lloyd, solve
from daskclust.geometry.cells import Cells, as_cells
from daskclust.geometry.nearest import squared_distances
from daskclust.geometry.projection import MAX_AXES, narrowed
from daskclust.geometry.seeding import select
from daskclust.geometry.validity import cluster_bwp

# These were set on the benchmark sets, and have no derivation.
NOISE_ROWS, NOISE_ROWS_PER_CLUSTER = 2048, 64  # The noise has the larger count of rows, or the data's if that is less.
MARGIN, SAMPLING_MARGIN = 0.1, 1.5  # Of the room above the noise's BWP. The second shrinks like a standard error.
CLEAR_MARGIN = 0.3  # Normal clusters five deviations apart have about this much.
BANDWIDTH, VALLEY = 0.12, 0.75  # Of the way between two clusters; and of the density at the sparser one.
GROUPED, SAMPLING_GROUPED = 0.05, 1  # The log of how many times the variance ratio must beat one population's.
BIN_ROWS, DIP = 64, 3  # Chance makes a bin of so many rows a third wider or narrower, never three times.
MIN_LATTICE, MAX_LATTICE = 5, 256  # Values. Fewer are kinds of row, and between more the steps are too fine to matter.
STEP_RATIO = 1.6  # From one step to the next, even after a log. Between values that fall at random it is about 3.
MATCHING_ROUNDS = 4  # Of margins and correlations in turn, which settles both.


class Separation(NamedTuple):
    is_real: bool
    """The average cluster is better separated than those of even noise, and thinner ground lies between them."""
    is_clear: bool
    """Every cluster is, by far."""


def separation(cells: Cells, labels: np.ndarray) -> Separation:
    """Beside even noise of the same covariance, on the few axes that the clusters can differ along."""
    k = len(np.unique(labels))
    cells = narrowed(_unrounded(cells), min(k + 1, MAX_AXES))
    whole = cells.whole()
    spread = (cells.means - whole.means) * np.sqrt(cells.weights)[:, None]
    variances = np.linalg.eigvalsh(spread.T @ spread + np.diag(cells.scatter.sum(axis=0))) / whole.weights
    n = int(min(whole.weights[0], max(NOISE_ROWS, NOISE_ROWS_PER_CLUSTER * k)))
    if not 1 < k < n or not variances.any():
        return Separation(False, False)
    clusters, values = cluster_bwp(cells, labels)
    if clusters.scatter.sum() <= 1e-20 * whole.scatter.sum():
        return Separation(*[bool(whole.weights[0] >= 2 * k)] * 2)
    widths = np.sqrt(12 * np.maximum(variances, 0))  # A uniform variable's variance is its width squared over 12.
    noise = as_cells(np.random.default_rng(0).random((n, len(widths))) * widths)
    reference = cluster_bwp(noise, lloyd(noise, select(noise, noise.weights, 0, k)).labels)[1].mean()
    margins = (values - reference) / (1 - reference)
    is_real = bool(margins.mean() > MARGIN + SAMPLING_MARGIN / np.sqrt(n)) and _has_valleys(cells, labels, clusters)
    return Separation(is_real, is_real and bool(margins.min() > CLEAR_MARGIN))


def _unrounded(cells: Cells) -> Cells:
    """With each value of a count spread over its step, since the space between whole numbers parts no groups."""
    scatter = cells.scatter.copy()
    for column, values in enumerate(cells.means.T):
        is_exact = cells.scatter[:, column] == 0
        distinct, places = np.unique_inverse(values[is_exact])
        if not MIN_LATTICE <= len(distinct) <= MAX_LATTICE:
            continue
        steps = np.diff(distinct)
        if np.median(np.abs(np.diff(np.log(steps)))) < np.log(STEP_RATIO):
            own_steps = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
            scatter[is_exact, column] = cells.weights[is_exact] * (own_steps[places] / 2) ** 2
    return cells._replace(scatter=scatter)


def _has_valleys(cells: Cells, labels: np.ndarray, clusters: Cells) -> bool:
    """Whether most clusters have a dip in density on the way to their nearest. A long tail only ever falls."""
    distances = squared_distances(clusters.means, clusters.means) + np.diag(np.full(clusters.count, np.inf))
    n_valleys = 0
    for own, other in enumerate(distances.argmin(axis=1)):
        pair = cells.take(np.isin(labels, clusters.keys[[own, other]]))
        way = (clusters.means[other] - clusters.means[own]) / (distances[own, other] or 1)
        places = (pair.means - clusters.means[own]) @ way
        widths = np.sqrt(BANDWIDTH**2 + pair.scatter @ way**2 / pair.weights)
        start, halfway, end = np.exp(-(((places - [[0], [0.5], [1]]) / widths) ** 2) / 2) @ (pair.weights / widths)
        n_valleys += int(halfway < VALLEY * min(start, end))
    return 2 * n_valleys > clusters.count


def is_grouped(cells: Cells, k: int) -> bool:
    """Whether a column has two modes; or 2 or k clusters are tighter than if only margins and correlations held."""
    cells, rng = narrowed(cells, MAX_AXES), np.random.default_rng(0)
    drawn = cells.take(cells.draw(NOISE_ROWS, rng))
    rows = drawn.means + rng.normal(size=drawn.means.shape) * np.sqrt(drawn.scatter / drawn.weights[:, None])
    rows = rows[:, np.ptp(rows, axis=0) > 0]
    if any(map(_has_two_modes, rows.T)):
        return True
    if len(rows) <= max(k, 2) or rows.shape[1] < 2:
        return False
    rows = (rows - rows.mean(axis=0)) / np.ptp(rows)
    chance = _one_population(rows, rng)
    ratio = max(_variance_ratio(rows, own) / _variance_ratio(chance, own) for own in {2, max(k, 2)})

    return bool(np.log(ratio) > GROUPED + SAMPLING_GROUPED / np.sqrt(len(rows)))


def _has_two_modes(values: np.ndarray) -> bool:
    """Whether some stretch is far sparser than one on each side of it. Steps of a count are not stretches."""
    if len(np.unique(values)) < BIN_ROWS:
        return False
    widths = np.diff(np.quantile(values, np.linspace(0, 1, len(values) // BIN_ROWS + 1)))
    widths = widths[widths > 0]
    left, right = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    return bool((widths > DIP * np.maximum(left, right)).any())


def _variance_ratio(rows: np.ndarray, k: int) -> float:
    total = float((rows**2).sum())
    within = solve(as_cells(rows), k).cost / total
    return max(1 - within, 1e-12) / max(within, 1e-12)


def _one_population(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column's own values, in an order that keeps the covariance and nothing else (Iman and Conover)."""
    margins, colouring, chance = np.sort(rows, axis=0), _covariance_power(rows, 0.5), rng.normal(size=rows.shape)
    for _ in range(MATCHING_ROUNDS):
        chance = chance @ _covariance_power(chance, -0.5) @ colouring
        chance = np.take_along_axis(margins, chance.argsort(axis=0).argsort(axis=0), axis=0)
    return chance


def _covariance_power(rows: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(np.cov(rows.T))
    return vectors * np.maximum(values, values.max() * 1e-9) ** power @ vectors.T
