"""The default start. Under the learnt distances the patterns are points, so k-means' search applies."""

from dataclasses import replace

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.breathing import search
from daskclust.geometry.cells import Cells, as_cells
from daskclust.geometry.divided_search import MAX_CENTRES, divided_search
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.projection import MAX_AXES, narrowed, principal_axes
from daskclust.geometry.seeding import select
from daskclust.methods.categorical.centres import CostModel, Totals
from daskclust.methods.categorical.iterate import Outcome, on_summary

# These were set on the benchmark sets.
SMALLEST_SAMPLE, SAMPLE_PER_CLUSTER = 4096, 24  # Patterns in the summary.
SIZE_PRIOR = 1.5  # Times the variance along one direction.
DIVIDED_PASSES = 2  # Over the summary, after a divided search. Further ones gain more on all rows.


def as_points(cost_model: CostModel, summary: Block) -> np.ndarray:
    """Coordinates whose squared distances are the learnt ones. An absent value sits at its column's mean."""
    n_codes, shares, parts, start = len(cost_model.distances), cost_model.shares(cost_model.counts), [], 0
    for distances, points, codes in zip(cost_model.distances, cost_model.value_points, summary.rows.T, strict=False):
        points = np.vstack([points - shares[start : start + len(points)] @ points, np.zeros(len(points))])
        parts.append(points.astype(np.float32)[np.minimum(codes.astype(int) - start, len(distances))])
        start += len(distances)
    numbers = summary.rows[:, n_codes:].astype(float)
    weights = summary.weights[:, None] * ~np.isnan(numbers)
    means = divide_or_zero((np.nan_to_num(numbers) * weights).sum(axis=0), weights.sum(axis=0))
    return np.hstack([*parts, np.nan_to_num(numbers - means).astype(np.float32)])


def summary_cells(cost_model: CostModel, summary: Block) -> Cells:
    """The patterns as points, on their leading axes."""
    return narrowed(as_cells(as_points(cost_model, summary).astype(float), summary.weights), MAX_AXES)


def searched_start(cost_model: CostModel, summary: Block, k: int) -> Totals:
    """Search on few, more and many of the leading axes, refine each result on the summary, and keep the best."""
    few, more, many = max(k - 1, 1), k + 2, 2 * k + 8
    cost_model, axes = prepare_search(cost_model, summary, many)
    widths = sorted({min(width, axes.shape[1]) for width in (few, more, many)})
    outcomes = [search_and_refine(cost_model, summary, axes[:, :width], k) for width in widths]
    return min(outcomes, key=lambda outcome: outcome.costs[-1]).basis


def prepare_search(cost_model: CostModel, summary: Block, n_axes: int) -> tuple[CostModel, np.ndarray]:
    """The cost model with a prior on sizes, and the patterns on their leading axes."""
    points, weights = as_points(cost_model, summary), summary.weights
    shares = cost_model.shares(cost_model.counts)
    freedom = (1 / cost_model.by_column(shares**2) - 1) @ shares + cost_model.n_numbers
    variance = weights @ np.einsum("ij,ij->i", points, points) / weights.sum()
    # Cost alone would sooner halve a large cluster than keep a small one.
    with_prior = replace(cost_model, size_prior=SIZE_PRIOR * variance / max(freedom, 1))
    return with_prior, principal_axes(points, weights, min(n_axes, MAX_AXES))


def search_and_refine(
    cost_model: CostModel, summary: Block, axes: np.ndarray, k: int, breath: int | None = None
) -> Outcome:
    cells = as_cells(np.ascontiguousarray(axes), summary.weights)
    if k > MAX_CENTRES:
        return on_summary(cost_model, summary, cost_model.tally(summary, divided_search(cells, k), k), DIVIDED_PASSES)
    labels = search(cells, select(cells, np.ones(cells.count), 0, k), breath).labels
    return on_summary(cost_model, summary, cost_model.tally(summary, labels, k))


def summary_size(k: int) -> int:
    return max(SMALLEST_SAMPLE, SAMPLE_PER_CLUSTER * k)
