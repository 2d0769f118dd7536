"""What the axes of a projection mean, in the columns that go with each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.explain.distributions import Categories, Column, numbers_in, values_in
from daskclust.explain.picture import Picture
from daskclust.features.pipeline import FeaturePipeline
from daskclust.formatting import short, visible

MIN_CORRELATION = 0.4  # A weaker trend is hard to see among the dots.
MAX_NAMED, MAX_NAME = 2, 28  # More would not fit beside the upright axis.
MAX_VALUES = 10  # Of a category, the commonest. A rarer one is too small a share to make a trend.
UNNAMED = "first direction that parts the clusters", "second direction"


class Trend(NamedTuple):
    correlation: float
    """Of a column's ranks with an axis."""
    falling: str
    rising: str


def with_axes(picture: Picture, table: pa.Table, columns: Sequence[Column], pipeline: FeaturePipeline) -> Picture:
    """A projection of the table's rows, with titles. Each axis is turned so that its first column rises along it."""
    echoes = {name for group in pipeline.copies for name in group[1:]}
    columns = [own for own in columns if own.is_clustered and own.name not in echoes]
    signs, titles = [], []
    for axis, unnamed in zip(picture.points.T, UNNAMED, strict=True):
        trends = [
            own for own in _trends(_ranks(axis), table, columns, pipeline) if abs(own.correlation) >= MIN_CORRELATION
        ]
        named = sorted(trends, key=lambda own: -round(abs(own.correlation), 2))[:MAX_NAMED]
        signs.append(-1 if named and named[0].correlation < 0 else 1)
        titles.append(
            ", ".join(own.rising if own.correlation * signs[-1] > 0 else own.falling for own in named) or unnamed
        )
    return picture._replace(points=picture.points * signs, axes=(titles[0], titles[1]))


def _trends(axis: np.ndarray, table: pa.Table, columns: Sequence[Column], pipeline: FeaturePipeline) -> Iterator[Trend]:
    for column in columns:
        name = short(visible(column.name), MAX_NAME)
        if isinstance(column, Categories):
            places = values_in(table, column)
            found = [_correlation(axis, places == place) for place in range(min(len(column.values), MAX_VALUES))]
            best = int(np.abs(found).argmax())
            trait = short(f"{name} {column.values[best]}", MAX_NAME)
            yield Trend(found[best], f"less often {trait}", f"more often {trait}")
        elif not column.is_slot:  # An embedding's slots tell a reader nothing.
            values = numbers_in(table, column, pipeline)
            is_present = ~np.isnan(values)
            correlation = _correlation(axis[is_present], _ranks(values[is_present]))
            lower, higher = ("earlier", "later") if column.is_moment else ("lower", "higher")
            yield Trend(correlation, f"{lower} {name}", f"{higher} {name}")


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their middle rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    varies = len(first) and first.min() < first.max() and second.min() < second.max()
    return float(np.corrcoef(first, second)[0, 1]) if varies else 0
