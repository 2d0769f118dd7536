"""Which columns to cluster, when the user names none."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block, distinct_rows, merge_samples
from daskclust.errors import InputError, listed
from daskclust.features.column_stats import ColumnStats, column_stats
from daskclust.features.point_columns import GEOMETRY, find_points, geometries, is_one_geometry, why_not_places
from daskclust.features.roles import CALENDAR, CODE, non_quantities
from daskclust.io import arrow_types
from daskclust.io.arrays import to_numpy
from daskclust.io.source import Source, is_result
from daskclust.options import Columns

ID_NAME = re.compile(r"(?i:(^|[_\s.-])(id|uuid|guid))$|[a-z](Id|ID)$")
LATITUDE = re.compile(r"(?i:(?<![a-z])lat(itude)?)(?![a-z])|Lat(itude)?$")
LONGITUDE = re.compile(r"(?i:(?<![a-z])(lon|lng|long|longitude))(?![a-z])|(Lon|Lng|Long|Longitude)$")
EMBEDDING_WIDTH = 32  # Shorter lists are more often a few measurements.
UNIT_TOLERANCE = 0.005  # Half precision keeps a unit vector well within this.
ID_SAMPLE = 1024  # Values. If a column has any repeats to speak of, so many show one.
EXPECTED_REPEATS = 10  # Random values would repeat this often, so that none doing so is no accident.
MAX_ID_SPACING = 50  # Among sparser values, even the sample would not show that many.


@dataclass
class ColumnSelection:
    columns: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each column that was not chosen was left out."""
    codes: list[str] = field(default_factory=list)
    """Columns of numbers that were found to be categories."""

    def drop(self, reasons: Mapping[str, str]) -> None:
        self.left_out.update(reasons)
        self.columns = [name for name in self.columns if name not in reasons]

    def keep(self, columns: list[str], why_not_others: str) -> None:
        """Just these, even if they were left out."""
        self.drop({name: why_not_others for name in self.columns if name not in columns})
        self.columns, self.left_out = columns, {name: why for name, why in self.left_out.items() if name not in columns}

    def left_out_as(self, reason: str) -> list[str]:
        return [name for name, why in self.left_out.items() if why == reason]

    def weigh(self, weights: Mapping[str, float] | Sequence[float] | None, source: Source) -> dict[str, float]:
        """Each column's weight, from a mapping or a list. A column of weight zero is left out."""
        if weights is not None and not isinstance(weights, Mapping):
            if len(weights) != len(self.columns):
                raise InputError(f"column_weights needs one weight for each of {listed(self.columns)}")
            weights = dict(zip(self.columns, weights, strict=True))
        by_name = {name: float(weight) for name, weight in (weights or {}).items()}
        if stray := [
            name for name, own in by_name.items() if name not in (self.columns if own else source.schema.names)
        ]:
            raise InputError(f"column_weights names {listed(stray)}, but the columns are {listed(self.columns)}")
        if bad := [name for name, weight in by_name.items() if not 0 <= weight < np.inf]:
            raise InputError(f"the weight of column {listed(bad)} must be a finite number, zero or more")
        self.drop({name: "weighted zero" for name, weight in by_name.items() if weight == 0})
        return {name: by_name.get(name, 1.0) for name in self.columns}

    def require_any(self, kind: str) -> None:
        if not self.columns:
            reasons = "; ".join(f"{name!r} is {why}" for name, why in list(self.left_out.items())[:30])
            raise InputError(f"there is no {kind} column to cluster ({reasons}). Name the columns to use")


def as_names(columns: Columns) -> list[str]:
    """Column names, from one name or several. An array's columns go by their numbers."""
    return [] if columns is None else [columns] if isinstance(columns, str) else [str(name) for name in columns]


def _named_like_coordinates(names: Sequence[str]) -> list[str] | None:
    """Latitude and longitude, if one column is named like each."""
    latitudes, longitudes = (list(filter(pattern.search, names)) for pattern in (LATITUDE, LONGITUDE))
    return latitudes + longitudes if len(latitudes) == len(longitudes) == 1 and latitudes != longitudes else None


def find_coordinates(names: Sequence[str]) -> list[str] | None:
    """The same where nobody said that there are any. Then the names must match: not `p99_lat` and `long_calls`."""
    pair = _named_like_coordinates(names)
    return pair if pair and LATITUDE.sub("", pair[0]).lower() == LONGITUDE.sub("", pair[1]).lower() else None


def coordinate_pairs(names: Sequence[str]) -> list[list[str]]:
    """Every such pair, as where a trip has two ends."""
    named = product(filter(LATITUDE.search, names), filter(LONGITUDE.search, names))
    return list(filter(None, map(find_coordinates, named)))


def are_coordinates(source: Source, columns: Sequence[str]) -> bool:
    """Whether the columns are just a latitude and a longitude, by their names and their values."""
    pair = find_coordinates(columns) if len(columns) == 2 else None
    if pair is None or not all(arrow_types.is_number(source.schema.field(name).type) for name in pair):
        return False
    found = column_stats(source, pair).values()
    ranges = [np.abs(np.array([stats.low, stats.high]) + float(stats.origin)).max() for stats in found]
    return ranges[0] <= 90 and ranges[1] <= 360


def are_places(source: Source, columns: Sequence[str]) -> bool:
    return is_one_geometry(source, columns) or are_coordinates(source, columns)


