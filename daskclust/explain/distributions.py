"""How each column is distributed in each cluster, estimated from the sample. IDs are never described."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.explain.picture import within_one
from daskclust.features import numeric
from daskclust.features.categories import TEXT, encoded_whole
from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.features.roles import is_code_name
from daskclust.features.selection import ID_NAME
from daskclust.features.steps import LimitTails
from daskclust.formatting import degrees, number, visible
from daskclust.geometry.division import divide_or_zero
from daskclust.io import arrow_types

QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
MIN_ROWS = 5  # Fewer rows than this would be shown rather than summarised.
MAX_VALUES, MIN_COVERED = 60, 0.3  # If a column's 60 commonest values cover less than this, it is IDs or free text.
MAX_SLOTS = 6  # Of a list column: those that differ most between clusters.
MAX_CODES = 12  # Integers with no more distinct values are categories.
MAX_DISTINCT = 0.98  # Integers with a larger share of distinct values are serial numbers.
LONG_NUMBER = 1e6  # From here, a number may be one row's phone or account number.
LARGEST = 1e300  # Beyond this, sums and the margins of an axis overflow. Such values stand for infinity in practice.
MAX_MISSING = 0.5  # If more of a cluster lacks a number, the median of the rest is not the cluster's.
ID_VALUE = re.compile(r"\S@\S|[0-9a-fA-F-]{16}|[0-9]{7}")


class Groups(NamedTuple):
    """The sampled rows, which come sorted by cluster, and how many rows each stands for."""

    cluster: np.ndarray
    weights: np.ndarray
    count: int  # type: ignore[assignment]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.searchsorted(self.cluster, np.arange(1, self.count)))


@dataclass(frozen=True)
class Numbers:
    name: str
    is_clustered: bool
    strength: np.ndarray
    """From 0 to 1: how well the column tells each cluster from the rest."""
    quantiles: np.ndarray
    """NaN for a cluster that has too few values, or mostly lacks one."""
    missing: np.ndarray
    """The share of each cluster that has no finite value. Zero for a cluster too small to describe."""
    rank: np.ndarray
    """The share of all rows that lie below each cluster's median."""
    deviation: np.ndarray
    """Each cluster's mean, in standard deviations from the overall one, on the scale that was clustered."""
    unit: str | None = None
    is_slot: bool = False
    is_coordinate: bool = False

    @property
    def is_moment(self) -> bool:
        return self.unit is not None and not self.unit.startswith("duration")

    def spell(self, value: float, step: float = 0) -> str:
        """With only the digits that matter beside `step`."""
        if self.is_coordinate:
            return degrees(value)
        if self.unit:
            try:
                with np.errstate(invalid="raise"):
                    text, later = map(str, numeric.spell(np.array([value, value + step / 4]), self.unit))
            except (OverflowError, FloatingPointError):  # Beyond any calendar, as a stand-in for "never" can be.
                return f"{number(value)} {self.unit.partition('[')[2].rstrip(']')}"
            spans_days = not self.unit.startswith(("duration", "time3", "time6")) and text[:10] != later[:10]
            return text[:10] if spans_days else text.removesuffix(" 00:00:00")
        if not self.is_clustered and abs(value) >= LONG_NUMBER:
            step = max(step, abs(value) / 10)
        text = number(round(value, 1 - int(np.floor(np.log10(step)))), 15) if step > 0 else number(value)
        return text.replace(",", "") if "year" in self.name.lower() and value < 10_000 else text

    def typical(self) -> list[str | None] | list[float]:
        """Each cluster's median."""
        medians = self.quantiles[:, 2]
        return [self.spell(x) if np.isfinite(x) else None for x in medians] if self.unit else medians.tolist()


@dataclass(frozen=True)
class Categories:
    name: str
    is_clustered: bool
    strength: np.ndarray
    values: list[str]
    shares: np.ndarray
    """Clusters by values."""
    overall: np.ndarray
    telling: np.ndarray
    """For each cluster, the value that sets it apart most, or its commonest if none does."""
    top_shares: np.ndarray
    """The share of each cluster's commonest value, even if that is not among those that may be shown."""

    def typical(self) -> list[str | None]:
        """Each cluster's commonest value. A runner-up never stands in for one that may not be shown."""
        return [
            self.values[row.argmax()] if row.any() and row.max() == top else None
            for row, top in zip(self.shares, self.top_shares, strict=True)
        ]


