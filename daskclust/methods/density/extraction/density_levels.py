"""The published extraction: density levels from K-dist, each clustered with an eps of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.methods.density.tree.spanning_tree import SpanningTree
from daskclust.methods.density.tree.union_find import numbered

# Set on the benchmark sets.
BINS = 512
MAX_LEVELS = 8
SMOOTHING_PASSES = 12
EPS_OVER_MEDIAN = 1.5


class Levels(NamedTuple):
    of_point: np.ndarray
    """0 is the densest."""
    borders: np.ndarray
    """The smoothed K-dists between one level and the next."""
    eps: np.ndarray


def find_levels(tree: SpanningTree, eps: Sequence[float] | None = None) -> Levels:
    """One level for each given eps; or as many as the elbow of the SSE suggests, each with an automatic eps."""
    values = _smoothed_log_core(tree)
    span = float(values.min()), float(values.max()) + 1e-3  # Never empty, even if all values are equal.
    counts, edges = np.histogram(values, BINS, span, weights=tree.counts.astype(float))
    costs, cuts = optimal_cuts(counts, max(MAX_LEVELS, len(eps or ())))
    chosen = cuts[min(len(eps), len(cuts)) - 1 if eps else elbow(costs[:MAX_LEVELS])]
    of_point = np.empty(tree.n_points, np.int8)
    for part in tree.slices():
        of_point[part] = np.searchsorted(edges[chosen], values[part], side="right")
    total = np.concatenate([[0], counts.cumsum()])
    medians = edges[np.searchsorted(total, (total[[0, *chosen]] + total[[*chosen, BINS]]) / 2)]
    return Levels(of_point, np.exp(edges[chosen]), np.sort(eps) if eps else EPS_OVER_MEDIAN * np.exp(medians))


def level_clusters(
    tree: SpanningTree, levels: Levels, min_size: int, dimension: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """The core points' labels, and each cluster's eps. `dimension` is that in which any copies were spread."""
    spans = levels.eps * (tree.stretch(levels.of_point, len(levels.eps), dimension) if dimension else 1)
    pieces, core = _level_pieces(tree, levels, spans)
    labels = numbered(tree.uncapped().sums(pieces, pieces.max() + 1, core.__getitem__) >= min_size)[pieces]
    sparsest = np.zeros(labels.max() + 2, np.int8)
    for part in tree.slices():
        np.maximum.at(sparsest, labels[part], levels.of_point[part])
    return labels, spans[sparsest[:-1]]


def _level_pieces(tree: SpanningTree, levels: Levels, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pieces of the tree, and which points are core.

    Core points are linked within their level's eps, and across adjacent levels within the smaller eps.
    `spans` are those eps as distances between real rows.
    """
    core, severed = np.empty(tree.n_points, bool), np.empty(tree.n_points - 1, bool)
    for part in tree.slices():
        core[part] = tree.core[part] <= levels.eps[levels.of_point[part]]
    spans = spans.clip(max=np.finfo(np.float32).max).astype(np.float32)  # As the edges' distances are.
    for part in tree.slices():
        source, target, _, distance = tree.edges.take(part)
        a, b = levels.of_point[source], levels.of_point[target]
        is_near = distance <= spans[np.minimum(a, b)]
        severed[part] = ~(core[source] & core[target] & (np.abs(a - b) <= 1) & is_near)
    return tree.cut(severed), core


def optimal_cuts(counts: np.ndarray, most: int) -> tuple[np.ndarray, list[list[int]]]:
    """Exact 1-D k-means on a histogram, for k = 1, 2, ...: each SSE, and the bins at which new groups start."""
    bins = np.flatnonzero(counts)
    weight, first, second = (np.concatenate([[0], np.cumsum(counts[bins] * bins**power)]) for power in range(3))
    spans = weight - weight[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        group = np.where(spans > 0, second - second[:, None] - (first - first[:, None]) ** 2 / spans, np.inf)
    best = group[0]
    starts: list[list[int]] = [[] for _ in weight]
    costs, cuts = [best[-1]], [starts[-1]]
    for _ in range(min(most, len(bins)) - 1):
        totals = best[:, None] + group
        best = totals.min(axis=0)
        starts = [[*starts[i], int(bins[min(i, len(bins) - 1)])] for i in totals.argmin(axis=0)]
        costs.append(best[-1])
        cuts.append(starts[-1])
    return np.array(costs), cuts


def elbow(costs: np.ndarray) -> int:
    """The position of the point farthest below the chord of the curve."""
    return int((np.linspace(costs[0], costs[-1], len(costs)) - costs).argmax())


def _smoothed_log_core(tree: SpanningTree) -> np.ndarray:
    """Averaged along the tree, since chance in single K-dists would shatter each level."""
    values = np.concatenate([tree.log_core(part).astype(np.float32) for part in tree.slices()])
    degree = _with_neighbours(tree, np.ones_like(values))
    for _ in range(SMOOTHING_PASSES):
        values = _with_neighbours(tree, values)
        values /= degree
    return values


def _with_neighbours(tree: SpanningTree, values: np.ndarray) -> np.ndarray:
    sums = values.copy()
    for part in tree.slices():
        source, target = tree.edges.source[part], tree.edges.target[part]
        np.add.at(sums, source, values[target])
        np.add.at(sums, target, values[source])
    return sums
