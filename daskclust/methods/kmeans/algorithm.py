"""Variable-grid k-means: reduce the rows to weighted cells, search those thoroughly, and finish on all rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.records import join_records
from daskclust.explain.outlines import Footprint
from daskclust.features.column_stats import counted_rows
from daskclust.features.completeness import complete_rows
from daskclust.features.fit_pipeline import PipelineFitter
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.selection import choose_numeric
from daskclust.geometry.cells import Cells, as_cells, merge, pool
from daskclust.geometry.groups import typical_radius
from daskclust.geometry.incomplete import assign_with_gaps, filled, has_gaps
from daskclust.io.source import Source
from daskclust.methods.algorithm import Algorithm
from daskclust.methods.kmeans import incremental
from daskclust.methods.kmeans.cell_summary import cached_blocks, mean_bwps, summarise_rows
from daskclust.methods.kmeans.choose_k import Chosen, Rescore, choose_k, has_structure_up_to
from daskclust.methods.kmeans.finish import as_clusters, finish, given_centres, make_solver, shaped
from daskclust.methods.kmeans.footprint import footprint_of
from daskclust.methods.kmeans.grid import cell_budget, sweep_budget
from daskclust.methods.kmeans.initializer import Initializer
from daskclust.methods.kmeans.lloyd import without_passes
from daskclust.methods.kmeans.many import fit_many, is_many, update_many
from daskclust.methods.kmeans.one_pass import summarise_once
from daskclust.methods.kmeans.parameters import MAX_SEARCHED, Criterion, KMeansParameters
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.methods.kmeans.product import product_seeds
from daskclust.methods.kmeans.start import Start, find_start, guarded, large_enough
from daskclust.methods.kmeans.state import KMeansClusters, KMeansModel, KMeansState
from daskclust.methods.kmeans.topics import choose_topics
from daskclust.methods.parameters import k_bounds
from daskclust.methods.size_limit import size_limit
from daskclust.model import version_1
from daskclust.model.cost_table import CostTable

MAX_TESTED_CLUSTERS = 256  # The test against chance clusters noise too, which costs as much again.


class KMeans(Algorithm[KMeansParameters, NearestCentre, KMeansState]):
    records = NearestCentre, KMeansState, Cells

    def fit(self, source: Source, parameters: KMeansParameters) -> KMeansClusters:
        selection = choose_numeric(source, parameters.columns, parameters.exclude)
        weights = selection.weigh(parameters.column_weights, source)
        selection.require_any("numeric")
        is_cosine = parameters.metric == "cosine"
        fitter = PipelineFitter(weights, parameters.scale, parameters.missing, is_cosine, on_globe=True)
        found = (_fit_in_passes if parameters.strategy == "passes" else _fit_in_one_pass)(source, fitter, parameters)
        return replace(found, left_out=selection.left_out).largest_first(found.predictor.centres)

    def update(
        self, model: KMeansModel, source: Source, parameters: KMeansParameters
    ) -> tuple[KMeansClusters, np.ndarray]:
        pipeline, old, earlier = model.pipeline, model.predictor.centres, model.state.cells
        if pipeline.missing == "skip":
            complete_rows(source, pipeline.columns)
        if is_many(parameters, pipeline.width) or not model.state.has_summary:
            return update_many(model, source, parameters)
        n_cells, initializer = cell_budget(parameters.largest_k(), pipeline.width), Initializer.of(parameters, "grid")
        batch = summarise_rows(source, pipeline, n_cells, cached_blocks(source, pipeline, len(old)), earlier.means)
        cells, k_choice = join_records([incremental.fade(earlier, 1 - parameters.forgetting), batch.cells]), None
        if k := parameters.given_k():
            centres = incremental.follow(cells, old, max(k, len(old)), initializer)
        else:
            # In rows of the batch's mean weight, or one heavy row would pass for a group.
            row_weight = batch.cells.weights.sum() / batch.n_placed
            in_rows, fitted = cells.scaled(1 / row_weight), model.diagnostics.k_choice
            # Segments are never recut, as that would move rows. Only clusters that stand apart are added.
            criterion: Criterion = "bwp" if parameters.criterion == "bwp" else "balanced"
            afresh = choose_k(in_rows, parameters.k_range, criterion, initializer)
            may_recut = afresh.choice.case == "apart" or not (fitted and fitted.case in ("overlapping", "topics"))
            is_new = partial(incremental.are_new, earlier.scaled(1 / row_weight), batch.cells.scaled(1 / row_weight))
            centres = incremental.follow_and_grow(in_rows, old, typical_radius(earlier, old), afresh, may_recut, is_new)
            k_choice = afresh.choice if may_recut and len(centres) > len(old) else None
        centres = incremental.steadied(cells, earlier, old, centres)
        result = without_passes(cells, shaped(pipeline, centres), parameters.outlier_fraction)
        return as_clusters(pipeline, cells, result, k_choice, parameters), incremental.moves(
            old, result.centres, result.inliers
        )

    def cost_table(self, predictor: NearestCentre) -> CostTable:
        centres, k = predictor.centres, len(predictor.centres)
        return CostTable(np.zeros(k), np.empty((k, 0)), centres, np.lexsort(centres.T[::-1]), predictor.cutoff)

    def part_of(self, model: KMeansModel, rows: Block, labels: np.ndarray) -> NearestCentre:
        return NearestCentre(shaped(model.pipeline, pool(labels, self.as_points(model, rows.rows), rows.weights).means))

    def updated_part(
        self, before: KMeansModel, after: KMeansModel, part: NearestCentre, sizes: np.ndarray, rows: Block
    ) -> NearestCentre:
        labels, past = part.predict(rows.rows).labels, np.maximum(sizes, np.finfo(float).eps)
        batch = pool(labels, filled(rows.rows, part.centres, labels), rows.weights)
        return NearestCentre(shaped(after.pipeline, merge([as_cells(part.centres, past), batch]).means))

    def as_points(self, model: KMeansModel, rows: np.ndarray) -> np.ndarray:
        centres = model.predictor.centres
        return filled(rows, centres, assign_with_gaps(rows, centres).labels) if has_gaps(rows) else rows

    def is_structured(self, model: KMeansModel) -> bool | None:
        if k_choice := model.diagnostics.k_choice:
            return k_choice.structured
        centres = model.predictor.centres
        is_testable = model.state.has_summary and 1 < len(centres) <= MAX_TESTED_CLUSTERS
        return has_structure_up_to(model.state.cells, centres) if is_testable else None

    def typical_values(self, model: KMeansModel) -> dict[str, Any]:
        return model.pipeline.readable(decoded_centres(model))

    def diagnostics(self, model: KMeansModel) -> dict[str, Any]:
        state = model.state
        return {"inertia": state.inertia, "inertia_is_upper_bound": state.n_iter == 0, "n_iter": state.n_iter}

    def footprint(self, model: KMeansModel) -> Footprint:
        return footprint_of(model.state.cells, model.predictor)

    def read_version_1(self, saved: dict[str, Any]) -> KMeansModel:
        own = saved["state"]
        predictor = NearestCentre(own["centres"], np.inf if own["cutoff"] is None else own["cutoff"])
        state = KMeansState(Cells(**own["cells"]), own["inertia"], own["n_iter"])
        return version_1.read_model(saved, version_1.read_space(own["space"]), predictor, state)


def decoded_centres(model: KMeansModel) -> np.ndarray:
    return shaped(model.pipeline, model.pipeline.decode(model.predictor.centres))


def _fit_in_passes(source: Source, fitter: PipelineFitter, parameters: KMeansParameters) -> KMeansClusters:
    pipeline = fitter.fit(source)
    if is_many(parameters, pipeline.width):
        return fit_many(source, pipeline, parameters)
    summary_of = cache(
        partial(summarise_rows, source, pipeline, blocks=cached_blocks(source, pipeline, parameters.largest_k()))
    )
    top = k_bounds(parameters.k_range, np.inf, limit=MAX_SEARCHED)[1]

    @cache
    def choose() -> Chosen:
        summary = summary_of(sweep_budget(top))
        if parameters.criterion == "auto" and (topics := choose_topics(summary.sample, parameters.k_range)):
            return topics
        return _choose(summary.cells, parameters, partial(mean_bwps, summary.filled_blocks))

    k = parameters.given_k() or len(choose().centres)
    is_seeded = not parameters.given_k() and choose().choice.case == "topics"
    summary = summary_of(sweep_budget(top) if is_seeded else cell_budget(k, pipeline.width))
    seeds = partial(product_seeds, summary.filled_blocks, summary.sample) if parameters.grid == "product" else None
    start = _start(pipeline, summary.cells, parameters, choose, seeds)
    chosen = None if parameters.given_k() else choose()
    summary = summary.ordered_for(start.centres)
    summary_of.cache_clear()
    solver = make_solver(pipeline, summary.blocks, summary.sample, summary.n_placed, k, parameters, summary.n_distinct)
    return finish(pipeline, summary.cells, solver, start, chosen, parameters)


def _fit_in_one_pass(source: Source, fitter: PipelineFitter, parameters: KMeansParameters) -> KMeansClusters:
    pipeline, cells = summarise_once(source, fitter, parameters.largest_k())
    choose = cache(partial(_choose, cells, parameters))
    start = _start(pipeline, cells, parameters, choose)
    chosen = None if parameters.given_k() else choose()
    solver = None
    if source.eager:  # Rows in memory are cheap to count once more, which makes the sizes and the SSE exact.
        sample = Block(cells.means.astype(pipeline.dtype), cells.weights)
        n_rows, k = counted_rows(source, pipeline.columns), len(start.centres)
        solver = replace(make_solver(pipeline, pipeline.blocks(source), sample, n_rows, k, parameters), max_iter=1)
    return finish(pipeline, cells, solver, start, chosen, parameters)


def _choose(cells: Cells, parameters: KMeansParameters, rescore: Rescore | None = None) -> Chosen:
    init = parameters.init if isinstance(parameters.init, str) else "grid"
    return choose_k(cells, parameters.k_range, parameters.criterion, Initializer.of(parameters, init), rescore)


def _start(
    pipeline: FeaturePipeline,
    cells: Cells,
    parameters: KMeansParameters,
    choose: Callable[[], Chosen],
    seeds: Callable[[int], np.ndarray] | None = None,
) -> Start:
    k = parameters.given_k() or len(choose().centres)
    limit = size_limit(parameters, k, float(cells.weights.sum()))
    if not parameters.given_k():
        k = len(centres := large_enough(cells, choose(), limit))
        if (parameters.criterion != "auto" or choose().choice.case == "topics") and not seeds:
            return guarded(cells, centres, choose().cutoff, limit)
    init = parameters.init if isinstance(parameters.init, str) else given_centres(pipeline, parameters)
    return find_start(cells, k, Initializer.of(parameters, seeds(k) if seeds else init), limit, choose)
