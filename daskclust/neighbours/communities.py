"""Communities of a weighted graph, by the Louvain method of Blondel, Guillaume, Lambiotte and Lefebvre."""

import numpy as np
import scipy

from daskclust.engine.jit import kernel

MAX_SWEEPS = 12  # Over the nodes, at one level. Later ones move hardly any.


def communities(links: "scipy.sparse.csr_array", resolution: float) -> np.ndarray:
    """Each node's community, from 0 up. A higher resolution gives smaller ones. `links` must be symmetric."""
    labels = np.arange(links.shape[0])
    while True:
        moved = _move_nodes(links.indptr, links.indices, links.data, links.sum(axis=1), resolution)
        distinct, groups = np.unique_inverse(moved)
        if len(distinct) == len(moved):
            return labels
        labels, links = groups[labels], _links_between(links, groups)


def join_linked(links: "scipy.sparse.csr_array", labels: np.ndarray, min_linkage: float) -> np.ndarray:
    """A new number for each group of nodes, after joining the most linked pair while it reaches `min_linkage`.

    Two groups' linkage is the weight between them, over the geometric mean of their whole weights.
    """
    between = _links_between(links, labels).toarray()
    volumes, joined = between.sum(axis=1), np.arange(len(between))
    np.fill_diagonal(between, 0)
    linkage = between / np.sqrt(np.outer(volumes, volumes))
    while linkage.max() >= min_linkage:
        kept, absorbed = divmod(int(linkage.argmax()), len(linkage))
        joined[joined == absorbed] = kept
        volumes[kept] += volumes[absorbed]
        between[kept] = between[:, kept] = between[kept] + between[absorbed]
        between[absorbed] = between[:, absorbed] = between[kept, kept] = 0
        for group in (kept, absorbed):
            linkage[group] = linkage[:, group] = between[group] / np.sqrt(volumes[group] * volumes)
    return np.unique_inverse(joined).inverse_indices.astype(np.int32)


def _links_between(links: "scipy.sparse.csr_array", groups: np.ndarray) -> "scipy.sparse.csr_array":
    """The graph with each group as one node."""
    members = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return (members @ links @ members.T).tocsr()


@kernel
def _move_nodes(
    starts: np.ndarray, ends: np.ndarray, weights: np.ndarray, degrees: np.ndarray, resolution: float
) -> np.ndarray:
    """Move each node in turn to the neighbouring community that raises the modularity most.

    As in the Leiden method, a node is visited again only if a neighbour has moved to some other community.
    """
    n, price = len(degrees), resolution / degrees.sum()
    labels, volumes, pulls = np.arange(n).astype(np.uint32), degrees.copy(), np.zeros(n)
    is_due, nearby = np.ones(n, np.bool_), np.empty(n + 1, np.uint32)
    for _ in range(MAX_SWEEPS):
        for node in range(n):
            if not is_due[node]:
                continue
            others, strengths = ends[starts[node] : starts[node + 1]], weights[starts[node] : starts[node + 1]]
            own, n_nearby = labels[node], 0
            for link in range(len(others)):
                if others[link] != node:
                    label = nearby[n_nearby] = labels[np.uint32(others[link])]
                    n_nearby += pulls[label] == 0
                    pulls[label] += strengths[link]
            volumes[own] -= degrees[node]
            best, best_gain = own, pulls[own] - price * degrees[node] * volumes[own]
            for label in nearby[:n_nearby]:
                gain = pulls[label] - price * degrees[node] * volumes[label]
                if gain > best_gain:
                    best, best_gain = label, gain
                pulls[label] = 0
            volumes[best] += degrees[node]
            labels[node], is_due[node] = best, False
            if best != own:
                for other in others:
                    is_due[other] |= labels[other] != best
    return labels
