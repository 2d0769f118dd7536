"""A predictor as plain arithmetic, for tools that cannot run it."""

from typing import NamedTuple

import numpy as np


class CostTable(NamedTuple):
    """A row joins its cheapest cluster. Costs add up in the order of these fields, and a missing value adds none."""

    offsets: np.ndarray  # Shape (k,).
    value_costs: np.ndarray  # Shape (k, n_values): what each value of the vocabulary costs.
    centres: np.ndarray  # Shape (k, n_numbers): numbers cost their squared distance to these.
    tie_order: np.ndarray
    """The clusters' positions. Of those that cost the same, the first here wins."""
    cutoff: float = np.inf
    """The cost beyond which a row is noise."""
