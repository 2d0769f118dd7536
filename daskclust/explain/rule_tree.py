"""A small decision tree on binned rows: grown by Gini impurity, and then pruned to the leaves that agree most."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskclust.explain.distributions import MIN_ROWS

NULL_BIN, OTHER_BIN = 0, 1  # The second holds the values of a category that no rule may name.
MAX_LISTED = 6  # Values of a category that one split names.
ROUNDING_LOSS = 0.02  # The share of a split's gain that a rounder threshold may cost.
OVERGROWTH = 3  # Times the leaves that may be kept. A split that gains little can open the way to a good one.


class Binned(NamedTuple):
    bins: np.ndarray  # Shape (n_rows, n_features). A number's bins rise from 1.
    is_category: np.ndarray
    ranks: np.ndarray  # Shape (n_features, n_bins - 1): of the threshold above each bin from 1. Lower is rounder.
    classes: np.ndarray
    class_weights: np.ndarray
    """How many rows of the table each row of a class stands for."""


class Split(NamedTuple):
    gain: float
    feature: int
    goes_left: np.ndarray
    """For each bin."""


class Leaf(NamedTuple):
    path: list[tuple[int, np.ndarray]]
    """For each split above it, the feature and the bins that lead here."""
    commonest: int


class Pruned(NamedTuple):
    agreeing: float
    """The weight of the rows that are of their leaf's commonest class."""
    leaves: list[Leaf]


@dataclass
class _Node:
    rows: np.ndarray
    path: list[tuple[int, np.ndarray]]
    split: Split | None
    children: "list[_Node]"


def best_trees(data: Binned, max_leaves: int) -> list[Pruned]:
    """One of a single leaf, one of two, and so on, as far as the rows can be split."""
    root = _node(data, np.arange(len(data.bins)), [])
    leaves = [root]
    while len(leaves) < OVERGROWTH * max_leaves:
        node = leaves.pop(int(np.argmax([leaf.split.gain if leaf.split else 0 for leaf in leaves])))
        if node.split is None:
            break
        _, feature, goes_left = node.split
        for side in goes_left, ~goes_left:
            rows = node.rows[side[data.bins[node.rows, feature]]]
            node.children.append(_node(data, rows, [*node.path, (feature, side)]))
        leaves += node.children
    return _prune(data, root, max_leaves)


def _prune(data: Binned, node: _Node, max_leaves: int) -> list[Pruned]:
    weights = np.bincount(data.classes[node.rows], minlength=len(data.class_weights)) * data.class_weights
    best = [Pruned(weights.max(), [Leaf(node.path, int(weights.argmax()))])]
    if node.children:
        lefts, rights = (_prune(data, child, max_leaves) for child in node.children)
        for n_leaves in range(2, min(len(lefts) + len(rights), max_leaves) + 1):
            n_left = range(max(n_leaves - len(rights), 1), min(n_leaves - 1, len(lefts)) + 1)
            pairs = [(lefts[n - 1], rights[n_leaves - n - 1]) for n in n_left]
            left, right = max(pairs, key=lambda pair: pair[0].agreeing + pair[1].agreeing)
            best.append(Pruned(left.agreeing + right.agreeing, left.leaves + right.leaves))
    return best


def _node(data: Binned, rows: np.ndarray, path: list[tuple[int, np.ndarray]]) -> _Node:
    present, classes = np.unique_inverse(data.classes[rows])
    if len(present) < 2:
        return _Node(rows, path, None, [])
    n_features, n_bins = data.ranks.shape[0], data.ranks.shape[1] + 1
    cells = data.bins[rows] + (classes[:, None] * n_features + np.arange(n_features)) * n_bins
    counts = np.bincount(cells.ravel(), minlength=len(present) * n_features * n_bins).reshape(-1, n_features, n_bins)
    weights, splits = data.class_weights[present], []
    if len(numbers := np.flatnonzero(~data.is_category)):
        splits.append(_split_number(counts[:, numbers], weights, numbers, data.ranks[numbers]))
    if len(categories := np.flatnonzero(data.is_category)):
        splits.append(_split_category(counts[:, categories], weights, categories))
    best = max(splits, key=lambda split: split.gain)
    return _Node(rows, path, best if best.gain > 0 else None, [])


def _split_number(counts: np.ndarray, weights: np.ndarray, features: np.ndarray, ranks: np.ndarray) -> Split:
    """`counts` is classes by features by bins. Nulls go to the side where they gain most."""
    below, nulls, totals = counts[..., 1:].cumsum(axis=-1), counts[..., :1], counts[:, 0].sum(axis=-1)
    without = _gains(below, totals, weights)
    with_nulls = _gains(below + nulls, totals, weights) if nulls.any() else without
    gains = np.maximum(without, with_nulls)
    best = gains.max(axis=1).argmax()
    close = np.flatnonzero(gains[best] >= (1 - ROUNDING_LOSS) * gains[best].max())
    cut = close[np.lexsort((-gains[best, close], ranks[best, close]))[0]]
    goes_left = np.arange(counts.shape[-1]) <= cut + 1
    if nulls[:, best].any():
        goes_left[NULL_BIN] = with_nulls[best, cut] > without[best, cut]
    else:  # None was seen, so they go with most rows.
        goes_left[NULL_BIN] = 2 * weights @ below[:, best, cut] >= weights @ totals
    return Split(gains[best, cut], features[best], goes_left)


def _split_category(counts: np.ndarray, weights: np.ndarray, features: np.ndarray) -> Split:
    """Tries, for each class, the one, two or more values in which it has the largest share."""
    sizes = np.tensordot(weights, counts, 1)
    shares = np.where(sizes > 0, counts / np.maximum(sizes, 1), -1)
    shares[..., OTHER_BIN] = -1
    listed = np.argsort(-shares, kind="stable")[..., :MAX_LISTED]
    lefts = counts[:, np.arange(len(features))[:, None], listed].cumsum(axis=-1)
    gains = _gains(lefts, counts[:, 0].sum(axis=-1), weights) * (np.take_along_axis(shares, listed, -1) >= 0)
    own_class, best, last = np.unravel_index(gains.argmax(), gains.shape)
    goes_left = np.isin(np.arange(counts.shape[-1]), listed[own_class, best, : last + 1])
    return Split(gains.max(), features[best], goes_left)


def _gains(lefts: np.ndarray, totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The fall in Gini impurity, from each class's rows on the left. Zero if a side has too few rows to show."""
    flat, gains = lefts.reshape(len(lefts), -1).astype(float), 0.0
    is_allowed = True
    for side in flat, totals[:, None] - flat:
        gains += weights**2 @ side**2 / np.maximum(weights @ side, 1)
        is_allowed &= side.sum(axis=0) >= MIN_ROWS
    gains = np.maximum(gains - weights**2 @ totals**2 / (weights @ totals), 0) * is_allowed
    return gains.reshape(lefts.shape[1:])
