"""Fitting the steps of numeric columns: each one's origin, scale and stand-in for missing values."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.quantiles import column_quantiles
from daskclust.engine.rounding import round_reproducibly
from daskclust.errors import InputError
from daskclust.features import numeric
from daskclust.features.auto_scale import with_auto_scale
from daskclust.features.column_stats import ColumnStats, TableStats, column_stats
from daskclust.features.completeness import complete_rows
from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.features.steps import Points, Scale, Sphere, Step, UnitLength, for_missing
from daskclust.features.weights import weights_of
from daskclust.geometry.globe import EARTH_KM
from daskclust.io.arrow_types import is_list
from daskclust.io.geometry_columns import geometry_of
from daskclust.io.packing import MIN_COLUMNS
from daskclust.io.source import Source
from daskclust.options import Missing, Scaling

LARGEST_FLOAT32, LARGEST_FLOAT64 = 1e15, 1e140  # Beyond these, sums of squares overflow.


@dataclass(frozen=True)
class PipelineFitter:
    column_weights: dict[str, float]
    scale: Scaling = None
    missing: Missing = "skip"
    unit_length: bool = False
    on_globe: bool = False
    """Whether a geometry column by itself is put on the globe, where distances are chords in kilometres."""

    def fit(self, source: Source) -> FeaturePipeline:
        columns = list(self.column_weights)
        check_usable(present := column_stats(source, columns))
        stats = complete_rows(source, columns) if self.missing == "skip" else present
        pipeline = self.from_stats(stats, source.schema)
        if self.scale == "auto":
            return with_auto_scale(pipeline, source, present)
        if self.scale != "robust" or not (scalars := [column for column in pipeline.numbers if column.is_scalar]):
            return pipeline
        blocks = source.tables(columns).map(_before_steps, pipeline, scalars)
        quartiles = column_quantiles(blocks, [0.25, 0.5, 0.75]).T.tolist()
        numbers = self._columns(stats, source.schema, {c.name: own for c, own in zip(scalars, quartiles, strict=True)})
        return FeaturePipeline(columns, numbers, self.missing, pipeline.dtype, pipeline.row_steps)

    def from_stats(self, stats: TableStats, schema: pa.Schema) -> FeaturePipeline:
        """Without a pass, and so with standard scaling at most."""
        numbers = self._columns(stats, schema, {})
        if self.on_globe and len(numbers) == 1 and numbers[0].is_points:
            globe = [Sphere(numbers[0].axes, [0, 0]), Scale(1 / EARTH_KM, 1)]
            return FeaturePipeline(list(stats), numbers, self.missing, "float64", globe)
        reach = max(stats[column.name].reach * column.scale.factor for column in numbers)
        kinds, is_wide = [schema.field(name).type for name in stats], sum(c.width for c in numbers) >= MIN_COLUMNS
        is_single = all(numeric.is_single_precision(kind) or (is_wide and numeric.is_byte(kind)) for kind in kinds)
        is_single = is_single and 1 / LARGEST_FLOAT32 < reach < LARGEST_FLOAT32
        row_steps: list[Step] = [UnitLength()] if self.unit_length else []
        return FeaturePipeline(list(stats), numbers, self.missing, "float32" if is_single else "float64", row_steps)

    def _columns(
        self, stats: TableStats, schema: pa.Schema, quartiles: Mapping[str, list[float]]
    ) -> list[NumberColumn]:
        return [
            self._points(name, own, is_on_globe=self.on_globe and len(stats) == 1)
            if geometry_of(schema.field(name))
            else self._column(schema.field(name), own, quartiles.get(name))
            for name, own in stats.items()
        ]

    def _points(self, name: str, stats: ColumnStats, is_on_globe: bool) -> NumberColumn:
        """Off the globe they are a flat map, with one scale both ways."""
        if self.unit_length:
            raise InputError(f"column {name!r} holds places, which the cosine metric does not suit. Leave it unset")
        deviation = np.sqrt(stats.scatter / (stats.weight or 1))
        mean = round_reproducibly(stats.mean, deviation)
        steps = for_missing(self.missing, name, mean.tolist())
        if is_on_globe:
            return NumberColumn(name, False, 2, None, 0, [*steps, Points(1), Scale(1, 1)])
        flat = Points(float(np.cos(np.radians(mean[0]))))
        spread = float(round_reproducibly(np.hypot(*flat.apply(deviation)))) if self.scale else 1
        scale = Scale(1 if stats.is_constant else spread, self.column_weights[name] ** 0.5)
        return NumberColumn(name, False, 2, None, 0, [*steps, flat, scale])

    def _column(self, field: pa.Field, stats: ColumnStats, quartiles: list[float] | None) -> NumberColumn:
        # Directions are measured from zero, so rows that become unit vectors are never shifted.
        origin, width = 0 if self.unit_length else stats.origin, max(stats.widths, default=1)
        deviation = np.sqrt(stats.scatter / (stats.weight or 1))
        is_scaled = self.scale and not is_list(field.type) and not stats.is_constant
        spread = float(round_reproducibly(deviation[0])) if is_scaled else 1
        fill = np.resize(round_reproducibly(stats.mean, deviation) + (stats.origin - origin), width).tolist()
        if quartiles:  # A column with no interquartile range keeps its deviation.
            lower, median, upper = quartiles
            spread, fill = (upper - lower) or spread, [median]

        steps = for_missing(self.missing, field.name, fill)
        steps.append(Scale(spread or 1, self.column_weights[field.name] ** 0.5))
        return NumberColumn(field.name, is_list(field.type), width, numeric.time_unit(field.type), origin, steps)


def check_usable(stats: TableStats) -> None:
    for name, own in stats.items():
        if len(own.widths) > 1:
            raise InputError(
                f"column {name!r} holds lists of {min(own.widths)} to {max(own.widths)} numbers. "
                "Give them one length, or leave the column out"
            )
        if not own.n_rows:
            raise InputError("every row's weight is zero. At least one must be above zero")
        if not own.n_present:
            raise InputError(f"column {name!r} has no finite value. Leave it out")
        if own.reach > LARGEST_FLOAT64:
            raise InputError(f"column {name!r} reaches {own.reach:.3g}, too large to square. Set such values to null")


def _before_steps(table: pa.Table, pipeline: FeaturePipeline, columns: list[NumberColumn]) -> Block:
    rows = np.hstack([column.read(table) for column in columns])
    block = Block(np.where(np.isfinite(rows), rows, np.nan), weights_of(table))
    return block.take(pipeline.encode(table).is_placed) if pipeline.missing == "skip" else block