Column = Numbers | Categories


def measurable(values: np.ndarray) -> np.ndarray:
    """In double precision, with NaN for what is infinite or as good as infinite."""
    values = values.astype(float)
    return np.where(np.abs(values) <= LARGEST, values, np.nan)


def profile_column(name: str, column: pa.ChunkedArray, groups: Groups, pipeline: FeaturePipeline) -> Iterator[Column]:
    is_clustered, is_category = name in pipeline.columns, name in pipeline.categories
    if ID_NAME.search(name) and not is_clustered:
        return
    if is_category or arrow_types.is_category(column.type):
        yield from _categories(name, column, groups, is_clustered)
        return
    unit = numeric.time_unit(column.type)
    width = max(numeric.list_lengths(column), default=1) if arrow_types.is_list(column.type) else 1
    matrix = numeric.as_matrix(column, numeric.relative(numeric.flat_values(column, name, unit), 0), name, width)
    if pa.types.is_integer(column.type) and not is_clustered:
        n_distinct = len(np.unique(matrix))
        if n_distinct <= MAX_CODES:
            yield from _categories(name, column, groups, is_clustered)
        is_serial = n_distinct > MAX_DISTINCT * (len(column) - column.null_count)
        if n_distinct <= MAX_CODES or is_serial or is_code_name(name):
            return
    matrix = measurable(matrix)
    if not arrow_types.is_list(column.type):
        fitted = next((own for own in pipeline.numbers if own.name == name), None)
        values, shaped = _as_clustered(matrix[:, 0], fitted if fitted and fitted.unit == unit else None)
        yield from _numbers(name, values, shaped, groups, is_clustered, unit)
        return
    means = np.array([np.nan_to_num(part).sum(axis=0) / len(part) for part in groups.split(matrix) if len(part)])
    for slot in np.sort(np.argsort(-within_one(means).var(axis=0), kind="stable")[:MAX_SLOTS]):
        yield from _numbers(f"{name}[{slot}]", matrix[:, slot], matrix[:, slot], groups, is_clustered, is_slot=True)


def numbers_in(table: pa.Table, column: Numbers, pipeline: FeaturePipeline) -> np.ndarray:
    """A described column's value in each row of a sample, or NaN."""
    if column.name not in table.column_names:  # It is one of several numbers in a clustered column.
        whole, slot = pipeline.slots[pipeline.axes.index(column.name)]
        return measurable(whole.read(table)[:, slot]) + float(whole.origin)
    fitted = next((own for own in pipeline.numbers if own.name == column.name and own.unit == column.unit), None)
    return _as_clustered(measurable(numeric.read_matrix(table[column.name], column.name, column.unit)[:, 0]), fitted)[0]


def values_in(table: pa.Table, column: Categories) -> np.ndarray:
    """Each row's place among a described column's values. One that is not shown has the place after the last."""
    values, places = encoded_whole(table[column.name], column.name)
    shown = {value: place for place, value in enumerate(column.values)}
    texts = [*values.cast(TEXT).to_pylist(), None]
    return np.array([shown.get(visible(text), len(column.values)) for text in texts])[places]


def profile_points(table: pa.Table, fitted: NumberColumn, groups: Groups) -> Iterator[Column]:
    for axis, values in zip(fitted.axes, fitted.read(table).T, strict=True):
        yield from _numbers(axis, values, values, groups, is_clustered=True)


def _as_clustered(values: np.ndarray, fitted: NumberColumn | None) -> tuple[np.ndarray, np.ndarray]:
    """Without placeholders; and on the scale that was clustered, where a long tail does not dwarf all else."""
    if fitted is None or not any(isinstance(step, LimitTails) for step in fitted.steps):
        return values, values
    relative = values - float(fitted.origin)
    values = np.where(fitted.is_usable(relative[:, None]), values, np.nan)
    return values, fitted.apply(np.nan_to_num(relative)[:, None])[:, 0]


