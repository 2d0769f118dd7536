"""A hash of each row's values, whatever their Arrow types. Models store these, so they must never change."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from daskclust.engine.blocks import row_hashes
from daskclust.engine.jit import kernel
from daskclust.io.arrays import ZERO, to_numpy

FNV_OFFSET, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # Of the 64-bit FNV-1a hash.
MISSING = np.float64(np.nan).view(np.uint64)  # Null and NaN are one, since pandas rewrites one as the other.


def value_hashes(table: pa.Table) -> np.ndarray:
    """A value keeps its hash when its column is widened, say from int32 to float64, or its text is re-encoded."""
    return _combined([np.concatenate(list(map(_words, column.chunks))) for column in table.columns])


def _combined(words: list[np.ndarray]) -> np.ndarray:
    return row_hashes(np.column_stack(words))


def _words(array: pa.Array) -> np.ndarray:
    """64 bits for each value."""
    if isinstance(array, pa.ExtensionArray):
        return _words(array.storage)
    if array.null_count == len(array):
        return np.full(len(array), MISSING)
    words = _present_words(array)
    return np.where(to_numpy(array.is_null()), MISSING, words) if array.null_count else words


def _present_words(array: pa.Array) -> np.ndarray:
    kind = array.type
    if types.is_dictionary(kind):
        return _words(array.dictionary)[to_numpy(array.indices.cast(pa.int64()).fill_null(ZERO))]
    if types.is_struct(kind):
        return _combined(list(map(_words, array.flatten())))
    if types.is_map(kind):
        return _words(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if types.is_nested(kind):
        return _list_words(array)
    if types.is_floating(kind):
        numbers = to_numpy(array.cast(pa.float64()))
        return np.where(np.isnan(numbers), MISSING, numbers.view(np.uint64))
    if types.is_temporal(kind):
        array = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    if types.is_integer(array.type) or types.is_boolean(kind):
        integers = to_numpy(array.cast(pa.int64(), safe=False).fill_null(ZERO))
        is_exact = (integers > -(2**53)) & (integers < 2**53)
        return np.where(is_exact, integers.astype(np.float64).view(np.uint64), integers.view(np.uint64))
    texts = (array.cast(pa.large_string()) if types.is_decimal(kind) else array).cast(pa.large_binary())
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    return _hash_bytes(np.frombuffer(content or b"", np.uint8), ends)


def _list_words(array: pa.Array) -> np.ndarray:
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    ends = np.cumsum(lengths, dtype=np.int64)
    slots = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    sums = np.cumsum(_combined([_words(pc.list_flatten(array)), slots.astype(np.uint64)]))
    sums = np.concatenate([np.zeros(1, np.uint64), sums])
    return sums[ends] - sums[ends - lengths]


@kernel
def _hash_bytes(content: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for i in range(len(hashes)):
        state = FNV_OFFSET
        for position in range(offsets[i], offsets[i + 1]):
            state = (state ^ np.uint64(content[position])) * FNV_PRIME
        hashes[i] = state
    return hashes
