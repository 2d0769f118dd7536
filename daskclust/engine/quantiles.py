"""Exact quantiles by reduction: each pass narrows a bracket around every wanted value."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.rounding import round_reproducibly

PIVOTS = 256  # So a bracket of 64-bit keys closes in at most 8 passes, and usually in 4.
_SIGN = np.uint64(1 << 63)
_LAST = np.uint64(2**64 - 1)


class _Probe(NamedTuple):
    """For each pivot: the weight at or below it, and the nearest keys on its two sides."""

    weight: np.ndarray
    below: np.ndarray
    above: np.ndarray


def column_quantiles(blocks: Partitions[Block], shares: ArrayLike) -> np.ndarray:
    """For each share and column, the smallest value with that share of the weight at or below it.

    This is NumPy's ``method="inverted_cdf"``. NaN is ignored, and a column of nothing else gives NaN.
    """
    ends = _probe_all(blocks, np.array([[[0, _LAST]]], np.uint64))
    totals = ends.weight[:, :, 1]
    wanted = np.maximum(totals * np.asarray(shares, float), np.finfo(float).tiny)
    low, high = (np.broadcast_to(end, wanted.shape) for end in (ends.above[:, :, 0], ends.below[:, :, 1]))
    while (low < high).any():
        span = np.where(low < high, high - low, 0)[..., None]
        steps = np.arange(PIVOTS + 1, dtype=np.uint64)
        pivots = low[..., None] + np.minimum(span // PIVOTS * steps + steps, span)
        probe = _probe_all(blocks, pivots)
        n_short = np.minimum((probe.weight < wanted[..., None]).sum(-1, keepdims=True), PIVOTS)
        high = np.take_along_axis(probe.below, n_short, -1)[..., 0]
        passed = np.take_along_axis(probe.above, np.maximum(n_short - 1, 0), -1)
        low = np.where(n_short > 0, passed, low[..., None])[..., 0]
    return np.where(totals > 0, _values(high), np.nan).T


def _probe_all(blocks: Partitions[Block], pivots: np.ndarray) -> _Probe:
    probe = blocks.map(_probe, pivots).reduce_rows(_merge, "Finding quantiles")
    whole = probe.weight == np.round(probe.weight)
    return probe._replace(weight=np.where(whole, probe.weight, round_reproducibly(probe.weight)))


def _probe(block: Block, pivots: np.ndarray) -> _Probe:
    pivots = np.broadcast_to(pivots, (block.rows.shape[1], *pivots.shape[1:]))
    probe = _Probe(np.empty(pivots.shape), np.empty_like(pivots, order="C"), np.empty_like(pivots, order="C"))
    unweighted = (block.weights == 1).all()
    for j, column in enumerate(block.rows.T):
        present = ~np.isnan(column)
        keys, weights = _keys(column[present]), block.weights[present]
        if not unweighted:
            weights = weights[np.argsort(keys)]
        keys.sort()
        count = np.searchsorted(keys, pivots[j], side="right")
        padded = np.concatenate([[np.uint64(0)], keys, [_LAST]])
        probe.weight[j] = np.concatenate([[0], np.cumsum(weights)])[count]
        probe.below[j], probe.above[j] = padded[count], padded[count + 1]
    return probe


def _merge(probes: list[_Probe]) -> _Probe:
    weight, below, above = zip(*probes, strict=True)
    return _Probe(np.sum(weight, axis=0), np.max(below, axis=0), np.min(above, axis=0))


def _keys(values: np.ndarray) -> np.ndarray:
    """Integers in the same order as the floats."""
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _values(keys: np.ndarray) -> np.ndarray:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
