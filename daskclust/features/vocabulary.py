"""The values that count, numbered across all columns. Any other value is absent: no count, and no cost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import row_hashes
from daskclust.errors import InputError
from daskclust.features.categories import encoded, positions_in
from daskclust.features.value_counts import Counts
from daskclust.options import MAX_CATEGORY_VALUES


class Category(NamedTuple):
    name: str
    values: pa.Array
    """Null is among them in a flag column, which has one value and nulls."""
    weight: float
    order: pa.Array | None = None
    """Of an ordered category: all its values, from first to last."""

    def ranks(self) -> np.ndarray:
        """Each value's place in the order. One that came later, and has none, is put in the middle."""
        assert self.order is not None
        places = positions_in(self.values, self.order)
        return np.where(places < 0, (len(self.order) - 1) / 2, places)


@dataclass(frozen=True)
class Vocabulary:
    categories: list[Category]

    @property
    def columns(self) -> list[str]:
        return [category.name for category in self.categories]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(category.values) for category in self.categories)])

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    @property
    def size(self) -> int:
        """The number of values, and also the code of an absent one."""
        return int(self.starts[-1])

    def encode(self, table: pa.Table) -> np.ndarray:
        """Each row's codes. A null that is not a value gets ``size + 1``, to tell it from an unknown value."""
        codes = np.empty((len(self.categories), len(table)), np.uint16)
        for (name, known, *_), first, column in zip(self.categories, self.starts, codes, strict=False):
            null = first + known.is_null().index(True).as_py() if known.null_count else self.size + 1
            start = 0
            for values, places in encoded(table[name], name):
                found = positions_in(values, known)
                lookup = np.append(np.where(found < 0, self.size, first + found), null).astype(np.uint16)
                lookup.take(places, out=column[start : start + len(places)], mode="clip")
                start += len(places)
        return np.ascontiguousarray(codes.T)

    def canonical(self, cooccurrence: np.ndarray) -> tuple[Self, np.ndarray, np.ndarray]:
        """Order values and columns by their counts and co-occurrences, so that no spelling or order matters.

        Also gives the old position of each new value, and of each new column.
        """
        if not self.categories:
            return self, np.arange(0), np.arange(0)
        counts = np.ascontiguousarray(cooccurrence).view(np.uint64)
        colours = np.repeat(np.diff(self.starts), np.diff(self.starts)).astype(np.uint64)
        for _ in range(3):
            mixed = [row_hashes(np.column_stack([colours, row])).sum() for row in counts]
            colours = row_hashes(np.column_stack([colours, np.array(mixed, np.uint64)]))
        columns = np.lexsort((np.array(self.columns), np.add.reduceat(colours, self.starts[:-1])))
        categories, order = [], []
        for column in columns:
            category, span = self.categories[column], self.spans[column]
            spelling = np.argsort(np.argsort([repr(value) for value in category.values.to_pylist()]))
            ranks = np.lexsort((spelling, colours[span], -cooccurrence.diagonal()[span]))
            categories.append(category._replace(values=category.values.take(ranks)))
            order.append(ranks + span.start)
        return replace(self, categories=categories), np.concatenate(order), columns

    def extended(self, counts: Mapping[str, Counts], limit: int) -> tuple[Self, np.ndarray]:
        """With a batch's new values, as far as there is room. Also gives the new position of each old value."""
        categories, room = [], MAX_CATEGORY_VALUES - self.size
        for category in self.categories:
            found = counts[category.name]
            is_new = positions_in(found.values, category.values) < 0
            found = found._replace(values=found.values.filter(is_new), weights=found.weights[is_new])
            new = kept_values(found, min(limit - len(category.values), room))
            try:
                new = new.cast(category.values.type)
            except pa.ArrowException as error:
                raise InputError(f"column {category.name!r} has new values of another type: {error}") from error
            categories.append(category._replace(values=pa.concat_arrays([category.values, new])))
            room -= len(new)
        wider = replace(self, categories=categories)
        return wider, np.arange(self.size) + np.repeat((wider.starts - self.starts)[:-1], np.diff(self.starts))

    def positions_of(self, earlier: "Vocabulary") -> np.ndarray:
        """Where each value of a vocabulary that this one grew from now is."""
        columns = zip(earlier.categories, self.categories, self.starts, strict=False)
        return np.concatenate(
            [np.arange(0), *(start + positions_in(old.values, new.values) for old, new, start in columns)]
        )

    def weights_in(self, counts: Mapping[str, Counts]) -> np.ndarray:
        """Each value's weight among the rows that were counted."""
        weights = np.zeros(self.size)
        for (name, values, *_), span in zip(self.categories, self.spans, strict=True):
            places = positions_in(counts[name].values, values)
            weights[span] = np.bincount(places + 1, counts[name].weights, len(values) + 1)[1:]
        return weights

    def commonest_first(self, weights: np.ndarray) -> tuple[Self, np.ndarray]:
        """Order each column's values by falling weight, leaving ties alone. Also gives each one's new position."""
        categories, positions = [], np.arange(self.size)
        for category, span in zip(self.categories, self.spans, strict=True):
            ranks = np.argsort(-weights[span], kind="stable")
            categories.append(category._replace(values=category.values.take(ranks)))
            positions[span] = span.start + np.argsort(ranks)
        return replace(self, categories=categories), positions


def kept_values(counts: Counts, limit: int) -> pa.Array:
    """The commonest values. Those tied at the limit all go, since only their spelling could tell them apart."""
    weights, floor = counts.weights, 0.0
    once = min(1, (counts.present + counts.null) / counts.n_rows)  # Weights may be shares rather than counts.
    if len(weights) > max(20, counts.present / once / 2):
        floor = once  # In an ID-like column, a value seen once says nothing.
    if len(weights) > max(limit, 0):
        floor = max(floor, np.sort(weights)[-max(limit, 0) - 1])
    kept = np.flatnonzero(weights > floor)
    return counts.values.take(kept).sort()


def is_flag(counts: Counts) -> bool:
    return counts.is_complete and len(counts.values) == 1 and counts.null > 0


def check_budget(categories: list[Category]) -> None:
    if (size := sum(len(category.values) for category in categories)) > MAX_CATEGORY_VALUES:
        largest = sorted(categories, key=lambda category: -len(category.values))[:10]
        names = ", ".join(f"{category.name!r} ({len(category.values)})" for category in largest)
        raise InputError(
            f"the {len(categories)} categorical columns have {size:,} values in all, and the limit is "
            f"{MAX_CATEGORY_VALUES:,}. Lower max_categories, or leave out some of: {names}"
        )
