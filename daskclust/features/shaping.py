"""What `scale="auto"` makes of one column, from a weighted sample of its values."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from daskclust.features.steps import LimitTails, Log

# The bulk of a column is its middle 95%, and all that lies within two such widths of that.
TAIL_SHARE, FENCE = 0.025, 2
NORMAL_WIDTH = 3.92  # Of a normal column's middle 95%, in deviations.
MAX_SKEW = 2  # That of an exponential tail. On public tables, a log of columns that are less skewed gains nothing.
MIN_RATIO = 10  # A positive column that spans less than an order of magnitude has no long tail, whatever its skew.
LOG_UNITS = (4, 2, 1, 0.5, 0.25)  # Tried, in medians. A smaller one would open a gap between zero and the rest.
TAIL_DEVIATIONS = 3  # Within these, a normal column is left as it is.
N_QUANTILES, MAX_MODES = 128, 8  # On which modes are sought.
MIN_MODE = 3  # Quantiles: about 2% of the rows.
MODE_GAP = 2.5  # Times two modes' deviations together. Slices of an even column are 1.7 apart, and of a normal one 1.3.
MIN_VOID = 0.75  # Of the smaller deviation. Two humps with rows all the way between them have no such stretch.
NINES = [sign * (10**digits - last) for sign in (-1, 1) for digits in range(2, 16) for last in (1, 0.1)]


class Values(NamedTuple):
    """Distinct, finite and sorted."""

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Values":
        is_finite = np.isfinite(values)
        distinct, places = np.unique(values[is_finite], return_inverse=True)
        return cls(distinct, np.bincount(places, weights[is_finite]))

    def take(self, mask: np.ndarray) -> "Values":
        return Values(self.values[mask], self.weights[mask])

    def quantiles(self, shares: np.ndarray | list[float]) -> np.ndarray:
        places = np.searchsorted(self.weights.cumsum(), np.multiply(shares, self.weights.sum()))
        return self.values[places.clip(max=len(self.values) - 1)]

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    def moment(self, order: int, unit: float) -> float:
        return float(np.average(((self.values - self.mean) / unit) ** order, weights=self.weights))

    @property
    def deviation(self) -> float:
        size = float(np.ptp(self.values))  # Squares of the values themselves may overflow or vanish.
        return size * self.moment(2, size) ** 0.5 if size else 0.0

    @property
    def skew(self) -> float:
        return self.moment(3, self.deviation) if len(self.values) > 2 else 0.0

    def middle(self) -> tuple[float, float]:
        """The ends of the middle 95%. If that is all one value, they are those of the other values, and it."""
        low, high = self.quantiles([TAIL_SHARE, 1 - TAIL_SHARE]).tolist()
        if low == high and len(self.values) > 1:
            lower, higher = self.take(self.values != low).quantiles([TAIL_SHARE, 1 - TAIL_SHARE]).tolist()
            return min(low, lower), max(high, higher)
        return low, high

    def bulk(self) -> "Values":
        low, high = self.middle()
        return self.take((self.values >= low - FENCE * (high - low)) & (self.values <= high + FENCE * (high - low)))


class Shape(NamedTuple):
    log: Log | None
    tails: LimitTails
    gap_factor: float
    """By how much the column counts more for its gaps. The unit of `tails` is its spread without that."""

    def apply(self, values: np.ndarray) -> np.ndarray:
        return self.tails.apply(self.log.apply(values) if self.log else values)


def find_shape(column: Values, origin: float) -> Shape:
    """The column must hold two values or more, measured from `origin`."""
    if log := _least_skewed_log(column.bulk(), origin):
        column = Values(log.apply(column.values), column.weights)
    bulk, (low, high) = column.bulk(), column.middle()
    # A rare value lies many deviations out, and would get a cluster for its rarity alone.
    spread = max(bulk.deviation, (high - low) / NORMAL_WIDTH)
    reach = TAIL_DEVIATIONS * spread
    tails = LimitTails(min(bulk.mean - reach, low), max(bulk.mean + reach, high), spread)
    return Shape(log, tails, _gap_factor(bulk, spread))


def find_placeholders(column: Values, low: float, high: float) -> list[float]:
    """Which of a column's exact extremes are all nines, and no value that the others could lead up to."""
    found = []
    for extreme in (low, high):
        nines = next((value for value in NINES if np.isclose(value, extreme, rtol=1e-7, atol=0)), None)
        others = column.values[~np.isclose(column.values, extreme, rtol=1e-7, atol=0)]
        if nines is None or len(others) < 2:
            continue
        is_far = max(others[0] - extreme, extreme - others[-1]) > FENCE * (others[-1] - others[0])
        if is_far or extreme < -1 <= others[0]:
            found.append(nines)
    return found


def _least_skewed_log(bulk: Values, origin: float) -> Log | None:
    if abs(bulk.skew) <= MAX_SKEW:
        return None
    start = float(bulk.values[0 if bulk.skew > 0 else -1])
    median = float(bulk.take(bulk.values != start).quantiles([0.5])[0]) - start
    # A plain log is the strongest that is tried.
    plain = start + origin if bulk.skew > 0 and start + origin > 0 else 0
    if plain * MIN_RATIO > bulk.values[-1] + origin > 0:
        return None
    logs = [Log(start, max(median * unit, plain, key=abs)) for unit in LOG_UNITS]
    return min(logs, key=lambda log: abs(Values(log.apply(bulk.values), bulk.weights).skew))


def _gap_factor(bulk: Values, spread: float) -> float:
    """A column with real gaps is measured by the usual spread inside its modes, not across them."""
    points = (bulk.quantiles((np.arange(N_QUANTILES) + 0.5) / N_QUANTILES) - bulk.mean) / spread
    for modes in reversed(best_slices(points, MAX_MODES)):
        # The gaps between a few whole numbers, or beside a pile of zeros, come of counting and not of groups.
        if any(len(mode) < MIN_MODE or 2 * np.unique_counts(mode).counts.max() > len(mode) for mode in modes):
            continue
        means, deviations = np.array([(mode.mean(), mode.std()) for mode in modes]).T
        is_far = np.diff(means) >= MODE_GAP * (deviations[1:] + deviations[:-1])
        voids = np.array([after[0] - before[-1] for before, after in pairwise(modes)])
        if (is_far & (voids >= MIN_VOID * np.minimum(deviations[1:], deviations[:-1]))).all():
            return 1 / float(np.median(np.repeat(deviations, list(map(len, modes)))))
    return 1.0


def best_slices(points: np.ndarray, most: int) -> list[list[np.ndarray]]:
    """The exact k-means of sorted numbers, for each k from 2 to `most`, by Fisher's dynamic programme."""
    sums, squares = (np.concatenate([[0], np.cumsum(points**power)]) for power in (1, 2))
    sizes = np.arange(len(sums)) - np.arange(len(sums))[:, None]
    slice_costs = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / np.maximum(sizes, 1)
    slice_costs[sizes < 1] = np.inf  # By the slice's start and its end.
    costs, cuts, found = slice_costs[0], np.empty((len(sums), 0), int), []
    for _ in range(2, most + 1):
        totals = costs[:, None] + slice_costs
        last_cuts = totals.argmin(axis=0)
        costs, cuts = totals.min(axis=0), np.column_stack([cuts[last_cuts], last_cuts])
        found.append(np.split(points, cuts[-1]))
    return found
