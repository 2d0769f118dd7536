"""What an update needs: room for new values, and clusters for new groups."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.records import join_records
from daskclust.geometry.divided_search import MAX_CENTRES
from daskclust.geometry.division import divide_or_zero
from daskclust.geometry.groups import MIN_ROWS
from daskclust.methods.categorical.centres import CostModel, Totals
from daskclust.methods.categorical.novelty import Comparison, Earlier
from daskclust.methods.categorical.seeding import searched_start

SUMMARY_SIZE = 16_384  # Four times a fit's, so that a group of one row in a thousand still shows in the sample.
MIN_RARE = 32  # Patterns. The median weight of fewer is too often far below the true one.
SEEDS = 16  # Each lies outside the groups tried before it, so a few reach past the outliers.
GROWTH_STEPS = 10  # A real group settles in two or three.
SAVING = 0.5  # A new group's rows must cost this share less in it than in any known cluster.
NO_COST = 1e-9  # Of the largest. Rounding leaves about this much to a pattern that has a cluster to itself.


def widened(values: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    """The array with its last axis spread out to a larger vocabulary."""
    wider = np.zeros((*values.shape[:-1], size))
    wider[..., positions] = values
    return wider


class Batch(NamedTuple):
    summary: Block
    n_rows: int
    is_weighted: bool
    doubtful: float
    """The largest row weight that is not a whole number, and so cannot be a count of rows."""

    @property
    def row_weight(self) -> float:
        """What a row usually weighs. A table of distinct patterns with whole weights is taken to hold counts."""
        is_counts = self.n_rows == len(self.summary.rows) and not self.doubtful
        return 1.0 if is_counts or not self.is_weighted else float(self.summary.weights.sum() / self.n_rows)

    def unit(self, costs: np.ndarray, is_odd: np.ndarray) -> float:
        """The weight of one observation: that of a row, or of a rare pattern if sampling or weights make that more."""
        weights = self.summary.weights
        if not self.is_weighted:
            return float(weights.min()) if len(weights) >= SUMMARY_SIZE else 1.0
        n_odd = np.count_nonzero(is_odd)
        rarest = weights[is_odd][np.argsort(-costs[is_odd], kind="stable")[: max(n_odd // 2, MIN_RARE)]]
        return max(self.row_weight, float(np.median(rarest)) if n_odd else 0)


def with_owed_groups(cost_model: CostModel, known: Totals, summary: Block, k: int) -> Totals:
    """Add the groups that save most, until there are k clusters or no distinct row is left."""
    if (n_owed := k - len(known.sizes)) > MAX_CENTRES:
        return _with_searched_groups(cost_model, known, summary, n_owed)
    while len(known.sizes) < k:
        _, costs = cost_model.centres(known).assign(summary.rows)
        if not (groups := list(_candidates(cost_model, summary, costs, saving=0))):
            break
        known = join_records([known, max(groups, key=lambda group: group.saved).totals])
    return known


def _with_searched_groups(cost_model: CostModel, known: Totals, summary: Block, count: int) -> Totals:
    """Too many to add one by one. They are found as in a fit, among their share of the patterns: the costliest."""
    _, costs = cost_model.centres(known).assign(summary.rows)
    n_patterns = max(len(costs) * count // (count + len(known.sizes)), count)
    costliest = np.argsort(-costs * summary.weights, kind="stable")[:n_patterns]
    if not len(costliest := np.sort(costliest[costs[costliest] > NO_COST * costs.max()])):
        return known
    found = searched_start(cost_model, summary.take(costliest), min(count, len(costliest)))
    return join_records([known, found.take(np.flatnonzero(found.sizes))])


def with_new_groups(cost_model: CostModel, earlier: Earlier, batch: Batch, at_most: int) -> Totals:
    """Add clusters for groups of the batch that no known cluster serves, or would produce by chance."""
    known = earlier.clusters
    while len(known.sizes) < at_most and (group := _new_group(cost_model, earlier, known, batch)):
        known = join_records([known, group])
    return known


def _new_group(cost_model: CostModel, earlier: Earlier, known: Totals, batch: Batch) -> Totals | None:
    """Of the groups that are new, the one that saves most. `known` holds the old clusters and those added so far."""
    summary, old = batch.summary, earlier.clusters
    labels, costs = cost_model.centres(known).assign(summary.rows)
    arrivals, is_old = cost_model.tally(summary, labels, len(known.sizes)), labels < len(old.sizes)
    is_odd = costs > cost_model.centres(old).cost(old) / old.sizes.sum()
    for is_member, group, _ in sorted(_candidates(cost_model, summary, costs, SAVING), key=lambda group: -group.saved):
        if group.sizes[0] - batch.doubtful < MIN_ROWS * batch.row_weight:
            continue
        # A cluster just added may hold two groups. The earlier rows' pairs say nothing of what is usual in it.
        from_old = summary.weights @ (is_member & is_old) >= group.sizes[0] / 2
        members = is_member & (is_old == from_old)
        homes, places = np.unique(labels[members], return_inverse=True)
        comparison = Comparison(
            cost_model=cost_model,
            group=summary.take(members),
            labels=places,
            homes=known.take(homes),
            arrivals=arrivals.take(homes),
            earlier=earlier if from_old else None,
            unit=batch.unit(costs, is_odd & ~is_member),
            doubtful=batch.doubtful,
        )
        if comparison.is_new():
            return group
    return None


class _Group(NamedTuple):
    members: np.ndarray
    totals: Totals
    saved: float


def _candidates(cost_model: CostModel, summary: Block, costs: np.ndarray, saving: float) -> Iterator[_Group]:
    """Groups around costly and frequent patterns, whose rows cost the share `saving` less in them."""
    promise = costs * np.log1p(summary.weights / np.median(summary.weights))
    for _ in range(SEEDS):
        if not promise.any():
            return
        members = np.arange(len(costs)) == promise.argmax()
        promise[members] = 0
        group = _grow(cost_model, summary, costs, members, saving / 2)
        promise[group.members] = 0
        if group.saved > saving * (summary.weights @ np.where(group.members, costs, 0)):
            yield group


def _grow(cost_model: CostModel, summary: Block, costs: np.ndarray, members: np.ndarray, margin: float) -> _Group:
    """The group that forms around some patterns. A row must save the share `margin` to join, or groups would merge."""
    for step in range(GROWTH_STEPS + 1):
        totals = cost_model.tally(summary.take(members), np.zeros(members.sum(), int), 1)
        own = cost_model.centres(totals).costs(summary.rows)[:, 0]
        following = own < (1 - margin) * costs
        if step == GROWTH_STEPS or (following == members).all() or not following.any():
            break
        members = following
    return _Group(members, totals, float(summary.weights[members] @ (costs - own)[members]))


def moves(cost_model: CostModel, old: Totals, new: Totals) -> np.ndarray:
    """How far each old centre moved, in its cluster's own radius."""
    new_costs = cost_model.centres(new).cluster_costs(new)[: len(old.sizes)]
    old_costs = cost_model.centres(old).cluster_costs(new.take(np.arange(len(old.sizes))))
    return np.sqrt(divide_or_zero(np.maximum(old_costs - new_costs, 0), np.where(new_costs > 0, new_costs, old_costs)))
