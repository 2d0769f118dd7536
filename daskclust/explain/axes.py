"""What the axes of a projection mean, in the columns that go with each."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from daskclust.explain.distributions import Categories, Column, numbers_in, values_in
from daskclust.features.pipeline import FeaturePipeline
from daskclust.formatting import short, visible

MIN_CORRELATION = 0.4  # A weaker trend is hard to see among the dots.
MAX_NAMED, MAX_NAME = 2, 28  # More would not fit beside the upright axis.
UNNAMED = "first direction that parts the clusters", "second direction"


def axis_titles(
    plane: np.ndarray, table: pa.Table, columns: Sequence[Column], pipeline: FeaturePipeline
) -> tuple[str, str]:
    """What rises along each axis. `plane` holds the places of the table's rows."""
    if not len(plane):
        return UNNAMED
    echoes = {name for group in pipeline.copies for name in group[1:]}
    columns = [own for own in columns if own.is_clustered and own.name not in echoes]
    across, up = (_title(list(_trends(_ranks(axis), table, columns, pipeline))) for axis in plane.T)
    return across or UNNAMED[0], up or UNNAMED[1]


def _title(trends: list[tuple[float, str]]) -> str:
    strongest = sorted(trends, key=lambda trend: -round(trend[0], 2))[:MAX_NAMED]
    return ", ".join(words for strength, words in strongest if strength >= MIN_CORRELATION)


def _trends(
    axis: np.ndarray, table: pa.Table, columns: Sequence[Column], pipeline: FeaturePipeline
) -> Iterator[tuple[float, str]]:
    """For each column, the strength of its rank correlation with the axis, and that in words."""
    for column in columns:
        name = visible(column.name)
        if isinstance(column, Categories):
            places = values_in(table, column)
            found = [_correlation(axis, places == place) for place in range(len(column.values))]
            best = int(np.abs(found).argmax())
            trait = short(f"{name} {column.values[best]}", MAX_NAME)
            yield abs(found[best]), f"{'more' if found[best] > 0 else 'less'} often {trait}"
        elif not column.is_slot:  # An embedding's slots tell a reader nothing.
            values = numbers_in(table, column, pipeline)
            is_present = ~np.isnan(values)
            own = _correlation(axis[is_present], _ranks(values[is_present])) * is_present.mean()
            lower, higher = ("earlier", "later") if column.is_moment else ("lower", "higher")
            yield abs(own), f"{higher if own > 0 else lower} {short(name, MAX_NAME)}"


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their middle rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    varies = len(first) and first.min() < first.max() and second.min() < second.max()
    return float(np.corrcoef(first, second)[0, 1]) if varies else 0
