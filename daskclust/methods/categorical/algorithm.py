"""Coupled k-modes and k-prototypes: k-means under distances that are learnt from co-occurrence."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.records import join_records
from daskclust.errors import InputError
from daskclust.explain.method_charts import MethodCharts
from daskclust.features.category_selection import choose_categorical, choose_mixed, keep_categories
from daskclust.features.fit_pipeline import PipelineFitter
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.row_sample import summarise
from daskclust.features.selection import ColumnSelection
from daskclust.features.value_counts import Counts, count_values
from daskclust.features.value_orders import value_orders
from daskclust.features.vocabulary import Vocabulary
from daskclust.features.votes import SAME_CATEGORY, copy_groups, vote_of
from daskclust.formatting import decisions_on
from daskclust.io.source import Source
from daskclust.methods.algorithm import Algorithm, Clusters
from daskclust.methods.categorical import frames, growth, passes
from daskclust.methods.categorical.centres import Centres, CostModel, Totals, add_totals
from daskclust.methods.categorical.choose_k import DEFAULT_MAX_K, choose_k, choose_mixed_k
from daskclust.methods.categorical.coupling import (
    Coupling,
    along_order,
    are_dependent,
    couple,
    euclidean,
    mutual_information,
)
from daskclust.methods.categorical.iterate import Outcome, iterate
from daskclust.methods.categorical.novelty import Earlier
from daskclust.methods.categorical.parameters import (
    MAX_AUTO_CLUSTERS,
    MAX_TOTALS,
    CoupledParameters,
    KModesParameters,
    KPrototypesParameters,
)
from daskclust.methods.categorical.peaks import peak_start
from daskclust.methods.categorical.predictor import CheapestCentre
from daskclust.methods.categorical.seeding import as_points, searched_start, summary_size
from daskclust.methods.categorical.sizes import finish, large_start
from daskclust.methods.parameters import k_bounds
from daskclust.methods.size_limit import account_for_k, size_limit
from daskclust.model import version_1
from daskclust.model.cost_table import CostTable
from daskclust.model.diagnostics import Note
from daskclust.model.model import Model
from daskclust.options import Scaling

TRACE = 1e-9  # Of a row. This much of the past keeps a cluster with no new rows in its place, under its number.


class Variant(NamedTuple):
    """Where the two methods, and the published one, differ."""

    is_cado: bool = False
    by_mode: bool = False
    by_peaks: bool = False
    scale: Scaling = None
    gamma: float | None = None
    by_segments: bool = False


class CoupledState(NamedTuple):
    cooccurrence: np.ndarray
    coupling: Coupling
    cost_model: CostModel
    costs: list[float]
    """After each pass."""


CoupledModel = Model[CheapestCentre, CoupledState]
CoupledClusters = Clusters[CheapestCentre, CoupledState]


class Coupled(Algorithm[Any, CheapestCentre, CoupledState]):
    records = CheapestCentre, Centres, Totals, CoupledState, Coupling, CostModel

    @abstractmethod
    def variant(self, parameters: Any) -> Variant: ...

    @abstractmethod
    def choose(self, source: Source, parameters: Any) -> tuple[ColumnSelection, list[str]]:
        """The columns, and those of them that are numbers."""

    def fit(self, source: Source, parameters: CoupledParameters) -> CoupledClusters:
        variant, (selection, numbers) = self.variant(parameters), self.choose(source, parameters)
        pipeline, counts, notes = _fit_pipeline(source, selection, numbers, parameters, variant.scale)
        _check_size(parameters, pipeline)
        blocks, weight, n_rows = passes.load_blocks(source, pipeline, counts)
        pipeline, blocks, cooccurrence = passes.in_canonical_order(pipeline, blocks)
        pipeline = _with_shared_votes(pipeline, cooccurrence) if variant.scale == "auto" else pipeline
        state = _learn_distances(pipeline, cooccurrence, variant)

        k, k_choice = parameters.given_k(), None
        low, high = _k_bounds(parameters, weight, weight / n_rows)
        summary = summarise(blocks, summary_size(k or high), weight)
        if k is None:
            k, k_choice = (choose_mixed_k if variant.by_segments else choose_k)(state.cost_model, summary, low, high)
        limit, n_wanted = size_limit(parameters, k, weight), min(k, len(summary.rows))
        starter = peak_start if variant.by_peaks else searched_start
        if limit.is_strict and k_choice and k_choice.case != "overlapping":  # Small groups merge, and no other is cut.
            start = starter(state.cost_model, summary, n_wanted)
        else:
            k = min(n_wanted, int(weight / limit.weight)) if limit.is_strict else n_wanted
            start = large_start(state.cost_model, summary, k, starter, limit)
        assign = partial(passes.assign_all, blocks)
        found = _clusters(pipeline, state, finish(state.cost_model, start, assign, summary, parameters.max_iter, limit))
        on_k, k_choice = account_for_k(parameters, len(found.sizes), n_wanted, k_choice, limit.is_strict)
        notes += on_k
        positions = np.hstack([-found.predictor.totals.frequencies, found.predictor.centres.means.T])
        return replace(found, left_out=selection.left_out, notes=notes, k_choice=k_choice).largest_first(positions)

    def update(
        self, model: CoupledModel, source: Source, parameters: CoupledParameters
    ) -> tuple[CoupledClusters, np.ndarray]:
        kept, known_pairs = 1 - parameters.forgetting, model.state.cooccurrence
        if (parameters.given_k() or 0) > len(model.clusters.ids):
            _check_size(parameters, model.pipeline)
        counts = count_values(source, model.pipeline.categories)
        vocabulary, positions = model.pipeline.vocabulary.extended(counts, parameters.max_categories)
        if model.pipeline.missing == "impute":  # Earlier nulls count for the value that filled them.
            earlier = kept * growth.widened(known_pairs.diagonal(), positions, vocabulary.size)
            vocabulary, moved = vocabulary.commonest_first(earlier + vocabulary.weights_in(counts))
            positions = moved[positions]
        pipeline = replace(model.pipeline, vocabulary=vocabulary)
        widen = partial(growth.widened, positions=positions, size=vocabulary.size)
        blocks, weight, n_rows = passes.load_blocks(source, pipeline, counts)
        earlier_pairs = widen(widen(known_pairs).T)
        cooccurrence = kept * earlier_pairs + passes.count_cooccurrence(blocks, vocabulary)
        state = _learn_distances(pipeline, cooccurrence, self.variant(parameters))

        old = model.predictor.totals._replace(frequencies=widen(model.predictor.totals.frequencies))
        past, known, at_least = old.times(np.maximum(kept, TRACE / old.sizes)), old, parameters.given_k()
        summary = summarise(blocks, summary_size(at_least) if at_least else growth.SUMMARY_SIZE, weight)
        if at_least is None:
            at_least, at_most = _k_bounds(parameters, weight + past.sizes.sum(), weight / n_rows)
            doubtful = passes.largest_fractional_weight(blocks) if source.is_weighted else 0
            batch = growth.Batch(summary, n_rows, source.is_weighted, doubtful)
            # The batch is judged against the earlier rows as they were, before any forgetting.
            known = growth.with_new_groups(state.cost_model, Earlier(old, earlier_pairs), batch, at_most)
        known = growth.with_owed_groups(state.cost_model, known, summary, at_least)
        added = known.take(np.arange(len(old.sizes), len(known.sizes)))
        start, past = join_records([past, added]), join_records([past, added.times(TRACE / 1000)])
        max_iter = max(parameters.max_iter, 2)  # The centres of a first pass know nothing of the batch.
        outcome = iterate(state.cost_model, start, partial(passes.assign_all, blocks), summary, max_iter, past)
        found = _clusters(pipeline, state, outcome)
        return found, growth.moves(state.cost_model, old, found.predictor.totals)

    def cost_table(self, predictor: CheapestCentre) -> CostTable:
        centres = predictor.centres
        return CostTable(centres.offsets, centres.table[:-1].T, centres.means.T, centres.tie_order())

    def part_of(self, model: CoupledModel, rows: Block, labels: np.ndarray) -> CheapestCentre:
        totals = model.state.cost_model.tally(rows, labels, int(labels.max()) + 1)
        return CheapestCentre(model.state.cost_model.centres(totals), totals)

    def updated_part(
        self, before: CoupledModel, after: CoupledModel, part: CheapestCentre, sizes: np.ndarray, rows: Block
    ) -> CheapestCentre:
        vocabulary, cost_model = after.pipeline.vocabulary, after.state.cost_model
        positions = vocabulary.positions_of(before.pipeline.vocabulary)
        past = part.totals._replace(frequencies=growth.widened(part.totals.frequencies, positions, vocabulary.size))
        past = past.times(np.maximum(sizes, TRACE) / past.sizes)
        totals = add_totals([past, cost_model.centres(past).totals(rows)])
        return CheapestCentre(cost_model.centres(totals), totals)

    def is_structured(self, model: CoupledModel) -> bool | None:
        """Classes show as dependence between columns. Numbers alone could still hold clusters."""
        if k_choice := model.diagnostics.k_choice:
            return k_choice.structured
        if are_dependent(model.state.cooccurrence, model.pipeline.vocabulary.starts[:-1]):
            return True
        return None if model.pipeline.numbers or len(model.pipeline.categories) < 2 else False

    def typical_values(self, model: CoupledModel) -> dict[str, Any]:
        return frames.centre_values(model.pipeline, model.state.cost_model, model.predictor.totals, readable=True)

    def diagnostics(self, model: CoupledModel) -> dict[str, Any]:
        costs, shares = model.state.costs, frames.mode_shares(model.pipeline, model.predictor.totals)
        return {"inertia": costs[-1], "n_iter": len(costs), "mode_shares": shares}

    def charts(self, model: CoupledModel) -> MethodCharts:
        return MethodCharts(nmi=frames.nmi_table(model.pipeline, model.state.coupling.nmi))

    def as_points(self, model: CoupledModel, rows: np.ndarray) -> np.ndarray:
        return as_points(model.state.cost_model, Block(rows, np.ones(len(rows))))

    def read_version_1(self, saved: dict[str, Any]) -> CoupledModel:
        own, pipeline = saved["state"], version_1.read_layout(saved["state"]["layout"])
        cost_model = CostModel(
            own["weighted_distances"], own["together"].diagonal(), pipeline.n_numbers, own["by_mode"]
        )
        state = CoupledState(own["together"], Coupling(own["nmi"], own["distances"]), cost_model, own["costs"])
        totals = Totals(**own["totals"])
        return version_1.read_model(saved, pipeline, CheapestCentre(cost_model.centres(totals), totals), state)


class KModes(Coupled):
    def variant(self, parameters: KModesParameters) -> Variant:
        return Variant(
            parameters.dissimilarity == "cado", parameters.centers == "mode", parameters.init == "density-peaks"
        )

    def choose(self, source: Source, parameters: KModesParameters) -> tuple[ColumnSelection, list[str]]:
        return choose_categorical(source, parameters.columns, parameters.exclude), []


class KPrototypes(Coupled):
    def variant(self, parameters: KPrototypesParameters) -> Variant:
        return Variant(scale=parameters.scale, gamma=parameters.gamma, by_segments=parameters.criterion == "auto")

    def choose(self, source: Source, parameters: KPrototypesParameters) -> tuple[ColumnSelection, list[str]]:
        return choose_mixed(source, parameters.columns, parameters.exclude, parameters.categorical)


def _fit_pipeline(
    source: Source, selection: ColumnSelection, numbers: list[str], parameters: CoupledParameters, scale: Scaling
) -> tuple[FeaturePipeline, dict[str, Counts], list[Note]]:
    weights = selection.weigh(parameters.column_weights, source)
    counts = count_values(source, [name for name in selection.columns if name not in numbers])
    is_named = parameters.columns is not None or not source.named
    orders = value_orders(source, list(counts))
    categories, notes = keep_categories(selection, counts, weights, orders, parameters.max_categories, is_named)
    selection.require_any("usable")
    number_weights = {name: weights[name] for name in selection.columns if name in numbers}
    pipeline = FeaturePipeline([], [], parameters.missing)
    if number_weights:
        pipeline = PipelineFitter(number_weights, scale, parameters.missing).fit(source)
    names = {
        "Taken as categories, since they are codes": [name for name in selection.columns if name in selection.codes],
        "Kept in their order": [category.name for category in categories if category.order is not None],
    }
    pipeline = replace(
        pipeline,
        columns=selection.columns,
        dtype="float64",
        vocabulary=Vocabulary(categories),
        is_numeric=False,
        decisions=pipeline.decisions + decisions_on(names),
    )
    if parameters.missing == "impute":
        pipeline = passes.ready_to_impute(source, pipeline, counts)
    return pipeline, counts, list(map(Note, notes))


def _check_size(parameters: CoupledParameters, pipeline: FeaturePipeline) -> None:
    k = max(count if isinstance(count, int) else 0 for count in (parameters.n_clusters, parameters.fine))
    width = pipeline.vocabulary.size + pipeline.n_numbers
    if k > (most := max(MAX_TOTALS // max(width, 1), MAX_AUTO_CLUSTERS)):
        raise InputError(
            f"with {width:,} category values and numbers there can be at most {most:,} clusters, not {k:,}. "
            "Ask for fewer, or lower max_categories"
        )


def _with_shared_votes(pipeline: FeaturePipeline, cooccurrence: np.ndarray) -> FeaturePipeline:
    vocabulary = pipeline.vocabulary
    if len(vocabulary.categories) < 2:
        return pipeline
    nmi = mutual_information(cooccurrence, vocabulary.starts[:-1].tolist())
    copies = [sorted(own, key=pipeline.columns.index) for own in copy_groups(vocabulary.columns, nmi > SAME_CATEGORY)]
    categories = [own._replace(weight=own.weight * vote_of(own.name, copies)) for own in vocabulary.categories]
    return replace(pipeline, vocabulary=Vocabulary(categories), copies=pipeline.copies + copies)


def _learn_distances(pipeline: FeaturePipeline, cooccurrence: np.ndarray, variant: Variant) -> CoupledState:
    vocabulary = pipeline.vocabulary
    nmi, distances = couple(cooccurrence, vocabulary.spans, published=variant.is_cado)
    distances = distances if variant.by_mode else list(map(euclidean, distances))
    for place, (category, span) in enumerate(zip(vocabulary.categories, vocabulary.spans, strict=True)):
        if category.order is not None and not variant.is_cado:
            distances[place] = along_order(distances[place], category.ranks(), cooccurrence.diagonal()[span])
    weighted = [table * category.weight for table, category in zip(distances, vocabulary.categories, strict=True)]
    cost_model = CostModel(weighted, cooccurrence.diagonal(), pipeline.n_numbers, variant.by_mode)
    if variant.gamma:  # An average category gets this variance, beside a standardised number's 1.
        shares, pairs = cost_model.shares(cost_model.counts), zip(distances, vocabulary.spans, strict=True)
        variance = sum(shares[span] @ table @ shares[span] / 2 for table, span in pairs) / max(len(distances), 1)
        cost_model = replace(cost_model, distances=[table * variant.gamma / (variance or 1) for table in weighted])
    return CoupledState(cooccurrence, Coupling(nmi, distances), cost_model, [])


def _k_bounds(parameters: CoupledParameters, weight: float, row_weight: float) -> tuple[int, int]:
    """Weights below one are shares rather than counts, and say nothing of how many clusters the rows can bear."""
    return k_bounds(parameters.k_range, weight / min(row_weight, 1), DEFAULT_MAX_K, MAX_AUTO_CLUSTERS)


def _clusters(pipeline: FeaturePipeline, state: CoupledState, outcome: Outcome) -> CoupledClusters:
    held = np.flatnonzero(outcome.assigned.sizes)
    predictor = CheapestCentre(state.cost_model.centres(totals := outcome.basis.take(held)), totals)
    return Clusters(pipeline, predictor, state._replace(costs=outcome.costs), outcome.assigned.sizes[held])
