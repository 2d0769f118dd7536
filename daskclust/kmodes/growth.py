"""What an update needs: room for new values, and clusters for new groups."""

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.kmodes.centres import Centres, Measure, Totals, stack_totals

MIN_ROWS = 15
SAVING = 0.5  # A new group's rows must cost this share less in it than in any known cluster.


def widened(values: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    """The array with its last axis spread out to a larger vocabulary."""
    wider = np.zeros((*values.shape[:-1], size))
    wider[..., positions] = values
    return wider


def with_new_groups(measure: Measure, past: Totals, summary: Block, at_least: int, at_most: int) -> Totals:
    """Add clusters for groups of the batch that no known cluster serves, and any still owed to a given k."""
    while len(past.sizes) < at_most:
        costs = measure.centres(past).assign(summary.rows)[1]
        owed = len(past.sizes) < at_least
        seeds = np.argsort(-costs * np.sqrt(summary.weights), kind="stable")[:: max(len(costs) // 64, 1)][:8]
        grown = [_grow(measure, summary, costs, seed) for seed in seeds[costs[seeds] > 0]]
        groups = [
            (saved, group) for saved, share, group in grown if owed or (share > SAVING and group.sizes[0] >= MIN_ROWS)
        ]
        if not groups:
            break
        past = stack_totals([past, max(groups, key=lambda pair: pair[0])[1]])
    return past


def _grow(measure: Measure, summary: Block, costs: np.ndarray, seed: int) -> tuple[float, float, Totals]:
    """The group that forms around a pattern, with the cost that it saves, in all and as a share."""
    members = np.arange(len(costs)) == seed
    for _ in range(10):
        group = measure.tally(summary.take(members), np.zeros(members.sum(), int), 1)
        own = measure.centres(group).costs(summary.rows)[:, 0]
        if ((own < costs) == members).all() or not (own < costs).any():
            break
        members = own < costs
    saved = float(summary.weights[members] @ (costs - own)[members])
    return saved, saved / (summary.weights[members] @ costs[members]), group


def moves(measure: Measure, old: Totals, new: Totals) -> np.ndarray:
    """How far each old centre moved, in its cluster's own radius."""
    before, after = measure.centres(old), measure.centres(new)
    steps = []
    for cluster in range(len(old.sizes)):
        rows = new.take(np.array([cluster]))
        then, now = (Centres(*(field[..., [cluster]] for field in centres)).cost(rows) for centres in (before, after))
        steps.append(np.sqrt(max(then - now, 0) / (now or then or 1)))
    return np.array(steps)
