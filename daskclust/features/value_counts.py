"""Counting each column's values in bounded memory, however many are distinct."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import total
from daskclust.engine.rounding import round_reproducibly
from daskclust.errors import InputError
from daskclust.features.categories import encoded, positions_in
from daskclust.features.weights import weights_of
from daskclust.io.source import Source

CAPACITY = 16_384


class Counts(NamedTuple):
    """Past `CAPACITY` distinct values, only those that make up over 1/`CAPACITY` of the weight are listed."""

    values: pa.Array
    weights: np.ndarray
    present: float
    null: float
    n_rows: int
    is_complete: bool


def count_values(source: Source, columns: Sequence[str]) -> dict[str, Counts]:
    if new := [name for name in columns if name not in source.known.counts]:
        source.known.counts.update(_count(source, new))
    return {name: source.known.counts[name] for name in columns}


def _count(source: Source, columns: Sequence[str]) -> dict[str, Counts]:
    tables = source.tables(columns)
    found = tables.map(_count_table, columns).reduce_rows(_merge_tables, "Counting values")
    if not (found[columns[0]].present or found[columns[0]].null):
        raise InputError("every row's weight is zero. At least one must be above zero")
    # The sketch's counts depend on the partitions, but it is sure to list every frequent value.
    if crowded := {
        name: counts.values for name, counts in found.items() if not counts.is_complete and len(counts.values)
    }:
        exact = source.tables(list(crowded)).map(_recount, crowded).reduce(total, "Counting frequent values")
        for name, weights in zip(crowded, np.split(exact, np.cumsum(list(map(len, crowded.values())))), strict=False):
            frequent = round_reproducibly(weights) > found[name].present / CAPACITY
            found[name] = found[name]._replace(values=crowded[name].filter(frequent), weights=weights[frequent])
    return {name: counts._replace(weights=round_reproducibly(counts.weights)) for name, counts in found.items()}


def trimmed(weights: np.ndarray, capacity: int) -> np.ndarray:
    """Misra and Gries's sketch: take the same from every count, until at most `capacity` are above zero.

    However often sketches are merged and trimmed, a count falls short by at most the total over the capacity.
    """
    return weights - np.partition(weights, -capacity - 1)[-capacity - 1] if len(weights) > capacity else weights


def _count_table(table: pa.Table, columns: Sequence[str]) -> dict[str, Counts]:
    weights = weights_of(table)
    unweighted, found = (weights == 1).all(), {}
    for name in columns:
        parts, start = [], 0
        for values, places in encoded(table[name], name):
            own = weights[start : start + len(places)]
            sums, n_rows = np.bincount(places, None if unweighted else own, len(values) + 1), np.count_nonzero(own)
            used = np.flatnonzero(sums[:-1])
            parts.append(Counts(values.take(used), sums[used] * 1.0, sums[:-1].sum(), sums[-1], int(n_rows), True))
            start += len(places)
        found[name] = _merge(parts)
    return found


def _merge_tables(tables: list[dict[str, Counts]]) -> dict[str, Counts]:
    return {name: _merge([table[name] for table in tables]) for name in tables[0]}


def _merge(parts: list[Counts]) -> Counts:
    filled = [part for part in parts if len(part.values)] or parts[:1]
    if len({part.values.type for part in filled}) > 1:
        raise InputError(f"a column holds both {filled[0].values.type} and other values. Give it one type")
    pooled = pa.concat_arrays([part.values for part in filled]).dictionary_encode()
    values, is_complete = pooled.dictionary, all(part.is_complete for part in parts)
    weights = np.bincount(pooled.indices.to_numpy(), np.concatenate([part.weights for part in filled]), len(values))
    if len(values) > CAPACITY:
        weights = trimmed(weights, CAPACITY)
        values, weights, is_complete = values.filter(weights > 0), weights[weights > 0], False
    present, null, n_rows = np.sum([(part.present, part.null, part.n_rows) for part in parts], axis=0).tolist()
    return Counts(values, weights, present, null, int(n_rows), is_complete)


def _recount(table: pa.Table, wanted: Mapping[str, pa.Array]) -> np.ndarray:
    sums, weights = [], weights_of(table)
    for name, known in wanted.items():
        chunks = [np.append(positions_in(values, known), -1)[places] for values, places in encoded(table[name], name)]
        sums.append(np.bincount(np.concatenate(chunks) + 1, weights, len(known) + 1)[1:])
    return np.concatenate(sums)
