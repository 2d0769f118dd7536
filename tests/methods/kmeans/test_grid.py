import numpy as np
import pytest

from daskclust.engine.blocks import Block, distinct_rows
from daskclust.methods.kmeans.grid import RINGS, best_cut, build_grid, summarise


def plain_cut(values):
    """The same rule, step by step, for unweighted values without ties."""
    n = len(values)
    lefts = np.unique(np.ceil(np.arange(1, 16) * n / 16).astype(int))
    lefts = lefts[lefts < n]
    cuts = (values[lefts - 1] + values[lefts]) / 2
    lengths = np.diff([values[0], *cuts, values[-1]]) / np.diff([0, *lefts, n])
    differs = np.minimum(lengths[1:], lengths[:-1]) <= 0.8 * np.maximum(lengths[1:], lengths[:-1])
    kept = lefts[differs] if differs.any() else lefts
    return min(kept, key=lambda left: values[:left].var() * left + values[left:].var() * (n - left))


@pytest.mark.parametrize("n", [2, 3, 17, 200, 1000])
def test_the_cut_follows_the_plain_rule(n):
    values = np.sort(np.random.default_rng(n).lognormal(size=n))
    left, cut = best_cut(values, np.ones(n))
    assert left == plain_cut(values)
    assert values[left - 1] <= cut < values[left]


@pytest.mark.parametrize("values", [[0] * 99 + [1], [0] + [1] * 99, [1, np.nextafter(1, 2)]])
def test_heavy_ties_are_still_cut(values):
    values = np.array(values, float)
    left, cut = best_cut(values, np.ones(len(values)))
    assert 0 < left == (values <= cut).sum() < len(values)


def test_routing_follows_the_tree_and_conserves_the_rows():
    rows = np.random.default_rng(0).normal(size=(3000, 3)).round(1)
    block = Block(rows, np.ones(3000))
    grid = build_grid(distinct_rows(block, 800), 50)
    cells = summarise(block, grid)

    def leaf_of(row, node=0):
        while grid.child[node] != node:
            node = grid.child[node] + (row[grid.column[node]] > grid.cut[node])
        return grid.rank[node]

    assert np.array_equal(np.bincount(cells.keys // RINGS, cells.weights), np.bincount(list(map(leaf_of, rows))))
    assert len(set(cells.keys // RINGS)) == 50
    assert cells.sse(rows.mean(axis=0)) == pytest.approx(rows.var(axis=0).sum() * 3000)


def plain_leaves(rows, weights, n_leaves):
    """The rows' numbers in each leaf, from left to right."""

    def scatters(leaf):
        return weights[leaf] @ (rows[leaf] - np.average(rows[leaf], 0, weights[leaf])) ** 2

    leaves = [np.arange(len(rows))]
    while len(leaves) < n_leaves:
        place = np.argmax([scatters(leaf).sum() for leaf in leaves])
        if scatters(leaf := leaves[place]).sum() < 1e-9:
            break
        values = rows[:, scatters(leaf).argmax()]
        leaf = leaf[values[leaf].argsort(kind="stable")]
        leaves[place : place + 1] = np.split(leaf, [best_cut(values[leaf], weights[leaf])[0]])
    return leaves


@pytest.mark.parametrize("n_leaves", [1, 2, 30, 500])
def test_the_tree_follows_the_plain_rule_with_ties_and_duplicates(n_leaves):
    rng = np.random.default_rng(0)
    rows, weights = rng.integers(5, size=(300, 3)) * np.sqrt([1, 2, 3]), rng.uniform(1, 2, 300)
    cells = summarise(Block(rows, weights), build_grid(Block(rows, weights), n_leaves))
    expected = [weights[leaf].sum() for leaf in plain_leaves(rows, weights, n_leaves)]
    assert np.bincount(cells.keys // RINGS, cells.weights) == pytest.approx(expected)
