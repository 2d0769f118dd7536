"""The heaviest matching of a sparse bipartite graph. SciPy's takes time quadratic in the nodes, whatever the links."""

import heapq

import numpy as np
import scipy

from daskclust.engine.jit import kernel


def heaviest_matching(weights: "scipy.sparse.sparray") -> np.ndarray:
    """Each row's column, or -1. Only a positive weight links the two."""
    n_rows, n_columns = weights.shape
    links = scipy.sparse.csr_array(weights.multiply(weights > 0), dtype=float)
    # Each row may stay single, in a column of its own.
    links = scipy.sparse.hstack([links, scipy.sparse.eye_array(n_rows)], format="csr")
    costs = np.where(links.indices < n_columns, -links.data, 0)
    columns = _cheapest_assignment(links.indptr.astype(np.int64), links.indices.astype(np.int64), costs, links.shape[1])
    return np.where(columns < n_columns, columns, -1)


@kernel
def _cheapest_assignment(starts: np.ndarray, targets: np.ndarray, costs: np.ndarray, n_columns: int) -> np.ndarray:
    """The Hungarian method, by shortest augmenting paths. A search touches only the columns that it reaches."""
    n_rows = len(starts) - 1
    column_of, row_of = np.full(n_rows, -1), np.full(n_columns, -1)
    row_prices, column_prices = np.zeros(n_rows), np.zeros(n_columns)
    lengths, came_from = np.zeros(n_columns), np.zeros(n_columns, np.int64)
    reached_by, settled_by = np.full(n_columns, -1), np.full(n_columns, -1)  # The search that last did so.
    settled = np.empty(n_columns, np.int64)
    for first in range(n_rows):
        row, length, n_settled = first, 0.0, 0
        queue = [(np.inf, True, 0)]  # Of equally near columns, a free one comes first, and ends the search.
        while row >= 0:
            for link in range(starts[row], starts[row + 1]):
                column = targets[link]
                offer = length + costs[link] - row_prices[row] - column_prices[column]
                if settled_by[column] != first and (reached_by[column] != first or offer < lengths[column]):
                    lengths[column], came_from[column], reached_by[column] = offer, row, first
                    heapq.heappush(queue, (offer, row_of[column] >= 0, column))
            length, _, column = heapq.heappop(queue)
            while settled_by[column] == first:
                length, _, column = heapq.heappop(queue)
            settled_by[column], settled[n_settled], row = first, column, row_of[column]
            n_settled += 1

        row_prices[first] += length
        for taken in settled[: n_settled - 1]:
            row_prices[row_of[taken]] += length - lengths[taken]
            column_prices[taken] -= length - lengths[taken]
        while column >= 0:  # Back along the path, each row moves to the column that it reached.
            row = came_from[column]
            row_of[column] = row
            column_of[row], column = column, column_of[row]
    return column_of
