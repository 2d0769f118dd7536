"""Choosing k, by how well each clustering of the summary describes it as a mixture of latent classes."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from daskclust.engine.blocks import Block
from daskclust.geometry.breathing import SWEEP_BREATH, solve
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.segments import choose_segments
from daskclust.geometry.structure import is_grouped, separation
from daskclust.methods.categorical.centres import CostModel, Totals, means_of
from daskclust.methods.categorical.seeding import SMALLEST_SAMPLE, prepare_search, search_and_refine, summary_cells
from daskclust.model.diagnostics import KChoice

DEFAULT_MAX_K = 32
EM_STEPS = 5  # Before a clustering is scored. This and the next three were set on the benchmark sets.
PATIENCE = 6  # Values of k tried past the best.
MIN_GAIN = 0.05  # Of the best score, for each factor of e in k. That is 3.5% for a doubling.
MIN_VARIANCE = 0.01  # Within classes, as a share of the number's overall variance.
PEAK_RANGE = 10  # Values of k in which a peak is sought. A later one comes of the penalty, not of the rows.
PAST_PEAK = 0.97  # Of the best score, which it must fall below. A search that goes badly costs a little less.
PENALTY = 1.5  # That of AIC3. BIC's finds too few classes when columns have many values.


def choose_k(cost_model: CostModel, summary: Block, low: int, high: int) -> tuple[int, KChoice]:
    """The score is the gain in penalised log-likelihood over a single class, for each row."""
    cost_model, axes = prepare_search(cost_model, summary, high + 2)
    mixture = Mixture(cost_model, summary)
    alone = mixture.score(cost_model.tally(summary, np.zeros(len(axes), int), 1))
    scores: dict[int, float] = {}
    for k in range(low, min(high, len(axes)) + 1):
        totals = search_and_refine(cost_model, summary, axes[:, : k + 2], k, breath=SWEEP_BREATH).assigned
        scores[k] = float((mixture.score(totals) - alone) / mixture.weights.sum())
        if k - max(scores, key=scores.__getitem__) >= PATIENCE:
            break
    structured = max(scores.values(), default=0) > 0
    return _knee(scores) if structured else low, KChoice(scores, low, high, structured)


def choose_mixed_k(cost_model: CostModel, summary: Block, low: int, high: int) -> tuple[int, KChoice]:
    """The latent classes if they stand apart or their likelihood has a peak, and otherwise stable segments.

    Real columns are seldom independent within a class, and then every further class is a little likelier.
    """
    cells = summary_cells(cost_model, summary).as_counts()
    if cells.count <= low:
        return low, KChoice({}, low, high, structured=cells.count > 1)
    segments = choose_segments(cells, low, high)
    k = len(segments.centres)
    top = high if segments.are_groups else min(high, low + PEAK_RANGE)
    n_classes, by_classes = choose_k(cost_model, summary, low, top)
    by_classes = replace(by_classes, high=high)
    if segments.are_groups:  # The classes' prior on sizes can lose a small group, which the segments keep.
        for count, scores in sorted([(n_classes, by_classes.scores), (k, segments.scores)], key=lambda own: -own[0]):
            if separation(cells, solve(cells, count).labels).is_clear:
                return count, KChoice(scores, low, high, structured=True, case="apart")
    structured, scores = segments.are_groups or is_grouped(cells, k), by_classes.scores
    is_peak = by_classes.structured and n_classes == max(scores, key=scores.__getitem__)
    is_peak = is_peak and scores[max(scores)] < PAST_PEAK * scores[n_classes]
    if structured and is_peak and n_classes < min(high, low + PEAK_RANGE):
        return n_classes, replace(by_classes, case="classes")
    return k, KChoice(segments.scores, low, high, structured, case="touching" if segments.are_groups else "overlapping")


def _knee(scores: dict[int, float]) -> int:
    """Real columns are never quite independent within a class, so more classes always gain a little."""
    per_cluster = MIN_GAIN * max(scores.values())
    return max(scores, key=lambda k: scores[k] - per_cluster * np.log(k))


class Mixture:
    """Within a class, columns are independent and numbers are normal."""

    def __init__(self, cost_model: CostModel, summary: Block) -> None:
        n, n_codes, n_values = len(summary.rows), len(cost_model.distances), len(cost_model.counts)
        codes = summary.rows[:, :n_codes].astype(int).ravel()
        self.cost_model = cost_model
        one_hot = sparse.csr_array((np.ones(len(codes)), codes, np.arange(n + 1) * n_codes), (n, n_values + 1))
        self.values = one_hot[:, :-1]  # The last code is for an absent value.
        numbers = summary.rows[:, n_codes:].astype(float)
        present, numbers = ~np.isnan(numbers), np.nan_to_num(numbers)
        self.powers = np.stack([present, numbers, numbers**2], axis=2).reshape(n, -1)
        # A sample holds only as much evidence as it has rows, however many they stand for.
        self.unit = summary.weights.min() if n >= SMALLEST_SAMPLE else min(summary.weights.min(), 1)
        self.weights = summary.weights / self.unit

    def score(self, totals: Totals) -> float:
        """The log-likelihood, less a penalty for each parameter, after a few steps of EM from these clusters."""
        totals = totals.take(totals.sizes > 0).times(1 / self.unit)
        for _ in range(EM_STEPS):
            logs = self._log_densities(totals)
            largest = logs.max(axis=1, keepdims=True)
            memberships = np.exp(logs - largest)
            likelihoods = memberships.sum(axis=1, keepdims=True)
            memberships *= self.weights[:, None] / likelihoods
            moments = (memberships.T @ self.powers).reshape(totals.moments.shape)
            totals = Totals(memberships.sum(axis=0), (self.values.T @ memberships).T, moments)
        n_parameters = self.values.shape[1] - len(self.cost_model.distances) + 2 * self.cost_model.n_numbers + 1
        return float(self.weights @ (np.log(likelihoods) + largest)[:, 0] - len(totals.sizes) * n_parameters * PENALTY)

    def _log_densities(self, totals: Totals) -> np.ndarray:
        shares = self.cost_model.shares(totals.frequencies + self.cost_model.shares(self.cost_model.counts))
        means, (weight, sums, squares) = means_of(totals), totals.moments.sum(axis=0).T
        # One variance for all classes, as in the clustering itself, and never so small that ties earn a class.
        within = divide_or_zero(squares - (totals.moments[..., 1] * means).sum(axis=0), weight)
        overall = divide_or_zero(squares - divide_or_zero(sums**2, weight), weight)
        variance = np.maximum(within, MIN_VARIANCE * overall)
        variance[variance <= 0] = 1  # A constant number favours no class, whatever variance it is given.
        terms = np.stack(np.broadcast_arrays(means**2 + variance * np.log(variance), -2 * means, 1), axis=2)
        numeric = -0.5 * self.powers @ (terms / variance[:, None]).reshape(len(means), -1).T
        with np.errstate(divide="ignore"):  # A class that has lost all its rows has a log-density of minus infinity.
            return self.values @ np.log(shares).T + numeric + np.log(totals.sizes / totals.sizes.sum())
