from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from daskclust.io.ledger.hashing import value_hashes


def hashes(*chunks):
    return value_hashes(pa.table({"x": pa.chunked_array(chunks)})).tolist()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([2**62, 2**62 + 1], pa.int64()),
        ([2**63, 2**63 + 1], pa.uint64()),
        ([True, False], pa.bool_()),
        (["", "é"], pa.string_view()),
        ([b"ab", b"ba"], pa.binary(2)),
        ([b"0" * 16, b"1" * 16], pa.uuid()),
        ([Decimal("1.10"), Decimal("1.11")], pa.decimal32(5, 2)),
        ([date(2026, 1, 1), date(2026, 1, 2)], pa.date32()),
        ([datetime(2026, 1, 1), datetime(2026, 1, 2)], pa.timestamp("us", "UTC")),
        ([[1, 2], [2, 1]], pa.list_(pa.float32(), 2)),
        ([[], [None]], pa.list_(pa.string())),
        ([{"p": 1, "q": [2]}, {"p": 2, "q": [1]}], None),
        ([[("k", 1)], [("k", 2)]], pa.map_(pa.string(), pa.int8())),
        (["p", "q"], pa.dictionary(pa.int8(), pa.string())),
    ],
)
def test_equal_values_and_only_those_hash_alike_in_any_slice(values, kind):
    array = pa.array([*values, None, *values], kind)
    whole = hashes(array)
    assert (len(set(whole)), whole[:2]) == (3, whole[3:])
    assert hashes(array[:1], array[1:2], array[2:3], array[3:3], array[3:]) == whole


def test_a_wider_type_keeps_the_hashes():
    assert hashes(pa.array([1, None], pa.int8())) == hashes(pa.array([1.0, float("nan")]))
    assert hashes(pa.array(["p", None]).dictionary_encode()) == hashes(pa.array(["p", None], pa.large_string()))
