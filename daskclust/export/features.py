"""A feature pipeline in SQL. Null stands for each value that the pipeline would hold as NaN."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError
from daskclust.export.dialects import Dialect, TimeKind, double
from daskclust.export.query import Query, case, count, total
from daskclust.features.numeric import EXACT_INTEGERS, microseconds_in
from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.features.steps import Impute, LimitTails, Log, Placeholders, RequirePresent, Scale, Step, UnitLength
from daskclust.features.vocabulary import Category

UNKNOWN = -1  # The code of a value that is not in the vocabulary.
LARGEST = 1e290  # A larger number counts as infinite. Some engines fail on an overflow, so the steps need room.


class Features(NamedTuple):
    codes: list[str]
    """For each category, the position of the row's value among that category's own."""
    numbers: list[str]
    is_placed: str


def encode(query: Query, pipeline: FeaturePipeline) -> Features:
    """Add the stages that encode a row."""
    codes = [
        query.name(f"code{i}", _code(query.dialect, category, pipeline.missing == "impute"), 0)
        for i, category in enumerate(pipeline.vocabulary.categories)
    ]
    slots = pipeline.slots
    largest = float(np.sqrt(np.finfo(pipeline.dtype).max / max(len(slots), 1)))
    numbers = [_number(query, f"x{i}", column, slot, largest) for i, (column, slot) in enumerate(slots)]
    for step in pipeline.row_steps:
        if not isinstance(step, UnitLength):
            raise _no_sql_for(step)
        (length,) = query.name_all("length", [f"SQRT({total([squared(x) for x in numbers])})"])
        numbers = query.name_all("unit", [f"{x} / NULLIF({length}, 0)" for x in numbers])
    return Features(codes, numbers, _is_placed(pipeline, codes, numbers))


def squared(x: str, centre: float = 0) -> str:
    """The squared distance, or zero for a missing number."""
    return f"COALESCE(POWER({_minus(x, centre)}, 2), 0)"


def _is_placed(pipeline: FeaturePipeline, codes: list[str], numbers: list[str]) -> str:
    """A row that `missing="error"` would stop at is not placed, as a query has no way to name it."""
    n_present, width = count(f"{x} IS NOT NULL" for x in codes + numbers), len(codes + numbers)
    if pipeline.is_numeric:
        return f"{n_present} >= {(width + 1) // 2 if pipeline.missing == 'ignore' else width}"
    has_value = count([*(f"{code} <> {UNKNOWN}" for code in codes), *(f"{x} IS NOT NULL" for x in numbers)]) + " > 0"
    return f"{has_value} AND {n_present} = {width}" if pipeline.missing in ("skip", "error") else has_value


def _code(dialect: Dialect, category: Category, imputes: bool) -> str:
    """The column is not cast to text, so the engine reads a date or a decimal from the value's spelling."""
    x, values = dialect.name(category.name), category.values.to_pylist()
    if pa.types.is_floating(category.values.type):
        x = dialect.without_nan.format(x=dialect.as_double(x), double=dialect.double)
    known = case(x, {dialect.value(own): code for code, own in enumerate(values) if own is not None}, str(UNKNOWN))
    of_null = values.index(None) if None in values else 0 if imputes else "NULL"  # The first value is the commonest.
    return f"CASE WHEN {x} IS NULL THEN {of_null} ELSE {known} END"


def _number(query: Query, stem: str, column: NumberColumn, slot: int, largest: float) -> str:
    """After the column's own steps. A number beyond `largest` cannot be squared, and so is missing."""
    stage = 0

    def named(expression: str) -> str:
        nonlocal stage
        stage += 1
        return query.name(f"{stem}_{stage}", expression, stage - 1)

    x = _within(named(_read(query.dialect, column, slot)), LARGEST)
    for step in column.steps:
        x = _apply(step, named(x) if isinstance(step, Placeholders | Log | LimitTails) else x, slot)
    is_limited = any(isinstance(step, LimitTails) for step in column.steps)
    return named(x if is_limited else _within(named(x), largest))


def _apply(step: Step, x: str, slot: int) -> str:
    """ABS keeps a logarithm defined for an engine that computes every branch."""
    match step:
        case Placeholders(values):
            return f"CASE WHEN {x} NOT IN ({', '.join(map(double, values))}) THEN {x} END"
        case Impute(fill):
            return f"COALESCE({x}, {double(fill[slot % len(fill)])})"
        case RequirePresent():
            return x
        case Log(start, unit):
            units = f"({_minus(x, start)}) / {double(unit)}"
            logged = f"CASE WHEN {units} > 0 THEN LN(1 + ABS({units})) ELSE {units} END"
            return logged if unit > 0 else f"-{logged}"
        case LimitTails(low, high, unit):
            above, below = (f"{double(unit)} * LN(1 + ABS({_minus(x, end)}) / {double(unit)})" for end in (high, low))
            return (
                f"CASE WHEN {x} > {double(high)} THEN {double(high)} + {above} "
                f"WHEN {x} < {double(low)} THEN {double(low)} - {below} ELSE {x} END"
            )
        case Scale():
            return x if step.factor == 1 else f"{x} * {double(step.factor)}"
    raise _no_sql_for(step)


def _read(dialect: Dialect, column: NumberColumn, slot: int) -> str:
    """Less its origin. A duration is a plain count of its unit, as Parquet holds it."""
    x, origin = dialect.name(column.name), column.origin
    if column.is_list:
        x = dialect.item.format(x=x, from_0=slot, from_1=slot + 1)
    if column.unit and not column.unit.startswith("duration"):
        return _read_time(dialect, x, column.name, column.unit, origin)
    if isinstance(origin, int) and abs(origin) >= EXACT_INTEGERS:
        return dialect.as_double(f"CAST({x} AS {dialect.wide_integer}) - ({origin})")
    if _may_be_boolean(column):
        x = dialect.boolean_as_number.format(x=x)
    return _minus(dialect.as_double(x), origin)


def _read_time(dialect: Dialect, x: str, name: str, unit: str, origin: float) -> str:
    kind: TimeKind = "timestamp" if unit.startswith("timestamp") else "date" if unit.startswith("date") else "time"
    if kind not in dialect.microseconds:
        raise InputError(f"column {name!r} holds a {kind}, which {dialect.title} lacks. Fit it as a number of seconds")
    tick = microseconds_in(unit)
    since_origin = _minus(dialect.as_double(dialect.microseconds[kind].format(x=x)), origin * tick)
    return since_origin if tick == 1 else f"({since_origin}) / {double(tick)}"


def _may_be_boolean(column: NumberColumn) -> bool:
    """The model does not keep a column's type, but most columns show that they were numbers."""
    has_placeholders = any(isinstance(step, Placeholders) for step in column.steps)
    is_plain = not (column.is_list or column.unit or has_placeholders)
    return is_plain and isinstance(column.origin, int) and column.origin in (0, 1)


def _within(x: str, limit: float) -> str:
    """Every engine holds that NaN is not below a number."""
    return f"CASE WHEN ABS({x}) < {double(limit)} THEN {x} END"


def _minus(x: str, value: float) -> str:
    return f"{x} {'-' if value > 0 else '+'} {double(abs(value))}" if value else x


def _no_sql_for(step: Step) -> InputError:
    return InputError(f"SQL cannot hold this model's feature step {type(step).__name__}. Use daskclust predict")
