"""The record of how a number of clusters was chosen."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

from daskclust.errors import InputError

DEFAULT_MAX_K = 64


@dataclass(frozen=True)
class KChoice:
    scores: dict[int, float]
    low: int
    high: int
    structured: bool
    n_small: int = 0
    """Small, separate groups that were added to the best-scoring clusters."""

    def notes(self, k: int) -> list[str]:
        if not self.structured:
            result = "all rows are in one cluster" if k == 1 else f"these {k} clusters only divide it up"
            return [f"The data shows no cluster structure: {result}."]
        if k >= self.high > self.low:
            return [f"k = {k} is at the upper end of the range tried, {self.low} to {self.high}. Try a wider range."]
        if k <= self.low < self.high:
            return [f"k = {k} is at the lower end of the range tried, {self.low} to {self.high}."]
        return []

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**{**state, "scores": {int(k): score for k, score in state["scores"].items()}})


def k_bounds(k_range: Any, n_rows: float, default_max: int = DEFAULT_MAX_K, limit: float = math.inf) -> tuple[int, int]:
    """The smallest and largest k to try. By default, 2 to the square root of the number of rows.

    `limit` is the most clusters that the method allows, which a default top never passes.
    """
    try:
        low, high = (None if end is None else end.__index__() for end in k_range or (None, None))
    except (AttributeError, TypeError, ValueError):
        low, high = 0, 0
    low = 2 if low is None else low
    if high is None:
        high = max(low, int(min(n_rows**0.5, default_max)))
        if low > 2:
            # A raised low end gets room to double, in a sweep no longer than the default one, at two rows a cluster.
            high = max(high, int(min(2 * low, low + default_max, n_rows / 2, limit)))
    if not 2 <= low <= high:
        raise InputError(f"the range of k must be two whole numbers with 2 <= low <= high, not {k_range!r}")
    return low, high
