"""Plain numbers between Arrow and NumPy.

pyarrow's own conversions import pandas, which takes longer than a small job's whole fit. A table of numbers needs
none of it, so they are left to the values that these cannot share.
"""

import numpy as np
import pyarrow as pa


def to_numpy(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """As pyarrow's `to_numpy`: a read-only view if that is possible, and with NaN for a null number."""
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    is_number = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
    if not len(values) or not (is_number or (pa.types.is_boolean(values.type) and not values.null_count)):
        return values.to_numpy(zero_copy_only=False)
    parts = [_numbers(chunk) for chunk in chunks if len(chunk)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def to_arrow(values: np.ndarray) -> pa.Array:
    """A vector of numbers or of booleans, with no nulls."""
    content = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(content)])


def _numbers(array: pa.Array) -> np.ndarray:
    validity, content = array.buffers()
    if pa.types.is_boolean(array.type):
        return _bits(content, array.offset, len(array))
    numbers = np.frombuffer(content, array.type.to_pandas_dtype(), array.offset + len(array))[array.offset :]
    numbers.flags.writeable = False
    if not array.null_count:
        return numbers
    floats = numbers.astype(numbers.dtype if numbers.dtype.kind == "f" else float)
    floats[np.flatnonzero(~_bits(validity, array.offset, len(array)))] = np.nan
    return floats


def _bits(content: pa.Buffer, offset: int, count: int) -> np.ndarray:
    first_byte, first_bit = divmod(offset, 8)
    bits = np.unpackbits(np.frombuffer(content, np.uint8)[first_byte:], count=first_bit + count, bitorder="little")
    return bits[first_bit:].view(bool)


ZERO = to_arrow(np.zeros(1, np.int64))[0]
"""Making a scalar of a Python number imports pandas too."""
