"""Threshold rules that come close to a model's labels. Every row meets exactly one of them."""

import math
from typing import NamedTuple

Value = str | bool | int | float


class Range(NamedTuple):
    """A number from `low` up to, but not including, `high`, in the column's own units. NaN is a null."""

    name: str
    """That of a column, or of one of its numbers, as in the pipeline's `axes`."""
    unit: str | None
    """That of a time."""
    low: float = -math.inf
    high: float = math.inf
    takes_null: bool = True

    @property
    def is_empty(self) -> bool:
        """If so, only a null meets it."""
        return self.low >= self.high


class Among(NamedTuple):
    """A category that is one of these values or, if `is_negated`, none of them."""

    name: str
    values: list[Value]
    is_negated: bool
    takes_null: bool


Condition = Range | Among


class Rule(NamedTuple):
    conditions: list[Condition]
    """All must hold. No two are of the same feature."""
    label: int
    share: float = math.nan
    """Of all rows: those that meet it."""
    agreement: float = math.nan
    """Of the rows that meet it: those that the model gives this label too. NaN if the sample cannot tell."""

    @property
    def is_measured(self) -> bool:
        return self.share > 0 and not math.isnan(self.agreement)


class Rules(NamedTuple):
    rules: list[Rule]
    agreement: float
    """The share of all rows whose rule gives the model's label."""
    n_measured: int
    """The sampled rows that the shares come from. None of them helped to choose the rules."""
    n_rows: int
    """The rows that those stand for."""
    commonest_share: float = 0
    """That of the commonest label: the agreement that takes no rule at all."""
