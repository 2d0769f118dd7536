"""Starting and finishing within a limit on the clusters' sizes."""

from collections.abc import Callable

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.divided_search import MAX_CENTRES
from daskclust.geometry.small_clusters import SizeLimit, without_small_clusters
from daskclust.methods.categorical.centres import Centres, CostModel, Totals
from daskclust.methods.categorical.iterate import Outcome, iterate
from daskclust.methods.categorical.seeding import summary_cells

Starter = Callable[[CostModel, Block, int], Totals]


def large_start(cost_model: CostModel, summary: Block, k: int, starter: Starter, limit: SizeLimit) -> Totals:
    def cluster(is_used: np.ndarray) -> tuple[Totals, np.ndarray]:
        totals = first if is_used.all() else starter(cost_model, summary.take(is_used), k)
        return totals, cost_model.centres(totals).assign(summary.rows)[0]

    first = starter(cost_model, summary, k)
    if not limit.weight or cost_model.centres(first).totals(summary).sizes.min() >= limit.weight:
        return first
    return without_small_clusters(summary_cells(cost_model, summary), cluster, limit)[0]


def finish(
    cost_model: CostModel,
    start: Totals,
    assign: Callable[[Centres], Totals],
    summary: Block,
    max_iter: int,
    limit: SizeLimit,
) -> Outcome:
    """Passes over all rows. A cluster that must be larger and cannot be is merged."""
    while True:
        floors = limit.floors(cost_model.centres(start).totals(summary).sizes) if limit.weight else None
        outcome = iterate(cost_model, start, assign, summary, max_iter, floors=floors)
        sizes = outcome.assigned.sizes
        if not limit.is_strict or len(sizes) == 1 or sizes.min() >= limit.weight:
            return outcome
        # Half at a time among many, or the passes would grow with k. The other half may gain enough from them.
        n_merged = max(np.count_nonzero(sizes < limit.weight) // 2, 1) if len(sizes) > MAX_CENTRES else 1
        start = outcome.basis.take(np.sort(np.argsort(sizes, kind="stable")[n_merged:]))
