"""From the text of `--where` to a condition. sqlglot parses it, and nothing is ever evaluated."""

import logging
import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal

import pyarrow as pa
import sqlglot
from pyarrow import types
from sqlglot import exp

from daskclust.errors import InputError
from daskclust.io.arrow_types import is_text, plain_type
from daskclust.io.filters.conditions import Column, Comparison, Condition, IsNull, Not, Operator, Or, all_of, in_zone
from daskclust.io.source import missing_columns_error

DIALECT = "duckdb"
TAKES = "It takes comparisons, IN, BETWEEN, IS NULL, AND, OR and NOT, on columns and plain values"
# Each as one of three operators, and whether it is that one's negation.
OPERATORS: dict[type, tuple[Operator, bool]] = {
    exp.EQ: ("equal", False),
    exp.NEQ: ("equal", True),
    exp.LT: ("less", False),
    exp.GTE: ("less", True),
    exp.GT: ("greater", False),
    exp.LTE: ("greater", True),
}
MIRRORED: dict[Operator, Operator] = {"equal": "equal", "less": "greater", "greater": "less"}
EXACT = pa.decimal256(76, 30)  # Holds any integer, and nearly any decimal or written number, without rounding.
Value = bool | Decimal | str | datetime | time | None

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # It warns of statements, which are refused here anyway.


def parse(text: str) -> exp.Expr:
    try:
        found = sqlglot.parse(text, DIALECT)
    except sqlglot.ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else text
        raise InputError(f"--where {text!r} is not a condition in SQL: see near {near!r}. {TAKES}") from error
    except sqlglot.TokenError as error:
        raise InputError(f"--where {text!r} is not a condition in SQL: is a quote left open?") from error
    except RecursionError as error:
        raise InputError("--where has too many nested brackets") from error
    if len(found) != 1 or not isinstance(found[0], exp.Expr):
        raise InputError(f"--where {text!r} must be one condition. {TAKES}")
    return found[0]


def normalised(text: str) -> str:
    """The same for texts that differ only in spacing, comments or the case of keywords."""
    return parse(text).sql(DIALECT, comments=False)


def to_condition(node: exp.Expr, schema: pa.Schema) -> Condition:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.And | exp.Or):
        conditions = [to_condition(own, schema) for own in node.flatten()]
        return all_of(conditions) if isinstance(node, exp.And) else Or(conditions)
    if isinstance(node, exp.Not):
        return Not(to_condition(node.this, schema))
    if type(node) in OPERATORS:
        return _compare(type(node), node.this, node.expression, schema)
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        ends = (exp.GTE, node.args["low"]), (exp.LTE, node.args["high"])
        return all_of([_compare(kind, node.this, end, schema) for kind, end in ends])
    if isinstance(node, exp.In) and node.expressions:
        return Or([_compare(exp.EQ, node.this, own, schema) for own in node.expressions])
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null | exp.Boolean):
        condition: Condition = IsNull(_field(node.this, schema).name)
        if isinstance(node.expression, exp.Boolean):
            condition = all_of([Not(condition), _compare(exp.EQ, node.this, node.expression, schema)])
        return Not(condition) if node.args.get("negate") else condition
    if isinstance(node, exp.Column):
        return _compare(exp.EQ, node, exp.true(), schema)
    raise _unsupported(node)


def _compare(kind: type, left: exp.Expr, right: exp.Expr, schema: pa.Schema) -> Condition:
    (operator, is_negated), left, right = OPERATORS[kind], left.unnest(), right.unnest()
    if not isinstance(left, exp.Column) and isinstance(right, exp.Column):
        left, right, operator = right, left, MIRRORED[operator]
    field = _field(left, schema)
    if isinstance(right, exp.Column):
        other = _field(right, schema)
        shared = _shared_type(field, other)
        comparison = Comparison(Column(field.name, shared), operator, Column(other.name, shared))
    else:
        scalar = _as_scalar(_value(right), field, right)
        comparison = Comparison(Column(field.name, scalar.type), operator, scalar)
    return Not(comparison) if is_negated else comparison


def _field(node: exp.Expr, schema: pa.Schema) -> pa.Field:
    """A name's case matters only if two columns differ in nothing else."""
    if not isinstance(node := node.unnest(), exp.Column):
        raise _unsupported(node)
    name = ".".join(part.name for part in node.parts)
    alike = [name] if name in schema.names else [own for own in schema.names if own.lower() == name.lower()]
    if len(alike) != 1:
        error = missing_columns_error([name], schema.names)
        raise InputError(f"--where: {error}. Text goes in single quotes, and an odd name in double ones")
    return schema.field(alike[0])


