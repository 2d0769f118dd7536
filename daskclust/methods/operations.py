"""Fitting, updating, describing and loading a model of any method. The job and the estimators both sit on these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np

from daskclust.engine.partitions import numbered
from daskclust.errors import InputError
from daskclust.explain.profile import Profile
from daskclust.explain.tally import Tallier, Tally
from daskclust.features.completeness import require_most_placed
from daskclust.formatting import display
from daskclust.io.ledger.ledger import Ledger, NewRows
from daskclust.io.source import Source
from daskclust.io.storage import PathLike
from daskclust.methods.algorithm import Clusters
from daskclust.methods.levels import with_levels, with_updated_levels
from daskclust.methods.method import Method
from daskclust.methods.parameters import NestingParameters, Parameters
from daskclust.methods.registry import METHODS
from daskclust.model.diagnostics import Changes, Diagnostics, Note
from daskclust.model.labeller import Labeller
from daskclust.model.levels import MAIN, Level
from daskclust.model.model import Inputs, Model
from daskclust.model.model_file import from_document, read_document
from daskclust.model.predictor import Predictor

NOTABLE_MOVE = 0.1  # Of a cluster's radius. Sampling alone moves the mean of a hundred rows about this far.
NEW_HEADLINE_MOVE = 0.5  # After a move of half its radius, what was said of a cluster may no longer hold.
EMPTY_SHARE = 1e-3  # Of the mean size. Forgetting leaves a deserted cluster a trace of weight, never zero.


@dataclass(frozen=True)
class Fit:
    """A model, with what only the process that fitted it has."""

    model: Model
    exact_predictor: Predictor | None = None
    workspace: object = None
    warnings: tuple[str, ...] = ()
    labels: np.ndarray | None = None

    def labeller(self, level: str = MAIN) -> Labeller:
        """For the rows that were fitted."""
        return replace(self.model.labeller(level), predictor=self.exact_predictor or self.model.predictor)

    def keep_numbers_of(self, previous: Model, source: Source) -> tuple[Self, np.ndarray]:
        """Renumbered and named after an earlier model; and the new number of each cluster, in their old order."""
        ids, next_id = self.model.inherited_ids(previous, source)
        exact = self.exact_predictor and self.exact_predictor.reordered(np.argsort(ids))
        model = self.model.renumbered(ids, next_id)
        model = model.named(previous.clusters.names | model.clusters.names)
        for name in sorted(model.levels.keys() & previous.levels.keys() - {MAIN}):
            model = model.renumbered(*model.inherited_ids(previous, source, name), name)
        return replace(self, model=model, exact_predictor=exact, labels=None), ids


def checked_parameters(method: Method, values: Mapping[str, Any]) -> Any:
    """An instance of the method's own class of parameters."""
    parameters = method.parameters(**plain(values))
    parameters.check()
    return parameters


def fit(method: Method, source: Source, values: Mapping[str, Any]) -> Fit:
    parameters = checked_parameters(method, values)
    return as_fit(method, source, parameters, method.algorithm.fit(source, parameters))


def as_fit(method: Method, source: Source, parameters: Parameters, found: Clusters) -> Fit:
    model = Model(
        method=method.name,
        parameters={own.name: getattr(parameters, own.name) for own in fields(parameters)},
        inputs=Inputs(source.schema.names, source.named, found.left_out, source.weight_column),
        pipeline=found.pipeline,
        predictor=found.predictor,
        state=found.state,
        levels={MAIN: Level.of(found.sizes)},
        diagnostics=Diagnostics(),
        ledger=Ledger(),
    )
    notes = [*map(Note, found.pipeline.notes), *found.notes]
    if isinstance(parameters, NestingParameters):
        model, on_levels = with_levels(method.algorithm, model, found, source, parameters)
        notes += on_levels
    if method.can_update:
        model = replace(model, ledger=model.new_rows(source).ledger)
    model = replace(model, diagnostics=Diagnostics([note.text for note in notes], found.k_choice))
    warnings = tuple(note.text for note in notes if note.is_warning)
    return Fit(model, found.exact_predictor, found.workspace, warnings, found.labels)


def update(model: Model, new: NewRows, weights: Any, values: Mapping[str, Any]) -> Model:
    """Learn from a batch's new rows, under the parameters `values`. Columns, scaling and cluster numbers stay."""
    method, before = METHODS[model.method], model.clusters
    parameters, moves = checked_parameters(method, values), np.zeros(len(before.ids))
    k_choice = model.diagnostics.k_choice
    if not new.is_empty:
        source = model.align(new.source).weighted(model.inputs.weight_column if weights is None else weights)
        found, moves = method.algorithm.update(model, source, parameters)
        after = replace(model, pipeline=found.pipeline, predictor=found.predictor, state=found.state)
        has_moved = set(before.ids[moves >= NEW_HEADLINE_MOVE].tolist())
        headlines = {cluster: own for cluster, own in before.headlines.items() if cluster not in has_moved}
        after = after.with_level(MAIN, replace(before.grown(found.sizes), headlines=headlines))
        model = with_updated_levels(method.algorithm, model, after, source, 1 - parameters.forgetting)
        k_choice = found.k_choice or k_choice
    ids, sizes = model.clusters.ids, model.clusters.sizes
    changes = Changes(
        moved={str(ids[i]): round(float(moves[i]), 3) for i in np.flatnonzero(moves >= NOTABLE_MOVE)},
        appeared=ids[len(before.ids) :].tolist(),
        emptied=ids[sizes < min(1, EMPTY_SHARE * sizes.mean())].tolist(),
        files_seen_before=new.n_files_seen,
    )
    return replace(model, diagnostics=Diagnostics([], k_choice, changes), ledger=new.ledger)


def profile(
    model: Model, source: Source, level: str = MAIN, text_column: str | None = None, totals: Sequence[str] = ()
) -> Profile:
    """Label the rows, and summarise them by cluster, in one pass."""
    tallier = Tallier.plan(model.labeller(level), model.level(level), source, text_column=text_column, totals=totals)
    columns = list(dict.fromkeys([*tallier.sampled, *totals]))
    tables = numbered(source.read(columns), source.lengths(columns))
    tally = tables.map(tallier.label_and_tally).reduce_rows(tallier.merge, "Describing clusters")
    require_most_placed(tally.n_unplaced, tally.n_rows, tally.gaps)
    return profile_of(model, tally, level, text_column)


def profile_of(model: Model, tally: Tally, level: str = MAIN, text_column: str | None = None) -> Profile:
    if tally.sample is None:
        raise InputError("a column has a type or a value that cannot be sampled")
    as_points, clusters = partial(METHODS[model.method].algorithm.as_points, model), model.levels[level]
    sample = tally.sample.by_label()
    return Profile(
        tally, sample, clusters.ids, model.pipeline, as_points, clusters.headlines, text_column, names=clusters.names
    )


def load_model(url: PathLike) -> Model:
    document = read_document(url)
    if (method := METHODS.get(document.get("method", ""))) is None:
        raise InputError(f"{display(url)} holds a method that this release lacks. Upgrade daskclust")
    if document["format_version"] == 1:
        return method.algorithm.read_version_1(document)
    return from_document(document, method.algorithm.records)


def plain(value: Any) -> Any:
    """Parameters as JSON can hold them, whatever arrays, series or frames they came as."""
    is_frame = hasattr(value, "columns")
    if hasattr(value, "items") and not is_frame:
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, str) or not np.iterable(value):
        return value.item() if isinstance(value, np.generic | np.ndarray) else value
    return [plain(item) for item in (np.asarray(value) if is_frame else value)]
