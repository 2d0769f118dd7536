from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

from daskclust.explain.totals import add_up, describe_total, merge_totals

RNG = np.random.default_rng(0)
FLOATS = (RNG.normal(size=200) * 10.0 ** RNG.integers(-320, 300, 200)).tolist()
INTEGERS = RNG.integers(-(2**63), 2**63, 200).tolist()
CENTS = [Decimal(f"{value}e-2") for value in RNG.integers(-99_999, 99_999, 200).tolist()]


def described(values, n_parts=1):
    """Rows take the labels -2, -1, 0 and 1 in turn."""
    slots = np.arange(len(values)) % 4
    parts = [
        add_up(pa.chunked_array([values[rows[0] : rows[-1] + 1]]), "x", slots[rows], 4)
        for rows in np.array_split(np.arange(len(values)), n_parts)
    ]
    return describe_total(merge_totals(parts), np.arange(2))


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (FLOATS, pa.float64()),
        ([1e16] * 4 + [0.1] * 40 + [-1e16] * 4, pa.float64()),
        ([0.1, 2.7, -3e9] * 9, pa.float32()),
        (INTEGERS, pa.int64()),
        ([2**64 - 1, 2**63] * 9, pa.uint64()),
        ([-128, 127, 5] * 9, pa.int8()),
        ([255, 1, 7] * 9, pa.uint8()),
        ([True, False, True] * 9, pa.bool_()),
        (CENTS, pa.decimal32(5, 2)),
        ([Decimal(f"{value}{'9' * 19}e-4") for value in INTEGERS], pa.decimal128(38, 4)),
        (CENTS, pa.decimal256(60, 9)),
    ],
    ids=lambda value: str(value) if isinstance(value, pa.DataType) else "",
)
def test_sums_are_exact_however_the_rows_are_cut(values, kind):
    column = pa.array([None] * 12 + values, kind)
    exact = [sum(Fraction(value or 0) for value in column.to_pylist()[slot::4]) for slot in range(4)]
    found = described(column)
    sums = [found["incomplete"]["sum"], found["noise"]["sum"], *found["sums"], found["all"]["sum"]]
    as_kept = float if pa.types.is_floating(kind) else Fraction
    assert list(map(as_kept, sums)) == list(map(as_kept, [*exact, sum(exact)]))
    assert found["shares"] == [float(own / sum(exact)) for own in exact[2:]]
    assert found["n_missing"] == 12
    assert described(column, 7) == found


def test_what_is_not_finite_is_left_out():
    found = described(pa.array([np.nan, np.inf, 1.5, -np.inf, 0, 0, 1, 2.5]))
    assert (found["sums"], found["n_missing"]) == ([2.5, 2.5], 3)


def test_a_sum_of_zero_has_no_shares_and_one_beyond_floats_no_value():
    assert described(pa.array([0, 0, 5, -5]))["shares"] == [None, None]
    found = described(pa.array([0, 0, 1.5e308, 1.5e308]))
    assert (found["all"]["sum"], found["shares"]) == (None, [0.5, 0.5])
