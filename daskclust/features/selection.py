"""Which columns to cluster, when the user names none."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block, distinct_rows, join_blocks
from daskclust.errors import InputError, listed
from daskclust.features.column_stats import ColumnStats, column_stats
from daskclust.io import arrow_types
from daskclust.io.source import Source, is_result

ID_NAME = re.compile(r"(?i:(^|[_\s.-])(id|uuid|guid))$|[a-z](Id|ID)$")
LATITUDE = re.compile(r"(?i:(?<![a-z])lat(itude)?)(?![a-z])|Lat(itude)?$")
LONGITUDE = re.compile(r"(?i:(?<![a-z])(lon|lng|long|longitude))(?![a-z])|(Lon|Lng|Long|Longitude)$")
ID_SAMPLE = 1024


@dataclass
class ColumnSelection:
    columns: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each column that was not chosen was left out."""

    def drop(self, reasons: Mapping[str, str]) -> None:
        self.left_out.update(reasons)
        self.columns = [name for name in self.columns if name not in reasons]

    def require_any(self, kind: str) -> None:
        if not self.columns:
            reasons = "; ".join(f"{name!r} is {why}" for name, why in list(self.left_out.items())[:30])
            raise InputError(f"there is no {kind} column to cluster ({reasons}). Name the columns to use")


def as_names(columns: Any) -> list[str]:
    """Column names, from one name or several. An array's columns go by their numbers."""
    return [] if columns is None else [columns] if isinstance(columns, str) else [str(name) for name in columns]


def named_like_coordinates(names: Sequence[str]) -> list[str] | None:
    """Latitude and longitude, if one column is named like each."""
    latitudes, longitudes = (list(filter(pattern.search, names)) for pattern in (LATITUDE, LONGITUDE))
    return latitudes + longitudes if len(latitudes) == len(longitudes) == 1 and latitudes != longitudes else None


def find_coordinates(names: Sequence[str]) -> list[str] | None:
    """The same where nobody said that there are any. Then the names must match: not `p99_lat` and `long_calls`."""
    pair = named_like_coordinates(names)
    return pair if pair and LATITUDE.sub("", pair[0]).lower() == LONGITUDE.sub("", pair[1]).lower() else None


def are_coordinates(source: Source, columns: Sequence[str]) -> bool:
    """Whether the columns are just a latitude and a longitude, by their names and their values."""
    pair = find_coordinates(columns) if len(columns) == 2 else None
    if pair is None or not all(arrow_types.is_number(source.schema.field(name).type) for name in pair):
        return False
    found = column_stats(source, pair).values()
    ranges = [np.abs(np.array([moments.low, moments.high]) + float(moments.origin)).max() for moments in found]
    return ranges[0] <= 90 and ranges[1] <= 360


def candidates(source: Source, columns: Any, exclude: Any) -> ColumnSelection:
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
    selection.drop(dict.fromkeys(excluded, "excluded"))
    return selection


def choose_numeric(source: Source, columns: Any, exclude: Any) -> ColumnSelection:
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
        if len(unfit) == len(selection.columns):  # Rows that are all equal still make one cluster.
            unfit = {name: why for name, why in unfit.items() if why != "constant"}
        selection.drop(unfit)
    return selection


def unfit_numbers(source: Source, columns: Sequence[str]) -> dict[str, str]:
    """The numeric columns that would only blur the clusters, with the reason for each."""
    found = column_stats(source, columns)
    integers = [name for name in columns if pa.types.is_integer(source.schema.field(name).type)]
    ids = {name for name in integers if ID_NAME.search(name)}
    ids |= _never_repeating(source, [name for name in integers if name not in ids and _is_crowded(found[name])])
    reasons = {name: _why_unfit(moments, name in ids) for name, moments in found.items()}
    return {name: why for name, why in reasons.items() if why}


def weights_by_column(weights: Any, selection: ColumnSelection, known: Collection[str]) -> dict[str, float]:
    """Each chosen column's weight, from a mapping or a list. A column of weight zero is left out."""
    if weights is None:
        weights = {}
    elif not hasattr(weights, "items"):
        if len(weights) != len(selection.columns):
            raise InputError(f"column_weights needs one weight for each of {listed(selection.columns)}")
        weights = dict(zip(selection.columns, weights, strict=True))
    by_name = {str(name): float(weight) for name, weight in weights.items()}
    if stray := [name for name, w in by_name.items() if name not in (selection.columns if w else known)]:
        raise InputError(f"column_weights names {listed(stray)}, but the columns are {listed(selection.columns)}")
    if bad := [name for name, weight in by_name.items() if not 0 <= weight < np.inf]:
        raise InputError(f"the weight of column {listed(bad)} must be a finite number, zero or more")
    selection.drop({name: "weighted zero" for name, weight in by_name.items() if weight == 0})
    return {name: by_name.get(name, 1.0) for name in selection.columns}


def _why_unfit(moments: ColumnStats, is_id: bool) -> str | None:
    if len(moments.widths) > 1:
        return "a list of varying length"
    if 2 * moments.n_present < moments.n_rows:
        return "mostly null"
    if moments.is_constant:
        return "constant"
    return "ID-like" if is_id else None


def _is_crowded(moments: ColumnStats) -> bool:
    """Whether so many integers share so short a range that, unless they are IDs, some must repeat."""
    count, span = moments.n_present, float((moments.high - moments.low).max()) + 1
    return count <= span <= count * min(count / 20, 50)


def _never_repeating(source: Source, columns: Sequence[str]) -> set[str]:
    if new := [name for name in columns if name not in source.repeats]:
        samples = source.read(new).map(_sample_values).reduce(_merge_samples, "Looking for IDs")
        source.repeats.update(
            {name: bool((sample.weights > 1).any()) for name, sample in zip(new, samples, strict=True)}
        )
    return {name for name in columns if not source.repeats[name]}


def _sample_values(table: pa.Table) -> list[Block]:
    values = [column.drop_null().cast(pa.int64(), safe=False).to_numpy() for column in table.columns]
    return [distinct_rows(Block(column[:, None], np.ones(len(column))), ID_SAMPLE) for column in values]


def _merge_samples(samples: list[list[Block]]) -> list[Block]:
    return list(map(partial(distinct_rows, size=ID_SAMPLE), map(join_blocks, zip(*samples, strict=True))))