def _numbers(
    name: str,
    values: np.ndarray,
    shaped: np.ndarray,
    groups: Groups,
    is_clustered: bool,
    unit: str | None = None,
    is_slot: bool = False,
) -> Iterator[Numbers]:
    present = ~np.isnan(values)
    sizes = np.bincount(groups.cluster, minlength=groups.count)
    missing = np.where(sizes >= MIN_ROWS, divide_or_zero(np.bincount(groups.cluster, ~present, groups.count), sizes), 0)
    values, shaped, groups = (
        values[present],
        shaped[present],
        Groups(groups.cluster[present], groups.weights[present], groups.count),
    )
    if len(values) < MIN_ROWS or (values.min() == values.max() and not is_clustered):
        return
    parts = [np.sort(part) for part in groups.split(values)]
    shown = np.array([len(part) >= MIN_ROWS for part in parts]) & (missing <= MAX_MISSING)
    quantiles, inside = np.full((groups.count, len(QUANTILES)), np.nan), np.zeros(groups.count)
    for cluster in np.flatnonzero(shown):
        part = parts[cluster]
        low, *_, high = quantiles[cluster] = part[(QUANTILES * len(part)).astype(int)]
        inside[cluster] = ((part >= low) & (part <= high)).mean()
    order = np.argsort(values)
    below = np.concatenate([[0], groups.weights[order].cumsum()]) / groups.weights.sum()
    under, through = (below[np.searchsorted(values[order], quantiles, side=side)] for side in ("left", "right"))

    own_share = np.bincount(groups.cluster, groups.weights, groups.count) / groups.weights.sum()
    others_inside = (through[:, -1] - under[:, 0] - own_share * inside) / np.maximum(1 - own_share, 1e-12)
    strength = np.where(shown & (own_share < 1 - 1e-9), np.clip(inside - others_inside, 0, 1), 0)

    scaled = (shaped - shaped.min()) / (np.ptp(shaped) or 1)
    centred = scaled - np.average(scaled, weights=groups.weights)
    means = np.bincount(groups.cluster, centred, groups.count) / np.maximum(list(map(len, parts)), 1)
    deviation = np.where(shown, means / (np.sqrt(np.average(centred**2, weights=groups.weights)) or 1), np.nan)
    rank = (under[:, 2] + through[:, 2]) / 2
    yield Numbers(name, is_clustered, strength, quantiles, missing, rank, deviation, unit, is_slot)


def _categories(name: str, column: pa.ChunkedArray, groups: Groups, is_clustered: bool) -> Iterator[Categories]:
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return
    values, places = encoded_whole(column, name)
    n_values = len(values) + 1
    totals = np.bincount(places, groups.weights, n_values)
    common = np.flatnonzero(np.bincount(places, minlength=n_values) >= MIN_ROWS)
    common = common[np.argsort(-totals[common], kind="stable")][: 5 * MAX_VALUES]
    if totals[common[common < len(values)][:MAX_VALUES]].sum() < MIN_COVERED * totals[:-1].sum():
        return
    texts = pa.concat_arrays([values.cast(TEXT), pa.nulls(1, TEXT)]).take(common).to_pylist()
    is_safe = np.array([not ID_VALUE.search(text or "") for text in texts], bool)
    common, texts = common[is_safe], [visible(text) for text, ok in zip(texts, is_safe, strict=True) if ok]
    if not len(common) or totals.max() == totals.sum():
        return

    slots = np.full(n_values, len(common))
    slots[common] = np.arange(len(common))
    cells = groups.cluster * (len(common) + 1) + slots[places]
    counts = np.bincount(cells, minlength=groups.count * (len(common) + 1)).reshape(groups.count, -1)
    n_sampled = counts.sum(axis=1)
    shares = divide_or_zero(counts[:, :-1], n_sampled[:, None])
    sizes = np.bincount(groups.cluster, groups.weights, groups.count)[:, None]
    n_others = sizes.sum() - sizes
    other_shares = divide_or_zero(totals[common] - shares * sizes, n_others)
    shares[n_sampled < MIN_ROWS] = 0
    excess = np.where(n_others > 0, shares - other_shares, 0)
    top_counts = np.array([np.unique_counts(part).counts.max(initial=0) for part in groups.split(places)])
    strength, overall = excess.max(axis=1).clip(0, 1), totals[common] / totals.sum()
    telling = np.where(strength > 0, excess.argmax(axis=1), shares.argmax(axis=1))
    top_shares = divide_or_zero(top_counts, n_sampled)
    yield Categories(name, is_clustered, strength, texts, shares, overall, telling, top_shares)
