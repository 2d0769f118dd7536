"""Density-partitioned OPTICS: an exact spanning tree over spatial tiles, and clusters extracted from it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from daskclust.explain.method_charts import MethodCharts
from daskclust.explain.outlines import Footprint
from daskclust.features.completeness import check_directions
from daskclust.features.fit_pipeline import PipelineFitter
from daskclust.features.point_columns import is_one_geometry
from daskclust.features.selection import choose_numeric, keep_coordinates
from daskclust.io.source import Source
from daskclust.methods.algorithm import Algorithm, Clusters
from daskclust.methods.density.diagnostics import density_profile
from daskclust.methods.density.extraction.borders import with_borders
from daskclust.methods.density.extraction.exemplars import Exemplars
from daskclust.methods.density.extraction.rules import Cores, Rule, by_eps, by_hierarchy, by_levels
from daskclust.methods.density.extraction.select_exemplars import select_exemplars
from daskclust.methods.density.graph import Graph
from daskclust.methods.density.levels import find_nesting
from daskclust.methods.density.metric import Metric
from daskclust.methods.density.parameters import DensityParameters
from daskclust.methods.density.predictor import NearestExemplar
from daskclust.methods.density.tree.build import k_dist_rank
from daskclust.methods.density.wide.clusters import wide_clusters
from daskclust.methods.density.wide.sample import Sample
from daskclust.model import version_1
from daskclust.model.diagnostics import Note, notes_if_too_few
from daskclust.model.model import Model
from daskclust.model.numbering import renumbered

PROMISED_AGREEMENT = 0.99  # What the manual says of `predict` on the fitted rows.


class DensityState(NamedTuple):
    min_samples: int
    agreement: float
    structured: bool | None
    is_approximate: bool = False
    """Whether the clusters come from a projected sample of wide rows."""


DensityModel = Model[NearestExemplar, DensityState]
DensityClusters = Clusters[NearestExemplar, DensityState]


class Density(Algorithm[DensityParameters, NearestExemplar, DensityState]):
    records = NearestExemplar, DensityState, Metric, Exemplars

    def fit(self, source: Source, parameters: DensityParameters) -> DensityClusters:
        selection, metric = choose_numeric(source, parameters.columns, parameters.exclude), Metric(parameters.metric)
        if metric.name == "euclidean" and is_one_geometry(source, selection.columns):
            metric = Metric("haversine")  # Points have no plane of their own, since each batch may have another CRS.
        if metric.name == "haversine":
            keep_coordinates(source, selection, is_named=parameters.columns is not None)
        weights = selection.weigh(parameters.column_weights, source)
        selection.require_any("numeric")
        fitter = PipelineFitter(weights, parameters.scale, parameters.missing, metric.name == "cosine", on_globe=True)
        pipeline = metric.complete(fitter.fit(source))
        min_samples = parameters.min_samples or extraction_rule(parameters, metric, pipeline.width).default_min_samples
        graph = Graph(source, pipeline, metric, min_samples, parameters.tile_size)
        if metric.name == "cosine":
            check_directions(source, pipeline, int(graph.placed[0]))
        return extract(graph, parameters, selection.left_out)

    def is_structured(self, model: DensityModel) -> bool | None:
        return model.state.structured

    def typical_values(self, model: DensityModel) -> dict[str, Any]:
        return model.pipeline.readable(model.predictor.centres)

    def diagnostics(self, model: DensityModel) -> dict[str, Any]:
        return {"eps": model.predictor.eps.tolist(), "agreement": model.state.agreement}

    def footprint(self, model: DensityModel) -> Footprint:
        predictor = model.predictor
        own = predictor.exemplars.of_clusters(np.arange(len(predictor.eps)))
        # With assign_noise every reach is endless, and so may be the eps of a lone cluster.
        eps = np.array([predictor.metric.to_chord(eps) if eps < np.inf else 0 for eps in predictor.eps.tolist()])
        reach = np.where(own.reach < np.inf, own.reach, eps[own.labels])
        return Footprint(own.points, own.labels, np.zeros(len(reach)), reach)

    def charts(self, model: DensityModel) -> MethodCharts:
        eps, ids = model.parameters["eps"], model.clusters.ids
        found = density_profile(
            model.predictor, k_dist_rank(model.state.min_samples), len(eps) if isinstance(eps, list) else 0
        )
        found = found._replace(is_sample=found.is_sample or model.state.is_approximate)
        return MethodCharts(density=found._replace(labels=renumbered(found.labels, np.arange(len(ids)), ids)))

    def read_version_1(self, saved: dict[str, Any]) -> DensityModel:
        own, metric = saved["state"], Metric(saved["state"]["metric"])
        predictor = NearestExemplar(metric, Exemplars(**own["exemplars"]), own["centres"], own["eps"])
        state = DensityState(own["min_samples"], own["agreement"], own["structured"])
        return version_1.read_model(saved, metric.complete(version_1.read_space(own["space"])), predictor, state)


def extraction_rule(parameters: DensityParameters, metric: Metric, width: int) -> Rule:
    eps = None if parameters.eps is None else list(map(metric.to_chord, np.ravel(parameters.eps)))
    is_by_levels = parameters.extraction == "levels" or isinstance(parameters.eps, list)
    return Rule(is_by_levels, eps, parameters.given_k(), parameters.min_cluster_size, metric.dimension(width))


def extract(graph: Graph, parameters: DensityParameters, left_out: dict[str, str]) -> DensityClusters:
    """An eps, given or found by levels, is a distance between real rows, which no sample or projection keeps."""
    rule = extraction_rule(parameters, graph.metric, graph.pipeline.width)
    if rule.eps is None and not rule.is_by_levels and graph.sample:
        return _from_sample(graph, graph.sample, parameters, left_out)
    return _from_tiles(graph, rule, parameters, left_out)


def _from_sample(
    graph: Graph, sample: Sample, parameters: DensityParameters, left_out: dict[str, str]
) -> DensityClusters:
    exemplars, eps, (_, sizes, means, _), structured, notes, segments = wide_clusters(sample, graph.blocks, parameters)
    predictor = NearestExemplar(graph.metric, exemplars, graph.pipeline.decode(means), graph.metric.from_chords(eps))
    state = DensityState(graph.min_samples, 1.0, structured, is_approximate=True)
    notes += _notes(state, len(sizes), parameters.given_k())
    found = Clusters(graph.pipeline, predictor, state, sizes, left_out, notes, workspace=graph).largest_first(means)
    if not (parameters.coarse or parameters.fine):
        return found
    ids = sample.points_near(exemplars.points)
    return replace(found, nesting=find_nesting(found.predictor, graph.pipeline, segments, ids, parameters))


def _from_tiles(graph: Graph, rule: Rule, parameters: DensityParameters, left_out: dict[str, str]) -> DensityClusters:
    """Find the cores, give them their borders, and choose the exemplars that predict them."""
    pipeline, metric, cores = graph.pipeline, graph.metric, _cores(graph, rule)
    reach = np.full(len(cores.eps), np.inf) if parameters.assign_noise else cores.eps
    labels = with_borders(graph.tiling, cores.labels, reach)
    chosen = select_exemplars(graph.tiling, labels, reach, exact_noise=rule.eps is not None)

    exemplars, (_, sizes, means, _) = replace(chosen.exemplars, core=cores.k_dists_of(chosen.ids)), chosen.clusters
    predictor = NearestExemplar(metric, exemplars, pipeline.decode(means), metric.from_chords(cores.eps))
    state = DensityState(graph.min_samples, chosen.agreement, cores.structured)
    notes, exact = _notes(state, len(sizes), parameters.given_k()), replace(predictor, exceptions=chosen.exceptions)
    found = Clusters(pipeline, predictor, state, sizes, left_out, notes, exact_predictor=exact, workspace=graph)
    found = replace(found, labels=graph.labels_in_memory(chosen.labels)).largest_first(means)
    if not (parameters.coarse or parameters.fine):
        return found
    return replace(found, nesting=find_nesting(found.predictor, pipeline, cores.segments, chosen.ids, parameters))


def _cores(graph: Graph, rule: Rule) -> Cores:
    if rule.is_by_levels:
        whole_tree = graph.whole_tree(rule.spreads_copies)
        return by_levels(graph.tiling, whole_tree, rule)
    if rule.eps:
        return by_eps(graph.tiling, rule.eps[0], graph.min_samples, rule.min_rows(graph.tiling))
    tree = graph.tree(spread=True)
    return by_hierarchy(tree, rule.min_rows(tree.tiling), rule.n_clusters, rule.dimension)


def _notes(state: DensityState, n_clusters: int, given_k: int | None) -> list[Note]:
    notes = []
    if state.structured is False and not given_k:
        found = "one cluster" if n_clusters == 1 else "too few distinct rows to tell these clusters from chance"
        notes.append(Note(f"The data shows no cluster structure beyond chance: it has {found}."))
    if not n_clusters:
        notes.append(Note("Every row is noise. Raise eps, or lower min_samples or min_cluster_size."))
    notes += notes_if_too_few(n_clusters, given_k, "dense group")
    if state.agreement < PROMISED_AGREEMENT:
        share = f"{state.agreement:.1%}"
        notes.append(Note(f"The clusters are so intricate that the model predicts only {share} of their labels."))
    return notes
