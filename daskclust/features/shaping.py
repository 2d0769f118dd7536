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
LIKE_SPREAD = 3  # Modes whose deviations differ by less were not made by multiplying.
LOG_UNITS = (4, 2, 1, 0.5, 0.25)  # Tried, in medians. A smaller one would open a gap between zero and the rest.
TAIL_DEVIATIONS = 3  # Within these, a normal column is left as it is.
N_QUANTILES, MAX_MODES = 128, 8  # On which modes are sought.
MIN_MODE = 3  # Quantiles: about 2% of the rows.
MODE_GAP = 2.5  # Times two modes' deviations together. Slices of an even column are 1.7 apart, and of a normal one 1.3.
MIN_VOID = 0.75  # Of the smaller deviation. Two humps with rows all the way between them have no such stretch.
FEW_PRICES, PRICE_SHARE = 10, 0.05  # A 99 or 999 that is common beside so few other values is a price like them.
NINES = [sign * (10**digits - last) for sign in (-1, 1) for digits in range(2, 12) for last in (1, 0.1)]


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


def find_placeholders(column: Values, is_single: bool) -> dict[float, float]:
    """Values at a column's ends that are all nines, with no others leading up to them. As written, and as held."""
    held = np.array(NINES, np.float32 if is_single else float).astype(float)
    is_nines = np.isclose(column.values[:, None], held, rtol=1e-13, atol=0)
    ordinary = np.flatnonzero(~is_nines.any(axis=1))
    if len(ordinary) < 2:
        return {}
    low, high = column.values[ordinary[[0, -1]]]
    found = {}
    for place in [*range(ordinary[0]), *range(ordinary[-1] + 1, len(column.values))]:
        value, which = column.values[place], is_nines[place].argmax()
        is_far = max(low - value, value - high) > FENCE * (high - low) or value < -1 <= low
        is_price = (
            0 < value < 1000
            and len(ordinary) < FEW_PRICES
            and column.weights[place] > PRICE_SHARE * column.weights.sum()
        )
        if is_far and not is_price:
            found[NINES[which]] = float(held[which])
    return found


def _least_skewed_log(bulk: Values, origin: float) -> Log | None:
    if abs(bulk.skew) <= MAX_SKEW:
        return None
    spreads = [mode.std() for mode in _modes(bulk)]
    if spreads and max(spreads) < LIKE_SPREAD * min(spreads):  # The skew comes of a smaller group, not of a tail.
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
    if not (modes := _modes(bulk)):
        return 1.0
    within = np.median(np.repeat([mode.std() for mode in modes], list(map(len, modes))))
    return max(spread / bulk.deviation / float(within), 1.0)


def _modes(bulk: Values) -> list[np.ndarray]:
    """The most that have empty ground between them, or none. Each is its quantiles, in the bulk's deviations."""
    points = (bulk.quantiles((np.arange(N_QUANTILES) + 0.5) / N_QUANTILES) - bulk.mean) / (bulk.deviation or 1)
    for slices in reversed(best_slices(points, MAX_MODES)):
        modes = [own for own in slices if len(own) >= MIN_MODE]
        # The gaps between a few whole numbers, or beside a pile of zeros, come of counting and not of groups.
        if len(modes) < 2 or any(2 * np.unique_counts(mode).counts.max() > len(mode) for mode in modes):
            continue
        means, deviations = np.array([(mode.mean(), mode.std()) for mode in modes]).T
        is_far = np.diff(means) >= MODE_GAP * (deviations[1:] + deviations[:-1])
        voids = np.array([after[0] - before[-1] for before, after in pairwise(modes)])
        if (is_far & (voids >= MIN_VOID * np.minimum(deviations[1:], deviations[:-1]))).all():
            return modes
    return []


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
