"""What explains a result, as labelled DataFrames."""

from typing import Any

import numpy as np
import pandas as pd

from daskclust.kmodes.centres import Measure, Totals, means_of
from daskclust.kmodes.layout import Layout


def centre_values(layout: Layout, measure: Measure, totals: Totals, readable: bool = False) -> dict[str, list[Any]]:
    """Each cluster's mode in each category and its mean in each number, in the order of the columns."""
    values = [value for category in layout.vocabulary.categories for value in category.values.to_pylist()]
    codes = measure.modes(totals.frequencies)
    modes = np.where(np.take_along_axis(totals.frequencies, codes, axis=1) > 0, codes, len(values)).T.tolist()
    values.append(None)  # For a cluster that has no value in a column.
    by_column = {
        name: {name: [values[code] for code in codes]}
        for name, codes in zip(layout.vocabulary.columns, modes, strict=True)
    }
    if space := layout.space:
        means = space.decode(means_of(totals))
        by_axis = iter(
            (space.readable(means) if readable else dict(zip(space.axes, means.T.tolist(), strict=True))).items()
        )
        by_column |= {feature.name: dict(next(by_axis) for _ in feature.fill) for feature in space.features}
    return {axis: cells for name in layout.columns for axis, cells in by_column[name].items()}


def value_shares(layout: Layout, measure: Measure, totals: Totals, clusters: pd.Index) -> pd.DataFrame:
    pairs = [(c.name, value) for c in layout.vocabulary.categories for value in c.values.to_pylist()]
    columns = pd.MultiIndex.from_arrays(
        [_index([pair[level] for pair in pairs]) for level in (0, 1)], names=["column", "value"]
    )
    order = np.argsort([layout.columns.index(name) for name, _ in pairs], kind="stable")
    shares = measure.shares(totals.frequencies) * (measure.by_column(totals.frequencies) > 0)
    return pd.DataFrame(shares, clusters, columns).iloc[:, order]


def nmi_table(layout: Layout, nmi: np.ndarray) -> pd.DataFrame:
    names = layout.vocabulary.columns
    in_order = [name for name in layout.columns if name in names]
    return pd.DataFrame(nmi, names, names).loc[in_order, in_order]


def distance_tables(layout: Layout, distances: list[np.ndarray]) -> dict[str, pd.DataFrame]:
    labels = {category.name: _index(category.values.to_pylist()) for category in layout.vocabulary.categories}
    tables = {
        name: pd.DataFrame(table, index, index) for (name, index), table in zip(labels.items(), distances, strict=True)
    }
    return {name: tables[name] for name in layout.columns if name in tables}


def _index(values: list[Any]) -> pd.Index:
    return pd.Index(values, dtype=object)  # Or an integer beside a null would become a float.
