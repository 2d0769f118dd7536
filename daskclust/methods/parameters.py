"""The parameters that methods share, and their checks. Values are plain Python by now: no arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Literal, get_args, get_origin

from daskclust.errors import InputError, listed
from daskclust.options import Columns

Count = int | Literal["auto"]
KRange = Sequence[int | None] | None

DEFAULT_MAX_K = 64  # More segments than anyone reads, and each k that is tried costs time.


# An estimator inherits these as its own parameters, so scikit-learn keeps its equality and its repr.
@dataclass(eq=False, repr=False)
class Parameters:
    n_clusters: int | Literal["auto"] = "auto"
    _: KW_ONLY
    columns: Columns = None
    exclude: Columns = None
    column_weights: Mapping[str, float] | Sequence[float] | None = None

    def given_k(self) -> int | None:
        """None if it is automatic."""
        return None if self.n_clusters == "auto" else self.n_clusters

    def check(self, max_clusters: float = math.inf) -> None:
        """Raise InputError for a bad value. A parameter that is a Literal or a bool needs no check of its own."""
        for own in fields(self):
            if own.type is bool or get_origin(own.type) is Literal:
                check_choice(own.name, getattr(self, own.name), get_args(own.type) or (True, False))
        if self.n_clusters != "auto":
            check_count("n_clusters, unless 'auto',", self.n_clusters, 1, max_clusters)


@dataclass(eq=False, repr=False, kw_only=True)
class NestingParameters(Parameters):
    """Of a method that can add a coarse and a fine level."""

    coarse: Count | None = None
    fine: Count | None = None

    def check(self, max_clusters: float = math.inf) -> None:
        super().check(max_clusters)
        if self.coarse not in (None, "auto"):
            check_count("coarse, unless 'auto',", self.coarse, 1, self.given_k() or max_clusters)
        if self.fine not in (None, "auto"):
            check_count("fine, unless 'auto',", self.fine, self.given_k() or 2, max_clusters)


@dataclass(eq=False, repr=False, kw_only=True)
class CentreParameters(NestingParameters):
    """Of a method that can choose k from a range, and can be updated."""

    k_range: KRange = None
    min_cluster_size: float | Literal["auto"] | None = None
    forgetting: float = 0.0
    max_iter: int = 300

    def check(self, max_clusters: float = math.inf) -> None:
        super().check(max_clusters)
        check_count("the top of k_range", k_bounds(self.k_range, 0)[1], 2, max_clusters)
        check_number("forgetting", self.forgetting, lambda share: 0 <= share <= 1, "from 0 to 1")
        check_count("max_iter", self.max_iter)
        if self.min_cluster_size not in (None, "auto"):
            check_size("min_cluster_size", self.min_cluster_size)
        if self.given_k() and self.k_range is not None:
            raise InputError("a range of k is for automatic k. Give either k or its range")


def as_rows(size: float, n_rows: float) -> float:
    """A size below 1 is a share of the rows."""
    return size * n_rows if size < 1 else size


def k_bounds(
    k_range: KRange, n_rows: float, default_max: int = DEFAULT_MAX_K, limit: float = math.inf
) -> tuple[int, int]:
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


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {listed(choices)}, not {value!r}")


def check_number(name: str, value: object, accepts: Callable[[float], bool], wanted: str) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not accepts(value):
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def check_size(name: str, value: object) -> None:
    wanted = "a whole number of rows, or a share below 1"
    check_number(name, value, lambda size: 0 < size < 1 or (size >= 1 and size % 1 == 0), wanted)


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    wanted = f"a whole number from {low} to {high:,}" if high < math.inf else f"a whole number, {low} or more"
    check_number(name, value, lambda count: isinstance(count, int) and low <= count <= high, wanted)
