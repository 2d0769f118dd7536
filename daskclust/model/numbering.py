"""Giving clusters their numbers."""

import numpy as np
import scipy

from daskclust.model.matching import heaviest_matching
from daskclust.model.predictor import NOISE, UNPLACED

MAX_DENSE = 1_000_000  # Pairs of clusters. So few are matched sooner than a kernel is compiled.


def renumbered(labels: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Replace each of the sorted `old` numbers with its `new` one. Negative labels stay."""
    table = np.concatenate([[UNPLACED, NOISE], new]).astype(np.int32)
    return table[np.searchsorted(np.concatenate([[UNPLACED, NOISE], old]), labels)]


def inherit_numbers(shared: "np.ndarray | scipy.sparse.sparray") -> np.ndarray:
    """Each new cluster's number, so that most of the weight keeps the number it had.

    ``shared[old, new]`` is the weight that two clusters share, and may be sparse. A new cluster that shares none with
    the old one left for it gets a fresh number.
    """
    n_old, n_new = shared.shape
    if isinstance(shared, np.ndarray) or n_old * n_new <= MAX_DENSE:
        numbers = _match_dense(shared if isinstance(shared, np.ndarray) else shared.toarray())
    else:
        numbers = heaviest_matching(shared.T)
    numbers[numbers < 0] = n_old + np.arange((numbers < 0).sum())
    return numbers


def _match_dense(shared: np.ndarray) -> np.ndarray:
    old, new = scipy.optimize.linear_sum_assignment(shared, maximize=True)
    numbers = np.full(shared.shape[1], -1)
    numbers[new] = np.where(shared[old, new] > 0, old, -1)
    return numbers
