"""The whole dataset, as one more line to compare the clusters with. Noise and incomplete rows count in it."""

from dataclasses import replace

import numpy as np

from daskclust.explain.descriptions import Trait, range_of
from daskclust.explain.distributions import MAX_MISSING, QUANTILES, Categories, Column, numbers_in, values_in
from daskclust.explain.profile import Profile
from daskclust.formatting import percent, visible
from daskclust.model.predictor import UNPLACED

ALL_ROWS = UNPLACED - 1  # Stands where a chart expects a label.
MAX_COLUMNS, MAX_VALUES = 10, 5  # Of a line of text.


def with_all_rows(column: Column, profile: Profile) -> Column:
    """With one more entry after the clusters'."""
    table, weights = profile.sample.table, profile.tally.weights_of(profile.sample.labels)
    strength = np.append(column.strength, 0)
    if isinstance(column, Categories):
        shares = np.bincount(values_in(table, column), weights, len(column.values) + 1)[:-1] / weights.sum()
        return replace(
            column,
            strength=strength,
            shares=np.vstack([column.shares, shares]),
            telling=np.append(column.telling, shares.argmax()),
            top_shares=np.append(column.top_shares, shares.max()),
        )
    values = numbers_in(table, column, profile.pipeline)
    is_present, quantiles = ~np.isnan(values), np.full(len(QUANTILES), np.nan)
    if (missing := np.average(~is_present, weights=weights)) <= MAX_MISSING:
        quantiles = np.quantile(values[is_present], QUANTILES, weights=weights[is_present], method="inverted_cdf")
    return replace(
        column,
        strength=strength,
        quantiles=np.vstack([column.quantiles, quantiles]),
        missing=np.append(column.missing, missing),
        rank=np.append(column.rank, 0.5),
        deviation=np.append(column.deviation, 0),
    )


def traits_of_all_rows(shown: Profile, whole: Profile) -> list[Trait]:
    """What the descriptions of the `shown` clusters speak of, the most often named first."""
    named: dict[str, list[int]] = {}
    for cluster, about in enumerate(shown.descriptions):
        for trait in about.traits + about.others:
            named.setdefault(trait.column, []).append(cluster)
    columns = [column for column in shown.columns if visible(column.name) in named]
    columns.sort(key=lambda column: -len(named[visible(column.name)]))
    traits = []
    for column in (with_all_rows(own, whole) for own in columns[:MAX_COLUMNS]):
        name = visible(column.name)
        if isinstance(column, Categories):
            values = list(dict.fromkeys(column.telling[named[name]].tolist()))[:MAX_VALUES]
            detail = ", ".join(f"{column.values[value]} {percent(column.shares[-1, value], 0)}" for value in values)
        else:
            detail = range_of(column, -1) if column.missing[-1] <= MAX_MISSING else "mostly missing"
        traits.append(Trait(name, detail, ""))
    return traits
