"""Each cluster's exact sum of a column.

Values are cut into whole multiples of a few units, and those are counted in integers. Nothing is rounded before the
end, so neither the order of the rows nor the partitioning can change a sum.
"""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from daskclust.engine.partitions import total
from daskclust.errors import InputError
from daskclust.features import numeric
from daskclust.io.arrow_types import plain_type
from daskclust.io.source import Source
from daskclust.model.predictor import NOISE, UNPLACED

DIGIT_BITS = 24  # At most. A chunk of 2**29 rows then adds up exactly in floats, and 2**39 rows in int64.

Digits = Iterator[tuple[Fraction, np.ndarray]]
"""Units, and how many of each make up each value."""


class Total(NamedTuple):
    multiples: dict[Fraction, np.ndarray]
    """Of each unit, with a slot for each label from -2 upwards."""
    n_slots: int
    n_missing: int
    scale: int | None
    """The decimal places of the values, or None for floats."""


def check_totals(source: Source, names: Sequence[str]) -> None:
    source.require(names)
    checks = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null
    for name in names:
        if not any(check(kind := plain_type(source.schema.field(name).type)) for check in checks):
            raise InputError(f"there can be no total of {name!r}, which holds {kind}. Name a column of numbers")


def add_up(column: pa.ChunkedArray, name: str, slots: np.ndarray, n_slots: int) -> Total:
    """Nulls, NaNs and infinities are left out, and counted."""
    values = numeric.flat_values(column, name, None)
    if types.is_floating(values.type):
        floats = numeric.relative(values, 0).astype(float)
        is_present = np.isfinite(floats)
        digits = _float_digits(floats[is_present])
    else:
        is_present = values.is_valid().to_numpy()
        digits = _fixed_point_digits(values.drop_null().combine_chunks())
    slots, kind = slots[is_present], plain_type(column.type)
    multiples = {unit: np.bincount(slots, own, n_slots).astype(np.int64) for unit, own in digits if own.any()}
    scale = None if types.is_floating(kind) else getattr(kind, "scale", 0)
    return Total(multiples, n_slots, len(column) - len(slots), scale)


def merge_totals(parts: Sequence[Total]) -> Total:
    units = {unit for part in parts for unit in part.multiples}
    multiples = {unit: total([part.multiples[unit] for part in parts if unit in part.multiples]) for unit in units}
    scales = [part.scale for part in parts if part.scale is not None]
    scale = max(scales) if len(scales) == len(parts) else None
    return Total(multiples, parts[0].n_slots, sum(part.n_missing for part in parts), scale)


def describe_total(column: Total, ids: np.ndarray) -> dict[str, Any]:
    """For the summary. Shares are of the sum over all rows, those in no cluster too."""
    denominator = math.lcm(*(unit.denominator for unit in column.multiples))
    numerators = np.zeros(column.n_slots, object)  # Python's integers never overflow.
    for unit, multiples in column.multiples.items():
        numerators += multiples.astype(object) * int(unit * denominator)
    whole = numerators.sum()

    def entry(numerator: int) -> dict[str, Any]:
        return {"sum": _as_json(numerator, denominator, column.scale), "share": _quotient(numerator, whole)}

    clusters = [entry(own) for own in numerators[ids - UNPLACED]]
    return {
        "sums": [own["sum"] for own in clusters],
        "shares": [own["share"] for own in clusters],
        "noise": entry(numerators[NOISE - UNPLACED]),
        "incomplete": entry(numerators[0]),
        "all": entry(whole),
        "n_missing": column.n_missing,
    }


def _float_digits(rest: np.ndarray) -> Digits:
    """From the highest bits down. Each step takes bits off a float, so it is exact."""
    while largest := np.abs(rest).max(initial=0):
        power = (math.frexp(largest)[1] - 1) // DIGIT_BITS * DIGIT_BITS
        digits = np.trunc(np.ldexp(rest, -power))
        yield Fraction(2) ** power, digits
        rest = rest - np.ldexp(digits, power)


def _fixed_point_digits(values: pa.Array) -> Digits:
    """Integers and decimals are both stored in two's complement, lowest bits first. This reads them 16 at a time."""
    is_unsigned, unit = types.is_unsigned_integer(values.type), Fraction(10) ** -getattr(values.type, "scale", 0)
    values = values.cast(pa.int16()) if values.type.bit_width == 8 else values
    width = values.type.bit_width // 16
    words = np.frombuffer(values.buffers()[1], "<u2", len(values) * width, 2 * width * values.offset)
    for place, digits in enumerate(words.reshape(-1, width).T):
        has_sign = place == width - 1 and not is_unsigned
        yield unit * 2 ** (16 * place), digits.view("<i2") if has_sign else digits


def _as_json(numerator: int, denominator: int, scale: int | None) -> int | float | str | None:
    """A sum of decimals is text, as most readers of JSON would round a number."""
    if scale is None:
        return _quotient(numerator, denominator)
    if scale <= 0:
        return numerator // denominator
    return f"{Decimal(f'{numerator * 10**scale // denominator}e-{scale}'):f}"


def _quotient(numerator: int, denominator: int) -> float | None:
    """The nearest float, if there is one."""
    try:
        return numerator / denominator + 0.0
    except (OverflowError, ZeroDivisionError):
        return None