def _value(node: exp.Expr) -> Value:
    if isinstance(node, exp.Null | exp.Boolean):
        return node.to_py()
    if isinstance(node, exp.Literal):
        return node.this if node.is_string else Decimal(node.this)
    if isinstance(node, exp.Neg) and isinstance(number := _value(node.this), Decimal):
        return number.copy_negate()
    is_typed_text = type(node) is exp.Cast and node.this.is_string
    if is_typed_text and node.args["to"].is_type(*exp.DataType.TEMPORAL_TYPES):
        is_time = node.args["to"].is_type("time")
        try:
            moment = _from_iso(node.this.name, is_time)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"--where has {node.this.sql()}, which is no date or time such as '2024-01-31'") from error
        if isinstance(moment, datetime) and node.args["to"].is_type("date"):
            return datetime.fromordinal(moment.toordinal())
        return moment
    raise _unsupported(node)


def _as_scalar(value: Value, field: pa.Field, written: exp.Expr) -> pa.Scalar:
    """In a type that holds both the value and the column's own."""
    kind = _comparable(field.type)
    try:
        if value is None:
            return pa.scalar(None, kind)
        if isinstance(value, str) and not is_text(kind):
            value = _from_text(value, kind)
        if isinstance(value, datetime) and (types.is_timestamp(kind) or types.is_date(kind) or is_text(kind)):
            return _moment(value, kind)
        if isinstance(value, Decimal) and (_is_number(kind) or is_text(kind)):
            return _number(value, kind)
        if isinstance(value, bool) and (types.is_boolean(kind) or is_text(kind)):
            return pa.scalar(value)
        if isinstance(value, str) or (isinstance(value, time) and types.is_time(kind)):
            return pa.scalar(value, kind)
    except InputError:
        raise
    except (ValueError, ArithmeticError, pa.ArrowException):
        pass
    raise InputError(f"--where compares {field.name!r}, which holds {field.type}, with {written.sql(DIALECT)}")


def _from_text(text: str, kind: pa.DataType) -> Value:
    if _is_number(kind):
        return Decimal(text)
    if types.is_boolean(kind):
        return pa.scalar(text).cast(kind).as_py()
    return _from_iso(text, types.is_time(kind))


def _from_iso(text: str, is_time: bool) -> datetime | time:
    if re.search(r"[.,]\d{6}\d*[1-9]", text):
        raise InputError(f"--where takes times to the microsecond, and {text!r} is finer")
    return time.fromisoformat(text) if is_time else datetime.fromisoformat(text)


def _number(value: Decimal, kind: pa.DataType) -> pa.Scalar:
    """Text, as a folder's `month=01` is, goes by the number that it spells."""
    if types.is_floating(kind):
        return pa.scalar(float(value), kind)
    if types.is_integer(kind) and value == value.to_integral_value():
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.scalar(int(value), kind)
    return pa.scalar(value, EXACT)


def _moment(value: datetime, kind: pa.DataType) -> pa.Scalar:
    """One with no offset is in the column's own zone."""
    if types.is_date(kind) and value.time() == time() and not value.tzinfo:
        return pa.scalar(value.date(), kind)
    zone = kind.tz if types.is_timestamp(kind) else None
    if value.tzinfo and not zone:
        raise InputError(f"--where gives {value} an offset, but the column has no time zone. Leave the offset out")
    scalar = pa.scalar(value, pa.timestamp("us", "UTC" if value.tzinfo else None))
    if zone and not value.tzinfo:
        scalar = in_zone(scalar, zone)
    if types.is_timestamp(kind) and kind.unit == "ns":  # A date beyond their range is as good as its end.
        return pa.scalar(min(max(1000 * scalar.value, 1 - 2**63), 2**63 - 1), kind)
    return scalar.cast(pa.timestamp("us", zone))


def _shared_type(one: pa.Field, other: pa.Field) -> pa.DataType:
    kinds = [_comparable(field.type) for field in (one, other)]
    if kinds[0] == kinds[1]:
        return kinds[0]
    if all(map(_is_number, kinds)):
        return pa.float64() if any(map(types.is_floating, kinds)) else EXACT
    if all(types.is_timestamp(kind) or types.is_date(kind) for kind in kinds):
        unit = "ns" if any(getattr(kind, "unit", "") == "ns" for kind in kinds) else "us"
        return pa.timestamp(unit, getattr(kinds[0], "tz", None) or getattr(kinds[1], "tz", None))
    raise InputError(f"--where compares {one.name!r}, which holds {one.type}, with {other.name!r}, of {other.type}")


def _comparable(kind: pa.DataType) -> pa.DataType:
    """The nearest type that Arrow's comparisons take."""
    kind = plain_type(kind)
    if types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        raise InputError(f"--where cannot compare a column of {kind}. It can only ask whether it IS NULL")
    if is_text(kind) or types.is_null(kind):
        return pa.large_string()
    return pa.float32() if types.is_float16(kind) else EXACT if types.is_decimal(kind) else kind


def _is_number(kind: pa.DataType) -> bool:
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


def _unsupported(node: exp.Expr) -> InputError:
    return InputError(f"--where cannot use {node.sql(DIALECT)!r}. {TAKES}")
