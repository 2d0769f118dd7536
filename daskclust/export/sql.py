"""A model as one query, which gives a table's rows the labels that `predict` would."""

from collections.abc import Sequence

import numpy as np

from daskclust.errors import InputError, listed
from daskclust.export.dialects import DIALECTS, double
from daskclust.export.features import Features, encode, squared
from daskclust.export.query import Query, case, total
from daskclust.features.pipeline import FeaturePipeline
from daskclust.methods.registry import METHODS
from daskclust.model.cost_table import CostTable
from daskclust.model.levels import Level, level_column
from daskclust.model.model import Model
from daskclust.model.names import name_column, name_of
from daskclust.model.predictor import NOISE, UNPLACED, Predictor

MAX_FEATURES, MAX_CENTRES = 512, 1000  # Each is a column of a stage, and PostgreSQL allows 1,664.
MAX_CHARACTERS = 1_000_000  # BigQuery's limit on a query.
MAX_TERMS = 25_000  # Of all the costs together. Each takes about 40 characters, so more would pass that limit.


def to_sql(model: Model, dialect: str = "duckdb", table: str = "data", label_column: str = "cluster") -> str:
    """All the table's columns, and then each level's labels, with their names if it has any."""
    if dialect not in DIALECTS:
        raise InputError(f"there is no dialect {dialect!r}, only {listed(DIALECTS)}")
    main = _cost_table(model, model.predictor)
    _check_size(model)
    query = Query(DIALECTS[dialect], model.inputs.columns)
    features = encode(query, model.pipeline)
    (cheapest,) = _cheapest(query, "main", model.pipeline, features, [main])
    (position,) = query.name_all("position", [f"CASE WHEN {features.is_placed} THEN {cheapest} ELSE {UNPLACED} END"])

    added = {}
    for name, level in model.levels.items():
        column = level_column(label_column, name)
        place = _place_in_parts(query, name, model, features, position) if level.parts else position
        added[column] = _label(place, level)
        if level.names:
            labels = dict(enumerate([UNPLACED, NOISE, *level.ids[level.members].tolist()], UNPLACED))
            names = {own: query.dialect.text(name_of(level.names, label)) for own, label in labels.items()}
            added[name_column(column)] = case(place, names)
    if taken := [name for name in model.pipeline.columns if name.lower() in map(str.lower, added)]:
        raise InputError(f"the table already has a column {taken[0]!r}. Choose another name with --label-column")
    if len(text := query.select(added, table)) > MAX_CHARACTERS:
        raise _too_large(f"its query would have {len(text):,} characters", MAX_CHARACTERS)
    return text


def _cost_table(model: Model, predictor: Predictor) -> CostTable:
    method = METHODS[model.method]
    if (table := method.algorithm.cost_table(predictor)) is None:
        raise InputError(
            f"SQL cannot hold a model of {method.title}, which labels a row by searching stored rows, not by "
            "comparing centres. Use daskclust predict, or --format rules for an approximation"
        )
    return table


def _cheapest(
    query: Query, stem: str, pipeline: FeaturePipeline, features: Features, tables: Sequence[CostTable]
) -> list[str]:
    """For each table, the position of the row's cheapest cluster."""
    clusters = [(table, position) for table in tables for position in table.tie_order.tolist()]
    names = iter(query.name_all(f"{stem}_cost", (_cost(query, pipeline, features, *own) for own in clusters)))
    costs = [{next(names): position for position in table.tie_order.tolist()} for table in tables]
    lowest = query.name_all(
        f"{stem}_least", (f"LEAST({', '.join(own)})" if len(own) > 1 else min(own) for own in costs)
    )
    found = []
    for table, own, least in zip(tables, costs, lowest, strict=True):
        position = case(least, own)
        is_cut = np.isfinite(table.cutoff)
        found.append(
            f"CASE WHEN {least} > {double(table.cutoff)} THEN {NOISE} ELSE {position} END" if is_cut else position
        )
    return found


def _cost(query: Query, pipeline: FeaturePipeline, features: Features, table: CostTable, position: int) -> str:
    terms = [double(table.offsets[position])] if table.offsets[position] else []
    zero = query.dialect.as_double("0")  # It makes floats of the other branches, which PostgreSQL reads as decimals.
    for code, span in zip(features.codes, pipeline.vocabulary.spans, strict=True):
        terms.append(case(code, dict(enumerate(map(double, table.value_costs[position, span]))), zero))
    return total(terms + [squared(x, at) for x, at in zip(features.numbers, table.centres[position], strict=True)])


def _place_in_parts(query: Query, name: str, model: Model, features: Features, position: str) -> str:
    """From the row's main cluster to its place among all the parts' clusters."""
    parts = model.levels[name].parts
    starts = np.cumsum([0, *(part.n_clusters for part in parts)])
    tables = {i: _cost_table(model, part.predictor) for i, part in enumerate(parts) if part.predictor}
    places = {i: str(start) for i, start in enumerate(starts[:-1])}
    for i, within in zip(tables, _cheapest(query, name, model.pipeline, features, [*tables.values()]), strict=True):
        places[i] += f" + {within}"
    return query.name_all(f"{name}_place", [case(position, places, position)])[0]


def _label(place: str, level: Level) -> str:
    """Negative places are labels already."""
    return case(place, {i: label for i, label in enumerate(level.ids[level.members].tolist()) if label != i}, place)


def _check_size(model: Model) -> None:
    pipeline = model.pipeline
    n_centres = len(model.clusters.ids) + sum(len(level.members) for level in model.levels.values() if level.parts)
    for column in pipeline.numbers:
        if column.width > MAX_FEATURES:
            raise _too_large(f"column {column.name!r} holds lists of {column.width:,} numbers", MAX_FEATURES)
    if pipeline.width > MAX_FEATURES:
        raise _too_large(f"it has {pipeline.width:,} features", MAX_FEATURES)
    if n_centres > MAX_CENTRES:
        raise _too_large(f"it has {n_centres:,} centres", MAX_CENTRES)
    if (n_terms := n_centres * (size := pipeline.vocabulary.size + pipeline.n_numbers)) > MAX_TERMS:
        raise _too_large(f"its {n_centres:,} centres of {size:,} numbers each make {n_terms:,} terms", MAX_TERMS)


def _too_large(reason: str, limit: int) -> InputError:
    return InputError(
        f"SQL cannot hold this model: {reason}, and the limit is {limit:,}. Fit a smaller one, or use daskclust predict"
    )
