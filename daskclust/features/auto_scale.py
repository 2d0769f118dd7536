"""`scale="auto"`: the steps that a careful analyst would give each column, and the reasons in words."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.features.column_stats import ColumnStats, TableStats
from daskclust.features.numeric import is_single_precision
from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.features.row_sample import representative_rows
from daskclust.features.shaping import Shape, Values, find_placeholders, find_shape
from daskclust.features.steps import Placeholders, Scale, Step, for_missing
from daskclust.features.votes import copy_groups, near_copies, vote_of
from daskclust.features.weights import weights_of
from daskclust.formatting import decisions_on, visible
from daskclust.io.source import Source
from daskclust.options import Missing

SAMPLE_ROWS, SAMPLE_VALUES = 8192, 2_000_000  # Quantiles to about 1%. The second holds a wide sample to 16 MB.
MAX_GAP_FACTOR = 4  # Times the least. It outweighs a dozen columns of noise; with no limit, no other would count.
WILD = 30  # Deviations past the limit of a tail. No column that is merely skewed reaches this once it is logged.


class _Plan(NamedTuple):
    column: NumberColumn
    placeholders: dict[float, float]
    """As the user wrote them, and as they are read."""
    shape: Shape
    median: float
    wild_values: list[float]


def with_auto_scale(pipeline: FeaturePipeline, source: Source, stats: TableStats) -> FeaturePipeline:
    """Lists, points and constant columns keep their steps."""
    columns = [column for column in pipeline.numbers if column.is_scalar and not stats[column.name].is_constant]
    if not columns:
        return pipeline
    fullest = max((stats[column.name] for column in columns), key=lambda own: own.n_present)
    names = [column.name for column in columns]
    without_steps = FeaturePipeline(names, [replace(column, steps=[]) for column in columns], pipeline.missing)
    blocks = source.tables(names).map(_raw_block, without_steps)
    sample = representative_rows(
        blocks, min(SAMPLE_ROWS, SAMPLE_VALUES // len(columns)), fullest.n_rows, fullest.weight
    )
    plans, shaped = [], []
    for column, values in zip(columns, sample.rows.T, strict=True):
        kind, own = source.schema.field(column.name).type, stats[column.name]
        plans.append(plan := _plan(column, Values.of(values, sample.weights), own, kind, pipeline.missing))
        shaped.append(plan.shape.apply(Placeholders(list(plan.placeholders.values())).apply(values)))
    copies = copy_groups(names, near_copies(np.column_stack(shaped), sample.weights))
    gap_factors = np.array([plan.shape.gap_factor for plan in plans])
    gap_factors = np.minimum(gap_factors, MAX_GAP_FACTOR * gap_factors.min()).tolist()
    fitted = {
        plan.column.name: _with_steps(plan, gap_factor * vote_of(plan.column.name, copies) ** 0.5, pipeline.missing)
        for plan, gap_factor in zip(plans, gap_factors, strict=True)
    }
    return replace(
        pipeline,
        numbers=[fitted.get(column.name, column) for column in pipeline.numbers],
        copies=copies,
        decisions=_decisions(plans),
        notes=_notes(plans),
    )


def _raw_block(table: pa.Table, without_steps: FeaturePipeline) -> Block:
    rows = without_steps.join_numbers(table)
    if not (is_finite := np.isfinite(rows)).all():
        rows[~is_finite] = np.nan  # Equal rows must have equal bits.
    return Block(rows, weights_of(table)).counted()


def _plan(column: NumberColumn, values: Values, stats: ColumnStats, kind: pa.DataType, missing: Missing) -> _Plan:
    origin, extremes = float(column.origin), np.array([stats.low.item(), stats.high.item()])
    if len(values.values) < 2:  # The sample missed the few rows that differ.
        values = Values.of(np.append(values.values, extremes), np.append(values.weights, [1, 1]))
    placeholders = {}
    if missing != "error" and not column.unit:
        # The sample may have missed the extremes.
        with_ends = Values.of(np.append(values.values, extremes) + origin, np.append(values.weights, [0, 0]))
        found = find_placeholders(with_ends, is_single_precision(kind))
        placeholders = {written: held - origin for written, held in found.items()}
    if len((rest := values.take(~np.isin(values.values, list(placeholders.values())))).values) > 1:
        values = rest
    shape = find_shape(values, origin)
    ends = shape.log.apply(extremes) if shape.log else extremes
    is_wild = np.abs(ends - ends.clip(shape.tails.low, shape.tails.high)) > WILD * shape.tails.unit
    wild = [x + origin for x in extremes[is_wild].tolist() if not np.isclose(x, list(placeholders.values())).any()]
    return _Plan(column, placeholders, shape, float(values.quantiles([0.5])[0]), wild)


def _with_steps(plan: _Plan, factor: float, missing: Missing) -> NumberColumn:
    column, shape = plan.column, plan.shape
    steps: list[Step] = [Placeholders(list(plan.placeholders.values()))] if plan.placeholders else []
    steps += for_missing(missing, column.name, [plan.median])
    if shape.log:
        steps.append(shape.log)
    scale = Scale(shape.tails.unit, column.scale.root_weight * factor)
    return replace(column, steps=[*steps, shape.tails, scale])


def _decisions(plans: list[_Plan]) -> list[str]:
    names = {
        "Put on a log scale, for a long tail": [plan.column.name for plan in plans if plan.shape.log],
        "Given more weight, for clear gaps": [plan.column.name for plan in plans if plan.shape.gap_factor > 1],
    }
    return decisions_on(names)


def _notes(plans: list[_Plan]) -> list[str]:
    placeholders = [f"{value:.15g} in {visible(plan.column.name)}" for plan in plans for value in plan.placeholders]
    wild = [
        f"{plan.column.spell(value)} in {visible(plan.column.name)}" for plan in plans for value in plan.wild_values
    ]
    found = {
        "Read as missing, since it looks like a placeholder (standard scaling would keep it)": placeholders,
        "Extreme, and so limited in its pull on the clusters": wild,
    }
    return decisions_on(found)
