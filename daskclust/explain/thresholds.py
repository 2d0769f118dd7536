"""Round numbers and dates at which a rule may cut a column."""

import numpy as np

from daskclust.explain.distributions import LARGEST
from daskclust.features.numeric import microseconds_in

N_QUANTILES = 100  # So that a cut is within 1% of the rows of wherever it would best be.
YEAR, MONTH = 365.2425 * 86_400, 30.436875 * 86_400  # Their mean lengths, in seconds.
CLOCK_STEPS = [86_400, 6 * 3600, 3600, 900, 60, 10, 1]  # In seconds.
SPELLED_SECONDS = -5e10, 2e11  # From about the year 400 to 8300, which a calendar can spell.
MAX_DIGITS = 15  # That a float holds for certain.


def round_thresholds(values: np.ndarray, labels: np.ndarray, unit: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The roundest threshold between each two quantiles, rising; and each one's rank, which is lower if rounder."""
    is_known = np.abs(values, dtype=float) <= LARGEST
    values, labels = values[is_known], labels[is_known]
    if not len(values):
        return np.empty(0), np.empty(0, int)
    # With each cluster's ends among them, a gap between clusters has a threshold of its own.
    ends = [end(values[labels == label]) for label in np.unique(labels) for end in (np.min, np.max)]
    knots = np.unique([*np.sort(values)[np.arange(N_QUANTILES) * len(values) // N_QUANTILES], *ends])
    if len(knots) < 2:
        return np.empty(0), np.empty(0, int)
    lows, highs = knots[:-1], knots[1:]
    middles = lows.astype(float) / 2 + highs.astype(float) / 2
    thresholds, ranks = np.full(len(lows), np.nan), np.zeros(len(lows), int)
    with np.errstate(over="ignore", invalid="ignore"):
        candidates = _round_times(middles, unit) if unit else _round_numbers(middles, highs - lows.astype(float))
        for rank, rounded in reversed(list(enumerate(candidates))):
            as_held = rounded.astype(values.dtype)
            fits = (lows < as_held) & (as_held <= highs)
            thresholds[fits], ranks[fits] = rounded[fits], rank
    is_found = ~np.isnan(thresholds)
    return thresholds[is_found], ranks[is_found]


def _round_numbers(middles: np.ndarray, gaps: np.ndarray) -> list[np.ndarray]:
    """To ever finer steps: 100, 50, 10, 5 and so on."""
    largest = int(np.log10(np.abs(middles).max() + gaps.max())) + 1
    finest = max(int(np.floor(np.log10(gaps.min()))) - 1, int(np.log10(np.median(gaps))) - MAX_DIGITS)
    rounded = []
    for exponent in range(largest, finest - 1, -1):
        # Dividing by a power of ten gives the float that a decimal is read as. Multiplying by 0.1 does not.
        up, down = np.power(10.0, [max(exponent, 0), max(-exponent, 0)])
        rounded += [_nearest(middles * down / up, step) * up / down for step in (5, 1)]
    return rounded


def _round_times(middles: np.ndarray, unit: str) -> list[np.ndarray]:
    """To years and months if they are moments, and then to days and the steps of a clock."""
    ticks = 1e6 / microseconds_in(unit)  # In a second.
    seconds = (middles / ticks).clip(*SPELLED_SECONDS)
    rounded = [_nearest(seconds, step) for step in CLOCK_STEPS if step * 1e6 >= microseconds_in(unit)]
    if unit.startswith(("date", "timestamp")):
        starts = [
            np.round(seconds / length).astype(f"datetime64[{own}]") for own, length in (("Y", YEAR), ("M", MONTH))
        ]
        rounded = [own.astype("datetime64[s]").astype(float) for own in starts] + rounded
    return [np.round(own * ticks) for own in rounded]


def _nearest(values: np.ndarray, step: float) -> np.ndarray:
    """Halves go up, since a threshold may equal the value above it but not the one below."""
    return np.floor(values / step + 0.5) * step
