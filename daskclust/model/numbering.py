"""Giving clusters their numbers."""

import numpy as np

from daskclust.model.predictor import NOISE, UNPLACED


def renumbered(labels: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Replace each of the sorted `old` numbers with its `new` one. Negative labels stay."""
    table = np.concatenate([[UNPLACED, NOISE], new]).astype(np.int32)
    return table[np.searchsorted(np.concatenate([[UNPLACED, NOISE], old]), labels)]


def inherit_numbers(shared: np.ndarray) -> np.ndarray:
    """Each new cluster's number, so that most of the weight keeps the number it had.

    ``shared[old, new]`` is the weight that two clusters share. A new cluster that shares none with
    the old one left for it gets a fresh number.
    """
    from scipy.optimize import linear_sum_assignment

    old, new = linear_sum_assignment(shared, maximize=True)
    numbers = np.full(shared.shape[1], -1)
    numbers[new] = np.where(shared[old, new] > 0, old, -1)
    numbers[numbers < 0] = len(shared) + np.arange((numbers < 0).sum())
    return numbers
