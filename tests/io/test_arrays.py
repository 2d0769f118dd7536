import numpy as np
import pyarrow as pa
import pytest

from daskclust.io.arrays import to_arrow, to_numpy

DTYPES = ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("null_share", [0, 0.3, 1])
def test_values_reach_numpy_as_pyarrow_gives_them(dtype, null_share):
    rng = np.random.default_rng(0)
    whole = pa.array(rng.integers(3, size=50).astype(dtype), mask=rng.random(50) < null_share)
    pieces = [whole, whole[:0], whole[11:30], whole[8:9], whole.drop_null()]
    for values in (*pieces, pa.chunked_array(pieces), pa.chunked_array([], whole.type)):
        found, expected = to_numpy(values), values.to_numpy(zero_copy_only=False)
        assert found.dtype == expected.dtype
        np.testing.assert_array_equal(found, expected)


def test_a_view_cannot_change_the_table():
    assert not to_numpy(pa.array(np.arange(3.0))).flags.writeable


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_reach_arrow_as_pyarrow_takes_them(dtype):
    values = np.random.default_rng(0).integers(3, size=50).astype(dtype)
    for own in (values, values[3::2], values[:0]):
        assert to_arrow(own).equals(pa.array(own))
