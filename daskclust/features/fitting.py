"""Fitting a Space: each column's origin, scale and stand-in for missing values."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.quantiles import column_quantiles
from daskclust.engine.rounding import round_reproducibly
from daskclust.errors import InputError
from daskclust.features import numeric
from daskclust.features.column_stats import ColumnStats, TableStats, column_stats
from daskclust.features.completeness import check_directions, complete_rows
from daskclust.features.pipeline import Feature, Space
from daskclust.features.weights import weights_of
from daskclust.io import arrow_types
from daskclust.io.source import Source

LARGEST = {"float32": 1e15, "float64": 1e140}  # Beyond these, sums of squares overflow.


@dataclass(frozen=True)
class Recipe:
    """What a user asks of a space, before any data is seen."""

    column_weights: dict[str, float]
    scale: str | None = None
    missing: str = "skip"
    unit_length: bool = False

    def __post_init__(self) -> None:
        if self.scale not in (None, "standard", "robust"):
            raise InputError(f"scale must be None, 'standard' or 'robust', not {self.scale!r}")

    def fit(self, source: Source, count_zeros: bool = True) -> Space:
        """A caller that counts the placed rows in a pass of its own can save one here, without `count_zeros`."""
        columns = list(self.column_weights)
        found = column_stats(source, columns)
        self.check(found)
        space = self.from_survey(complete_rows(source, columns) if self.missing == "skip" else found, source.schema)
        space = self._robust(space, source) if self.scale == "robust" else space
        if self.unit_length and count_zeros:
            check_directions(source, space)
        return space

    def check(self, found: TableStats) -> None:
        for name, moments in found.items():
            if len(moments.widths) > 1:
                raise InputError(
                    f"column {name!r} holds lists of {min(moments.widths)} to {max(moments.widths)} numbers. "
                    "Give them one length, or leave the column out"
                )
            if not moments.n_rows:
                raise InputError("every row's weight is zero. At least one must be above zero")
            if not moments.n_present:
                raise InputError(f"column {name!r} has no finite value. Leave it out")
            if (largest := max(-moments.low.min(), moments.high.max())) > LARGEST["float64"]:
                raise InputError(f"column {name!r} reaches {largest:.3g}, too large to square. Set such values to null")

    def from_survey(self, found: TableStats, schema: pa.Schema) -> Space:
        features = [self._feature(schema.field(name), moments) for name, moments in found.items()]
        reach = [max(-m.low.min(), m.high.max()) * f.factor for f, m in zip(features, found.values(), strict=True)]
        single = all(numeric.is_single_precision(schema.field(name).type) for name in found)
        fits = 1 / LARGEST["float32"] < max(reach) < LARGEST["float32"]
        return Space(features, self.missing, self.unit_length, "float32" if single and fits else "float64")

    def _feature(self, field: pa.Field, moments: ColumnStats) -> Feature:
        is_list = arrow_types.is_list(field.type)
        deviation = np.sqrt(moments.scatter / (moments.weight or 1))
        spread = (
            float(round_reproducibly(deviation[0])) if self.scale and not is_list and not moments.is_constant else 1
        )
        # Directions are measured from zero, so rows that become unit vectors are never shifted.
        origin = 0 if self.unit_length else moments.origin
        fill = np.resize(
            round_reproducibly(moments.mean, deviation) + (moments.origin - origin), max(moments.widths, default=1)
        )
        factor = self.column_weights[field.name] ** 0.5 / (spread or 1)
        return Feature(field.name, is_list, numeric.time_unit(field.type), origin, factor, fill.tolist())

    def _robust(self, space: Space, source: Source) -> Space:
        """Divide by the interquartile range and fill with the median. Without a range, keep the deviation."""
        scalars = [feature for feature in space.features if not feature.is_list]
        if not scalars:
            return space
        blocks = source.tables(space.columns).map(_unscaled, space, scalars)
        low, medians, high = column_quantiles(blocks, [0.25, 0.5, 0.75])
        robust = {
            f.name: replace(f, fill=[median], factor=self.column_weights[f.name] ** 0.5 / span if span else f.factor)
            for f, median, span in zip(scalars, medians.tolist(), (high - low).tolist(), strict=True)
        }
        return replace(space, features=[robust.get(feature.name, feature) for feature in space.features])


def _unscaled(table: pa.Table, space: Space, features: list[Feature]) -> Block:
    rows = np.hstack([feature.read(table) for feature in features])
    block = Block(np.where(np.isfinite(rows), rows, np.nan), weights_of(table))
    return block.take(space.encode(table)[1]) if space.missing == "skip" else block
