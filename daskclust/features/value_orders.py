"""The order of an ordered category's values, as pandas, Polars and R's factors store it."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import pyarrow as pa

from daskclust.features.categories import category_type
from daskclust.io.source import Source
from daskclust.options import MAX_CATEGORY_VALUES

Steps = dict[str, set[tuple[Any, Any]]]
"""By column, each value with one that follows it in some file."""


def value_orders(source: Source, columns: Sequence[str]) -> dict[str, pa.Array]:
    """Each file may hold only some values. If they contradict each other, or leave it open, there is no order."""
    fields = [field for field in map(source.schema.field, columns) if getattr(field.type, "ordered", False)]
    if not fields:
        return {}
    steps = source.read([field.name for field in fields]).map(_steps).reduce(_merge, "Reading the order of values")
    orders = {field.name: _in_order(steps[field.name]) for field in fields}
    return {field.name: pa.array(orders[field.name], category_type(field)) for field in fields if orders[field.name]}


def _steps(table: pa.Table) -> Steps:
    steps: Steps = {name: set() for name in table.column_names}
    for field, column in zip(table.schema, table.columns, strict=True):
        for chunk in column.chunks:
            if pa.types.is_dictionary(chunk.type) and len(chunk.dictionary) <= MAX_CATEGORY_VALUES:
                steps[field.name].update(pairwise(chunk.dictionary.drop_null().cast(category_type(field)).to_pylist()))
    return steps


def _merge(parts: list[Steps]) -> Steps:
    return {name: set().union(*(part[name] for part in parts)) for name in parts[0]}


def _in_order(steps: set[tuple[Any, Any]]) -> list[Any]:
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for earlier, later in sorted(steps):
        sorter.add(later, earlier)
    try:
        order = list(sorter.static_order())
    except CycleError:
        return []
    return order if steps.issuperset(pairwise(order)) else []
