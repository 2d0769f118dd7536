"""Arrow columns as numbers, measured from an origin so that large offsets lose no accuracy."""

import math
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from daskclust.engine.jit import kernel
from daskclust.errors import InputError
from daskclust.io.arrays import to_numpy
from daskclust.io.arrow_types import can_be_number, is_list, item_type, plain_type, storage_of

Origin = int | float
EXACT_INTEGERS = 2**52
HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)  # By their bits.


def is_single_precision(kind: pa.DataType) -> bool:
    return item_type(kind) in (pa.float32(), pa.float16())


def is_byte(kind: pa.DataType) -> bool:
    return item_type(kind) in (pa.int8(), pa.uint8())


def time_unit(kind: pa.DataType) -> str | None:
    """The name of a temporal type without its zone, such as ``timestamp[us]``."""
    if not types.is_temporal(kind):
        return None
    return str(pa.timestamp(kind.unit) if types.is_timestamp(kind) else kind)


def microseconds_in(unit: str) -> float:
    """The length of one count of a `time_unit`."""
    return {"day": 86_400e6, "s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}[unit[:-1].partition("[")[2]]


def spell(values: np.ndarray, unit: str | None) -> list[float] | list[str]:
    """Numbers as they are, or counts of a `time_unit` as text to the second."""
    if unit is None:
        return values.tolist()
    kind = pa.type_for_alias(unit)
    ticks = {"day": 1, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[unit[:-1].partition("[")[2]]
    if types.is_duration(kind) or types.is_time(kind):
        return [str(timedelta(seconds=round(x / ticks, 0 if abs(x) > 60 * ticks else 6))) for x in values.tolist()]
    moments = np.round(values / ticks).astype("datetime64[D]" if kind == pa.date32() else "datetime64[s]")
    return [str(moment).replace("T", " ") for moment in moments]


def list_lengths(column: pa.ChunkedArray) -> frozenset[int]:
    """The smallest and largest length among the lists that hold anything."""
    lengths = pc.list_value_length(storage_of(column))
    ends = pc.min_max(lengths.filter(pc.greater(lengths, 0))).as_py()
    return frozenset(filter(None, ends.values()))


def flat_values(column: pa.ChunkedArray, name: str, unit: str | None) -> pa.ChunkedArray:
    """A column's values as integers, floats or decimals. Times are counted in `unit`."""
    values = pc.list_flatten(storage_of(column)) if is_list(column.type) else column
    kind = plain_type(values.type)
    if values.null_count == len(values):
        return pa.chunked_array([pa.nulls(len(values), pa.float32())])
    if not can_be_number(kind) or is_list(kind):
        raise InputError(f"column {name!r} holds {plain_type(column.type)}, not numbers. Convert it, or leave it out")
    is_narrow_decimal = types.is_decimal(kind) and kind.bit_width < 128  # Few of Arrow's functions take these.
    values = values.cast(pa.decimal128(kind.precision, kind.scale) if is_narrow_decimal else kind)
    if not types.is_temporal(kind):
        return values.cast(pa.uint8()) if types.is_boolean(kind) else values
    if unit is None and not is_list(column.type):
        raise InputError(f"column {name!r} holds {kind}, but was fitted as plain numbers. Convert it")
    try:
        target = pa.type_for_alias(unit) if unit else kind
        values = values.cast(options=pc.CastOptions(target, allow_time_truncate=True))
    except pa.ArrowException as error:
        raise InputError(f"column {name!r} holds {kind}, but was fitted as {unit}: {error}") from error
    return values.cast(pa.int32() if target.bit_width == 32 else pa.int64())


def nearest_to_zero(low: Origin, high: Origin) -> Origin:
    """The origin for a range. Unlike a mean it is exact, and no outlier drags it away from the data."""
    return min(max(low, 0), high)


def choose_origin(values: pa.ChunkedArray) -> Origin:
    if types.is_floating(values.type):
        numbers = _to_numpy(values)
        low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
        if not (math.isfinite(low) and math.isfinite(high)):
            finite = numbers[np.isfinite(numbers)]
            low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        return nearest_to_zero(float(low), float(high))
    ends = pc.min_max(values).as_py()
    return nearest_to_zero(int(ends["min"] or 0), int(ends["max"] or 0))


def relative(values: pa.ChunkedArray, origin: Origin) -> np.ndarray:
    """``values - origin`` as floats, with NaN for nulls. Integers are subtracted before they are rounded."""
    if types.is_floating(values.type):
        numbers = _to_numpy(values)
        return np.subtract(numbers, origin, dtype=np.float64) if origin else numbers
    whole = math.floor(origin)
    if types.is_decimal(values.type):
        if abs(whole) > 2**20 and values.type.scale <= 30:
            wide = values.cast(pa.decimal256(75, values.type.scale))
            return pc.subtract(wide, pa.scalar(Decimal(whole))).cast(pa.float64()).to_numpy() - (origin - whole)
        return values.cast(pa.float64()).to_numpy() - origin
    if abs(whole) < EXACT_INTEGERS or values.type.bit_width < 64:
        return to_numpy(values.cast(pa.float64(), safe=False)) - origin
    integers = values.fill_null(0).to_numpy()
    numbers = ((integers >> 32) - float(whole >> 32)) * 2**32 + ((integers % 2**32) - float(whole % 2**32))
    return np.where(values.is_null(), np.nan, numbers) if values.null_count else numbers


def read_matrix(column: pa.ChunkedArray, name: str, unit: str | None, origin: Origin = 0, width: int = 1) -> np.ndarray:
    return as_matrix(column, relative(flat_values(column, name, unit), origin), name, width)


def read_plain(column: pa.ChunkedArray, name: str, origins: np.ndarray, dtype: str) -> np.ndarray:
    """Lists of floats or bytes less an origin for each slot. If nothing changes, this is a read-only view."""
    numbers = _to_numpy(flat_values(column, name, None))
    matrix = as_matrix(column, numbers if numbers.dtype.kind == "f" else numbers.astype(np.float32), name, len(origins))
    return (matrix - origins if origins.any() else matrix).astype(dtype, copy=False)


def as_matrix(column: pa.ChunkedArray, numbers: np.ndarray, name: str, width: int) -> np.ndarray:
    """Shape a column's flat `numbers` as rows. A null or empty list is a row of NaN."""
    if len(numbers) == len(column) * width and not is_list(column.type):
        return numbers.reshape(-1, 1)
    found = list_lengths(column) if is_list(column.type) else {1} if column.null_count < len(column) else set()
    if found - {width}:
        raise InputError(
            f"column {name!r} has rows of {max(found - {width})} numbers where {width} are expected. "
            "Give all its lists one length, or leave it out"
        )
    if len(numbers) == len(column) * width:
        return numbers.reshape(-1, width)
    matrix = np.full((len(column), width), np.nan, numbers.dtype)
    if found:
        matrix[pc.list_value_length(storage_of(column)).fill_null(0).to_numpy() > 0] = numbers.reshape(-1, width)
    return matrix


def _to_numpy(values: pa.ChunkedArray) -> np.ndarray:
    """With half precision as single. NumPy's own conversion is several times slower than a table."""
    numbers = to_numpy(values)
    return _look_up(HALVES, numbers.view(np.uint16)) if numbers.dtype == np.float16 else numbers


@kernel
def _look_up(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    found = np.empty(len(places), table.dtype)
    for i in range(len(places)):
        found[i] = table[places[i]]
    return found
