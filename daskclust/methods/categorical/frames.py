"""What explains a result, as labelled DataFrames."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from daskclust.features.pipeline import FeaturePipeline
from daskclust.methods.categorical.centres import CostModel, Totals, means_of

MIN_KNOWN = 0.5  # If less of a cluster has a value in a column, what the rest have is not typical of it.
SHARE_DIGITS = 10  # Drops the rounding error of summed weights, so that a whole cluster has a share of exactly 1.


def centre_values(
    pipeline: FeaturePipeline, cost_model: CostModel, totals: Totals, readable: bool = False
) -> dict[str, list[Any]]:
    """Each cluster's mode in each category and its mean in each number, in the order of the columns.

    For reading, times are spelled out, and a cluster that mostly lacks a known value in a column has None there.
    """
    values = [value for category in pipeline.vocabulary.categories for value in category.values.to_pylist()]
    codes = cost_model.modes(totals.frequencies)
    modes = np.where(np.take_along_axis(totals.frequencies, codes, axis=1) > 0, codes, len(values)).T.tolist()
    values.append(None)  # For a cluster that has no value in a column.
    by_column = {
        name: {name: [values[code] for code in codes]} for name, codes in zip(pipeline.categories, modes, strict=True)
    }
    means = pipeline.decode(means_of(totals))
    by_axis = iter(
        (pipeline.readable(means) if readable else dict(zip(pipeline.axes, means.T.tolist(), strict=True))).items()
    )
    by_column |= {column.name: dict(islice(by_axis, column.width)) for column in pipeline.numbers}
    centres = {axis: cells for name in pipeline.columns for axis, cells in by_column[name].items()}
    if readable:
        for axis, known in _known_shares(pipeline, totals).items():
            centres[axis] = _where_known(centres[axis], known)
    return centres


def mode_shares(pipeline: FeaturePipeline, totals: Totals) -> dict[str, list[float | None]]:
    """By category, the share of all a cluster's rows that have its mode. None where the readable centre has none."""
    known, shares = _known_shares(pipeline, totals), {}
    for name, span in zip(pipeline.categories, pipeline.vocabulary.spans, strict=True):
        top = totals.frequencies[:, span].max(axis=1) / totals.sizes
        shares[name] = _where_known(top.round(SHARE_DIGITS).tolist(), known[name])
    return {name: shares[name] for name in pipeline.columns if name in shares}


def value_shares(pipeline: FeaturePipeline, cost_model: CostModel, totals: Totals, clusters: pd.Index) -> pd.DataFrame:
    pairs = [(c.name, value) for c in pipeline.vocabulary.categories for value in c.values.to_pylist()]
    columns = pd.MultiIndex.from_arrays(
        [_index([pair[level] for pair in pairs]) for level in (0, 1)], names=["column", "value"]
    )
    order = np.argsort([pipeline.columns.index(name) for name, _ in pairs], kind="stable")
    shares = cost_model.shares(totals.frequencies) * (cost_model.by_column(totals.frequencies) > 0)
    return pd.DataFrame(shares, clusters, columns).iloc[:, order]


def nmi_table(pipeline: FeaturePipeline, nmi: np.ndarray) -> pd.DataFrame:
    names = pipeline.categories
    in_order = [name for name in pipeline.columns if name in names]
    return pd.DataFrame(nmi, names, names).loc[in_order, in_order]


def distance_tables(pipeline: FeaturePipeline, distances: list[np.ndarray]) -> dict[str, pd.DataFrame]:
    labels = {category.name: _index(category.values.to_pylist()) for category in pipeline.vocabulary.categories}
    tables = {
        name: pd.DataFrame(table, index, index) for (name, index), table in zip(labels.items(), distances, strict=True)
    }
    return {name: tables[name] for name in pipeline.columns if name in tables}


def _known_shares(pipeline: FeaturePipeline, totals: Totals) -> dict[str, np.ndarray]:
    """By axis, the share of each cluster that has a value: neither a null nor a category too rare to be kept."""
    spans = zip(pipeline.categories, pipeline.vocabulary.spans, strict=True)
    weights = {name: totals.frequencies[:, span].sum(axis=1) for name, span in spans}
    weights |= dict(zip(pipeline.axes, totals.moments[..., 0].T, strict=True))
    return {axis: weight / totals.sizes for axis, weight in weights.items()}


def _where_known(cells: list[Any], known: np.ndarray) -> list[Any]:
    return [cell if share >= MIN_KNOWN else None for cell, share in zip(cells, known, strict=True)]


def _index(values: list[Any]) -> pd.Index:
    return pd.Index(values, dtype=object)  # Or an integer beside a null would become a float.
