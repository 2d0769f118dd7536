"""Communities of a weighted graph, by the Louvain method of Blondel, Guillaume, Lambiotte and Lefebvre."""

import numpy as np
from scipy.sparse import csr_array

from daskclust.engine.jit import kernel

MAX_SWEEPS = 12  # Over all nodes, at one level. Later ones move hardly any.


def communities(links: csr_array, resolution: float) -> np.ndarray:
    """Each node's community, from 0 up. A higher resolution gives smaller ones. `links` must be symmetric."""
    labels = np.arange(links.shape[0])
    while True:
        moved = _move_nodes(links.indptr, links.indices, links.data, links.sum(axis=1), resolution)
        distinct, groups = np.unique_inverse(moved)
        if len(distinct) == len(moved):
            return labels
        members = csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        labels, links = groups[labels], (members @ links @ members.T).tocsr()


@kernel
def _move_nodes(
    starts: np.ndarray, ends: np.ndarray, weights: np.ndarray, degrees: np.ndarray, resolution: float
) -> np.ndarray:
    """Move each node in turn to the neighbouring community that raises the modularity most."""
    n, price = len(degrees), resolution / degrees.sum()
    labels, volumes, pulls = np.arange(n), degrees.copy(), np.zeros(n)
    for _ in range(MAX_SWEEPS):
        n_moved = 0
        for node in range(n):
            own = best = labels[node]
            for link in range(starts[node], starts[node + 1]):
                if ends[link] != node:
                    pulls[labels[ends[link]]] += weights[link]
            volumes[own] -= degrees[node]
            best_gain = pulls[own] - price * degrees[node] * volumes[own]
            for link in range(starts[node], starts[node + 1]):
                other = labels[ends[link]]
                gain = pulls[other] - price * degrees[node] * volumes[other]
                if gain > best_gain:
                    best, best_gain = other, gain
                pulls[other] = 0
            volumes[best] += degrees[node]
            labels[node] = best
            n_moved += best != own
        if not n_moved:
            break
    return labels