def keep_coordinates(source: Source, selection: ColumnSelection, is_named: bool) -> None:
    """Leave just a point column, or latitude and longitude in that order: by their names, or else as given."""
    names = selection.columns
    if is_one_geometry(source, names):
        return
    kept = _named_like_coordinates(names)
    if not kept and (points := find_points(source, selection.left_out_as(GEOMETRY))):
        kept = [points]
    elif len(kept := kept or names) != 2:
        raise InputError(
            "haversine needs two columns, latitude and longitude in degrees, or one of points. "
            f"Name them, out of {listed(names)}"
        )
    if is_named and (len(names) != 2 or geometries(source, names)):
        raise InputError(f"haversine takes just latitude and longitude, or one column of points, not {listed(names)}")
    selection.keep(kept, "not a coordinate")


def candidates(source: Source, columns: Columns, exclude: Columns) -> ColumnSelection:
    """The named columns, or else all that are data rather than structure, less the excluded ones."""
    names, excluded = as_names(columns), as_names(exclude)
    source.require([*names, *excluded])
    if len(set(names)) < len(names):
        raise InputError(f"a column is named twice in {listed(names)}")
    selection = ColumnSelection(source.schema.names if columns is None else names)
    if columns is None:
        selection.drop(source.structural)
        results = [name for name in selection.columns if name == "cluster" or is_result(source.schema.field(name))]
        selection.drop(dict.fromkeys(results, "an earlier result"))
        selection.drop(dict.fromkeys(geometries(source, selection.columns), GEOMETRY))
    selection.drop(dict.fromkeys(excluded, "excluded"))
    return selection


def choose_numeric(source: Source, columns: Columns, exclude: Columns) -> ColumnSelection:
    selection = candidates(source, columns, exclude)
    if columns is None and source.named:
        kinds = {name: source.schema.field(name).type for name in selection.columns}
        selection.drop(
            {
                name: "categorical" if arrow_types.is_category(kind) else f"not numeric ({kind})"
                for name, kind in kinds.items()
                if not arrow_types.is_number(kind)
            }
        )
        unfit = unfit_numbers(source, selection.columns)
        if len(unfit) == len(selection.columns):
            shapes = selection.left_out_as(GEOMETRY)
            if points := find_points(source, shapes):
                selection.drop(unfit)
                selection.keep([points], "not a coordinate")
                return selection
            selection.drop({name: why_not_places(source, name) or GEOMETRY for name in shapes})
            # These will do if there is nothing better.
            unfit = {name: why for name, why in unfit.items() if why not in ("constant", CODE, CALENDAR)}
        selection.drop(unfit)
        if embedding := find_embedding(source, selection.columns):
            others = [*selection.columns, *selection.left_out_as("categorical")]
            selection.drop({name: "beside an embedding" for name in others if name != embedding})
    return selection


def find_embedding(source: Source, columns: Sequence[str]) -> str | None:
    """The one column of long lists, if there is just one. Its slots have no units to weigh other columns by."""
    lists = [name for name in columns if arrow_types.is_list(source.schema.field(name).type)]
    long = [name for name, own in column_stats(source, lists).items() if max(own.widths, default=0) >= EMBEDDING_WIDTH]
    return long[0] if len(long) == 1 else None


def has_unit_rows(source: Source, column: str) -> bool:
    """By the mean squared length, which no other kind of row has so near 1 by chance."""
    stats = column_stats(source, [column])[column]
    mean_square = ((stats.mean + float(stats.origin)) ** 2).sum() + stats.scatter.sum() / (stats.weight or 1)
    return bool(abs(mean_square - 1) < UNIT_TOLERANCE)


def unfit_numbers(source: Source, columns: Sequence[str]) -> dict[str, str]:
    """The numeric columns that would only blur the clusters, with the reason for each."""
    found = column_stats(source, columns)
    integers = [name for name in columns if pa.types.is_integer(source.schema.field(name).type)]
    ids = {name for name in integers if ID_NAME.search(name)}
    ids |= _never_repeating(source, [name for name in integers if name not in ids and _is_crowded(found[name])])
    reasons = {name: _why_unfit(stats, name in ids) for name, stats in found.items()}
    unfit = {name: why for name, why in reasons.items() if why}
    return unfit | non_quantities(source, [name for name in columns if name not in unfit])


def _why_unfit(stats: ColumnStats, is_id: bool) -> str | None:
    if len(stats.widths) > 1:
        return "a list of varying length"
    if 2 * stats.n_present < stats.n_rows:
        return "mostly null"
    if stats.is_constant:
        return "constant"
    return "ID-like" if is_id else None


def _is_crowded(stats: ColumnStats) -> bool:
    """Whether so many integers share so short a range that, unless they are IDs, some must repeat."""
    count, span = stats.n_present, float((stats.high - stats.low).max()) + 1
    return count <= span <= count * min(count / (2 * EXPECTED_REPEATS), MAX_ID_SPACING)


def _never_repeating(source: Source, columns: Sequence[str]) -> set[str]:
    if new := [name for name in columns if name not in source.known.repeats]:
        samples = source.read(new).map(_sample_values).reduce(_merge_samples, "Looking for IDs")
        source.known.repeats.update(
            {name: bool((sample.weights > 1).any()) for name, sample in zip(new, samples, strict=True)}
        )
    return {name for name in columns if not source.known.repeats[name]}


def _sample_values(table: pa.Table) -> list[Block]:
    values = [to_numpy(column.drop_null().cast(pa.int64(), safe=False)) for column in table.columns]
    return [distinct_rows(Block(column[:, None], np.ones(len(column))), ID_SAMPLE) for column in values]


def _merge_samples(samples: list[list[Block]]) -> list[Block]:
    return [merge_samples(ID_SAMPLE, list(column)) for column in zip(*samples, strict=True)]
