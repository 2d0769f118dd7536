"""Choosing the cuts: merge small segments of the spanning tree back together, and stop where the cost jumps.

A group's level is the log of the weight at which its rows typically joined their segments. A link's depth on one
side is how far its own log weight lies above that side's level: the depth of the valley, as a log of distance.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np

from daskclust.model.levels import most_auto_coarse

# These have no derivation: they were set on the benchmark sets.
SEGMENT_PER_ROOT = 0.4  # A segment's rows, over the root of all rows. Fewer make more chance peaks.
MASS_POWER = 4  # A level is a power mean, so that a group's tails and background do not hide its peak.
MIN_DEPTH = 0.06  # Around this, a link's depth stops counting in its cost, and size alone decides.
COST_FLOOR = 0.28  # Over the fourth root of the rows. Ratios between costs below this are chance.
TREND_WEIGHT = 0.4  # How much a drop gains if the costs go on falling after it.
MIN_EVIDENCE = 1.5  # Structureless data seldom reaches this, even with its depth added to its drop.
PEAK_DEPTH = 0.5  # Chance seldom makes so deep a valley in an evenly filled region.
ROUGHNESS_WEIGHT = 5  # Along a curve it makes deeper ones, by so many times the usual depth.
TOO_FEW_TO_TEST = 200  # Rows. In fewer, real clusters too are often within chance.

STALE = 1.01  # A link is queued again only if its cost has grown by this factor, which bounds the work.


class Segments(NamedTuple):
    """The pieces left when the tree is cut wherever two large components meet, and the links that were cut.

    A row's entry is the weight at which it first joined a large component.
    """

    sizes: np.ndarray
    """Counted rows."""
    n_points: np.ndarray
    log_mass: np.ndarray
    """The log of the sum over counted rows of ``entry ** -MASS_POWER``. The sum itself could overflow."""
    ends: np.ndarray
    """The two segments of each link, by rising weight."""
    log_weight: np.ndarray


class Hierarchy(NamedTuple):
    """Each count is a number of clusters, and none is less than the one before."""

    links: np.ndarray
    """The last to merge comes first, so cutting ``links[:k - 1]`` leaves k clusters."""
    n_coarse: int
    n_clusters: int
    n_fine: int
    structured: bool


class Merges(NamedTuple):
    """From the last merge to the first."""

    links: np.ndarray
    costs: np.ndarray
    depths: np.ndarray
    """On the sparser side, so that a patch of background beside a cluster has none."""


def segment_size(n_rows: int) -> int:
    return int(SEGMENT_PER_ROOT * n_rows**0.5)


def hierarchy(segments: Segments, dimension: int, given_k: int | None = None, is_size_given: bool = False) -> Hierarchy:
    """`is_size_given` says that the segments were cut at the user's minimum size, who then wants all such peaks."""
    links, costs, depths = merge(segments)
    if not len(links):
        return Hierarchy(links, 1, 1, 1, structured=False)
    n_rows, n_points = float(segments.sizes.sum()), float(segments.n_points.sum())
    # Copies of a row raise the costs, but are no further evidence.
    drops = _drops(costs, COST_FLOOR * n_points**0.25 * n_rows / n_points)
    n_above, drop = int(drops.argmax()) + 1, drops.max()
    # Most links below the drop are chance, so they show how deep chance goes in this data.
    chance_depth = PEAK_DEPTH + ROUGHNESS_WEIGHT * max(np.median(np.append(depths[n_above:], 0)), 0)
    # A small group may lie beyond a deep valley, and still cost less than halving a large one.
    is_main = (np.arange(len(links)) < n_above) | (depths > chance_depth)
    # On a surface, log density falls by twice the depth. On a line, chance alone makes deep valleys.
    structured = bool(drop + (2 * depths[is_main].max() if dimension > 1 else 0) > MIN_EVIDENCE)

    # With no clear drop every scale has peaks, as among places, and so shallower ones count.
    peak_depth = chance_depth if drop > MIN_EVIDENCE else PEAK_DEPTH / 2
    if is_size_given and not given_k:
        is_main |= depths > peak_depth
    is_fine = is_main | (depths > peak_depth / 2)
    links = links[np.lexsort((~is_fine, ~is_main))]
    has_cuts = structured or n_rows < TOO_FEW_TO_TEST
    n_clusters, n_fine = (int(is_cut.sum()) + 1 if has_cuts else 1 for is_cut in (is_main, is_fine))
    n_clusters = min(given_k or n_clusters, len(links) + 1)
    n_coarse = int(drops[: min(most_auto_coarse(n_clusters) - 1, n_above)].argmax()) + 2
    return Hierarchy(links, min(n_coarse, n_clusters), n_clusters, max(n_fine, n_clusters), structured)


def merge(segments: Segments) -> Merges:
    """Merge along the cheapest link until one group is left. Ties go to the lower link.

    A cost is brought up to date only when its link heads the queue, since a group may have thousands of links.
    """
    sizes, log_mass = segments.sizes.tolist(), segments.log_mass.tolist()
    levels = list(map(_level, sizes, log_mass))
    ends, log_weight = segments.ends.tolist(), segments.log_weight.tolist()
    parent = list(range(len(sizes)))
    queue = [(0.0, link) for link in range(len(ends))]
    merges = []
    while queue:
        queued_cost, link = heapq.heappop(queue)
        a, b = _root(parent, ends[link][0]), _root(parent, ends[link][1])
        cost = _cost(sizes[a], sizes[b], log_weight[link] - min(levels[a], levels[b]))
        if cost > STALE * queued_cost:
            heapq.heappush(queue, (cost, link))
            continue
        merges.append((link, cost, log_weight[link] - max(levels[a], levels[b])))
        parent[b] = a
        sizes[a] += sizes[b]
        log_mass[a] = max(log_mass[a], log_mass[b]) + math.log1p(math.exp(-abs(log_mass[a] - log_mass[b])))
        levels[a] = _level(sizes[a], log_mass[a])
    links, *figures = np.array(merges[::-1]).reshape(-1, 3).T
    return Merges(links.astype(np.int64), *figures)


def _level(size: float, log_mass: float) -> float:
    return (math.log(size) - log_mass) / MASS_POWER


def _cost(size: float, other_size: float, depth: float) -> float:
    """Ward's size factor, times the depth beyond chance on the denser side."""
    excess = depth - MIN_DEPTH
    # A smooth max(excess, 0), so that size still decides where density does not fall at all.
    return (excess + math.hypot(excess, MIN_DEPTH)) / 2 / (1 / size + 1 / other_size)


def _root(parent: list[int], segment: int) -> int:
    while parent[segment] != segment:
        parent[segment] = parent[parent[segment]]
        segment = parent[segment]
    return segment


def _drops(costs: np.ndarray, floor: float) -> np.ndarray:
    """For 2, 3, ... clusters: the fall in log cost from the last cut to the next, and on to twice as many cuts."""
    n_cuts = np.arange(1, len(costs) + 1)
    highest_left = np.maximum.accumulate(costs[::-1])[::-1]
    log_costs = np.log1p(np.append(highest_left, np.zeros(len(costs) + 1)) / floor)
    last, following, sums = log_costs[n_cuts - 1], log_costs[n_cuts], log_costs.cumsum()
    ahead = (sums[2 * n_cuts] - sums[n_cuts - 1]) / (n_cuts + 1)
    return last - following + TREND_WEIGHT * (following - ahead)
