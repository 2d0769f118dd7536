"""Conditions on rows, with SQL's three values. Each also says what rows within a range may give."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.errors import InputError
from daskclust.io.arrow_types import is_text, plain_type

Operator = Literal["equal", "less", "greater"]
Values: TypeAlias = pa.Array | pa.ChunkedArray


class Ranges(NamedTuple):
    """A column in several groups of rows. A null end is an unknown one."""

    low: pa.Array
    high: pa.Array
    may_have_value: np.ndarray
    may_have_null: np.ndarray


class Outcomes(NamedTuple):
    """For each group of rows, whether any of them may give that value."""

    true: np.ndarray
    false: np.ndarray
    unknown: np.ndarray

    @property
    def is_all_true(self) -> np.ndarray:
        return ~(self.false | self.unknown)


@dataclass(frozen=True)
class Column:
    name: str
    kind: pa.DataType
    """The type that its values are compared in."""

    def values(self, table: pa.Table) -> Values:
        return self.cast(table[self.name])

    def cast(self, values: Values) -> Values:
        """NaN is missing here as it is everywhere else."""
        values = values.cast(plain_type(values.type))
        try:
            if (zone := getattr(self.kind, "tz", None)) and not getattr(values.type, "tz", None):
                values = in_zone(values.cast(pa.timestamp(self.kind.unit)), zone)
            values = values.cast(self.kind, safe=not pa.types.is_floating(self.kind))
        except pa.ArrowException as error:
            advice = ". To compare it as text, put the value in single quotes" if is_text(values.type) else ""
            raise InputError(
                f"--where cannot compare every value of {self.name!r} in that way ({error}){advice}"
            ) from error
        return pc.if_else(pc.is_nan(values), None, values) if pa.types.is_floating(self.kind) else values


@dataclass(frozen=True)
class Comparison:
    column: Column
    operator: Operator
    other: Column | pa.Scalar

    @property
    def columns(self) -> set[str]:
        return {own.name for own in (self.column, self.other) if isinstance(own, Column)}

    def evaluate(self, table: pa.Table) -> Values:
        other = self.other.values(table) if isinstance(self.other, Column) else self.other
        return pc.call_function(self.operator, [self.column.values(table), other])

    def outcomes(self, ranges: Mapping[str, Ranges]) -> Outcomes:
        low, high, may_have_value, may_have_null = ranges[self.column.name]
        if isinstance(self.other, Column):
            return Outcomes(may_have_value, may_have_value, np.ones_like(may_have_value))
        if not self.other.is_valid:
            return Outcomes(np.zeros_like(may_have_value), np.zeros_like(may_have_value), np.ones_like(may_have_value))
        if is_text(low.type) and not is_text(self.column.kind):  # Text sorts in another order.
            low = high = pc.if_else(pc.equal(low, high), low, None)
        low, high = self.column.cast(low), self.column.cast(high)

        def may(operator: str, ends: Values) -> np.ndarray:
            return pc.call_function(operator, [ends, self.other]).fill_null(True).to_numpy(zero_copy_only=False)

        if self.operator == "equal":
            true, false = may("less_equal", low) & may("greater_equal", high), may("less", low) | may("greater", high)
        elif self.operator == "less":
            true, false = may("less", low), may("greater_equal", high)
        else:
            true, false = may("greater", high), may("less_equal", low)
        return Outcomes(true & may_have_value, false & may_have_value, may_have_null)


@dataclass(frozen=True)
class IsNull:
    name: str

    @property
    def columns(self) -> set[str]:
        return {self.name}

    def evaluate(self, table: pa.Table) -> Values:
        return pc.is_null(table[self.name], nan_is_null=True)

    def outcomes(self, ranges: Mapping[str, Ranges]) -> Outcomes:
        own = ranges[self.name]
        return Outcomes(own.may_have_null, own.may_have_value, np.zeros_like(own.may_have_null))


@dataclass(frozen=True)
class Not:
    condition: "Condition"

    @property
    def columns(self) -> set[str]:
        return self.condition.columns

    def evaluate(self, table: pa.Table) -> Values:
        return pc.invert(self.condition.evaluate(table))

    def outcomes(self, ranges: Mapping[str, Ranges]) -> Outcomes:
        true, false, unknown = self.condition.outcomes(ranges)
        return Outcomes(false, true, unknown)


@dataclass(frozen=True)
class Or:
    conditions: list["Condition"]

    @property
    def columns(self) -> set[str]:
        return set().union(*(own.columns for own in self.conditions))

    def evaluate(self, table: pa.Table) -> Values:
        return reduce(pc.or_kleene, (own.evaluate(table) for own in self.conditions))

    def outcomes(self, ranges: Mapping[str, Ranges]) -> Outcomes:
        true, false, unknown = np.array([own.outcomes(ranges) for own in self.conditions]).swapaxes(0, 1)
        return Outcomes(true.any(axis=0), false.all(axis=0), unknown.any(axis=0) & (false | unknown).all(axis=0))


Condition = Comparison | IsNull | Not | Or


def all_of(conditions: list[Condition]) -> Condition:
    """De Morgan's law holds with three values too."""
    return Not(Or([Not(own) for own in conditions]))


def in_zone(times: Values | pa.Scalar, zone: str) -> Values | pa.Scalar:
    return pc.assume_timezone(times, zone, ambiguous="earliest", nonexistent="latest")
