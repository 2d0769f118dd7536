"""From the sample's tree to exemplars, and from those to the clusters of all rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.geometry.cells import Cells, merge, pool
from daskclust.methods.density.extraction.exemplars import Exemplars
from daskclust.methods.density.extraction.nesting import SegmentTree
from daskclust.methods.density.extraction.rules import MIN_DEFAULT_SIZE, STABILITY_MIN_SAMPLES, default_min_size
from daskclust.methods.density.extraction.select_exemplars import cluster_cells, cluster_totals
from daskclust.methods.density.parameters import DensityParameters
from daskclust.methods.density.wide.cell_exemplars import cell_exemplars
from daskclust.methods.density.wide.sample import Sample
from daskclust.methods.parameters import as_rows
from daskclust.model.diagnostics import Note
from daskclust.neighbours.communities import join_linked

# Set on the benchmark sets and parts of them.
SIZE_PER_ROOT = 0.3  # Lower than for the exact tree, since the graph joins again what this splits too finely.
MIN_LINKAGE = 0.05  # Two clusters that share this much of their links have no valley between them.
BACKGROUND_RATIO = 0.99  # Even the vaguest topic's rows are this much nearer to each other than to the rest.


class WideClusters(NamedTuple):
    exemplars: Exemplars
    eps: np.ndarray
    totals: Cells
    """Of all rows, as the exemplars label them."""
    structured: bool
    notes: list[Note]
    segments: SegmentTree | None


def wide_clusters(sample: Sample, blocks: Partitions[Block], parameters: DensityParameters) -> WideClusters:
    given_k, min_rows = parameters.given_k(), as_rows(parameters.min_cluster_size or 0, sample.total_weight)
    min_size = _min_size(sample, min_rows)
    labels, cores = sample.cores(min_size if min_rows or (sample.is_smoothed and not given_k) else None, given_k)
    exemplars = cell_exemplars(sample, labels, are_directions=parameters.metric == "cosine")
    if sample.is_smoothed and not given_k:
        exemplars = _without_background(sample, _with_linked_joined(sample, exemplars))
    exemplars = _with_piles(sample, exemplars, min_size, are_clusters=not given_k)
    eps = np.zeros(exemplars.labels.max() + 1)
    np.maximum.at(eps, exemplars.labels, exemplars.reach)
    if parameters.assign_noise:
        exemplars = replace(exemplars, reach=np.full(len(exemplars.reach), np.inf))

    totals, n_found = _count(blocks, exemplars), len(eps)
    # The sample only estimates the sizes. Dropping a cluster takes no row from another, so once is enough.
    is_kept = totals.weights >= min(min_rows, totals.weights.max())
    exemplars, eps = exemplars.of_clusters(totals.keys[is_kept]), eps[totals.keys[is_kept]]
    if len(eps) < n_found:
        totals = _count(blocks, exemplars)
    structured = (sample.is_smoothed or bool(cores.structured)) and (totals.count > 1 or given_k == 1)
    notes = _notes(sample, parameters.min_samples or 0, min_rows)
    return WideClusters(exemplars, eps, totals, structured, notes, cores.segments)


def _min_size(sample: Sample, min_rows: float) -> int:
    """In the sample's counts."""
    if min_rows:
        return max(math.ceil(min_rows / sample.rows_per_count), 1 if sample.is_whole else MIN_DEFAULT_SIZE)
    return int(
        max(SIZE_PER_ROOT * len(sample.rows) ** 0.5, MIN_DEFAULT_SIZE)
        * sample.tree.n_counted
        / sample.tree.tiling.n_points
    )


def _with_linked_joined(sample: Sample, exemplars: Exemplars) -> Exemplars:
    """Smoothing also makes peaks within one topic. The graph, which was there before, tells those from valleys."""
    clusters, labels = np.unique_inverse(exemplars.labels[exemplars.nearest(sample.rows)[1]])
    exemplars = exemplars.of_clusters(clusters)
    return replace(exemplars, labels=join_linked(sample.graph.links, labels, MIN_LINKAGE)[exemplars.labels])


def _without_background(sample: Sample, exemplars: Exemplars) -> Exemplars:
    """Rows that are like no others all project to the middle, where they seem dense."""
    labels = exemplars.labels[exemplars.nearest(sample.rows)[1]]
    clusters = pool(labels, sample.rows, np.ones(len(labels)))
    whole, sizes, scatter = clusters.whole(), clusters.weights, clusters.scatter.sum(axis=1)
    to_all = whole.weights * (whole.variance + ((clusters.means - whole.means) ** 2).sum(axis=1))
    # The mean squared distances between two of a cluster's rows, and from one of them to a row of another.
    within = 2 * scatter / np.maximum(sizes - 1, 1)
    between = clusters.variance + (to_all - scatter) / np.maximum(whole.weights - sizes, 1)
    if (is_topic := within < BACKGROUND_RATIO * between).any():
        return exemplars.of_clusters(clusters.keys[is_topic])
    return replace(exemplars, labels=np.zeros_like(exemplars.labels))


def _with_piles(sample: Sample, exemplars: Exemplars, min_size: int, are_clusters: bool) -> Exemplars:
    """A row with enough copies to be a cluster is never noise. It is a cluster, or else joins the nearest."""
    pile_size = max(min_size, default_min_size(sample.tree.n_counted))
    piles = sample.repeated.rows[sample.repeated.weights >= pile_size]
    piles = piles[exemplars.classify(piles)[0] < 0]
    own_labels = exemplars.labels.max() + 1 + np.arange(len(piles), dtype=np.int32)
    labels = own_labels if are_clusters else exemplars.labels[exemplars.nearest(piles)[1]]
    return Exemplars.joined([exemplars, Exemplars(piles, labels, np.zeros(len(piles)), np.zeros(len(piles)))])


def _count(blocks: Partitions[Block], exemplars: Exemplars) -> Cells:
    return cluster_totals([blocks.map(_count_block, exemplars).reduce(merge, "Counting each cluster's rows")])


def _count_block(block: Block, exemplars: Exemplars) -> Cells:
    return cluster_cells(exemplars.classify(block.rows)[0], *block)


def _notes(sample: Sample, min_samples: int, min_rows: float) -> list[Note]:
    source = "a projection of them" if sample.is_whole else f"a projection of {len(sample.rows):,} sampled rows"
    notes = [Note(f"The rows are wide, so the clusters are approximate: they come from {source}.", is_warning=False)]
    floors = ("min_samples", min_samples, STABILITY_MIN_SAMPLES), ("min_cluster_size", min_rows, MIN_DEFAULT_SIZE)
    for name, given, least in floors:
        if not sample.is_whole and 0 < given < least * sample.rows_per_count:
            used = min(given, least) if name == "min_samples" else least
            notes.append(
                Note(f"{name} is finer than the sample can show, and acts as {used * sample.rows_per_count:,.0f} rows.")
            )
    return notes
