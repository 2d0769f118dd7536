"""Alternating between assigning rows and remaking centres, on the summary or on all rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.records import join_records
from daskclust.engine.rounding import round_reproducibly
from daskclust.geometry.divided_search import MAX_CENTRES
from daskclust.methods.categorical.centres import Centres, CostModel, Totals, add_totals

TOLERANCE = 1e-6  # Of the cost, for passes over all rows. Both lines were set on the benchmark sets.
SUMMARY_TOLERANCE, SUMMARY_MAX_ITER = 1e-5, 50
LOOSEST_TOLERANCE = 2e-3  # However many clusters there are, a pass that gains this much is worth its time.


class Outcome(NamedTuple):
    basis: Totals
    """What the last centres were made from."""
    assigned: Totals
    """What those centres then took."""
    costs: list[float]


def iterate(
    cost_model: CostModel,
    basis: Totals,
    assign: Callable[[Centres], Totals],
    summary: Block,
    max_iter: int,
    past: Totals | None = None,
    tolerance: float = TOLERANCE,
    floors: np.ndarray | None = None,
) -> Outcome:
    """Stop when the totals, or all but `tolerance` of the cost, stay the same. `past` rows keep their clusters.

    Stop also before a cluster would weigh less than its floor.
    """
    if (k := len(basis.sizes)) > MAX_CENTRES:  # A pass takes time in proportion to k, so it must gain in proportion.
        tolerance = min(k * TOLERANCE, LOOSEST_TOLERANCE)
    costs: list[float] = []
    before: Outcome | None = None
    while True:
        centres = cost_model.centres(basis)
        assigned = assign(centres)
        assigned = Totals(*map(round_reproducibly, add_totals([past, assigned]) if past else assigned))
        if before and floors is not None and len(floors) == len(assigned.sizes) and (assigned.sizes < floors).any():
            return before
        costs.append(centres.cost(assigned))
        following = assigned if past else _refilled(cost_model, assigned, centres, summary)
        is_settled = len(costs) > 1 and abs(costs[-2] - costs[-1]) <= tolerance * abs(costs[-1])
        if (is_settled and following is assigned) or following.same_as(basis) or len(costs) >= max_iter:
            return Outcome(basis, assigned, costs)
        before, basis = Outcome(basis, assigned, costs), following


def on_summary(cost_model: CostModel, summary: Block, start: Totals, max_iter: int = SUMMARY_MAX_ITER) -> Outcome:
    assign = partial(Centres.totals, block=summary)
    return iterate(cost_model, start, assign, summary, max_iter, tolerance=SUMMARY_TOLERANCE)


def _refilled(cost_model: CostModel, totals: Totals, centres: Centres, summary: Block) -> Totals:
    """Restart each empty cluster from one of the costliest patterns."""
    if totals.sizes.all():
        return totals
    _, costs = centres.assign(summary.rows)
    worst = np.argsort(-costs * summary.weights, kind="stable")[: (totals.sizes == 0).sum()]
    worst = worst[costs[worst] > 0]
    restarted = cost_model.tally(summary.take(worst), np.arange(len(worst)), len(worst))
    return join_records([totals.take(totals.sizes > 0), restarted])
