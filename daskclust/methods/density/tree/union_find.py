"""Union-find over edges."""

import numpy as np

from daskclust.engine.jit import inlined, kernel
from daskclust.neighbours.edges import Edges


def connected_components(
    n: int, source: np.ndarray, target: np.ndarray, use: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Number the components of the edges in `use` from 0, in order. Also mark the edges that closed no cycle."""
    use = np.ones(len(source), bool) if use is None else use
    labels, joined = np.empty(n, np.int32), np.zeros(len(source), bool)
    source, target = source.astype(np.int32, copy=False), target.astype(np.int32, copy=False)
    _label_components(np.arange(n, dtype=np.int32), source, target, use, joined, labels)
    return labels, joined


@inlined
def _find(parent: np.ndarray, point: int) -> int:
    while parent[point] != point:
        parent[point] = parent[parent[point]]
        point = parent[point]
    return point


@kernel
def _label_components(
    parent: np.ndarray, source: np.ndarray, target: np.ndarray, use: np.ndarray, joined: np.ndarray, labels: np.ndarray
) -> None:
    for edge in range(len(source)):
        if use[edge]:
            a, b = _find(parent, source[edge]), _find(parent, target[edge])
            parent[max(a, b)], joined[edge] = min(a, b), a != b
    count = 0
    for point in range(len(parent)):  # A parent always comes before its child, and so is labelled already.
        is_root = parent[point] == point
        labels[point] = count if is_root else labels[parent[point]]
        count += is_root


@kernel
def mark_certain(edges: Edges, parent: np.ndarray, exit_floor: np.ndarray, certain: np.ndarray) -> None:
    """Mark the edges, given by rising weight, that are lighter than any edge from one side to another tile."""
    source, target, weight, _, _ = edges
    for edge in range(len(source)):
        a, b = _find(parent, source[edge]), _find(parent, target[edge])
        certain[edge] = max(exit_floor[a], exit_floor[b]) > weight[edge]
        parent[max(a, b)], exit_floor[min(a, b)] = min(a, b), min(exit_floor[a], exit_floor[b])


@kernel
def condense_tree(
    edges: tuple[np.ndarray, ...],
    min_size: int,
    parent: np.ndarray,
    size: np.ndarray,
    newest: np.ndarray,
    out: tuple[np.ndarray, ...],
) -> int:
    """Sweep the sorted edges, making a node whenever a component reaches `min_size` or two such meet.

    `parent` and `newest` are union-finds of points and of nodes. Fills `out`, a `CondensedTree`, and counts its nodes.
    """
    source, target, _, _ = edges
    node_parent, node_edge, node_of, entry_edge = out
    n_nodes = 0
    for point in range(len(parent)):
        if size[point] >= min_size:  # Many copies of one row are a leaf from the start.
            node_of[point] = n_nodes
            n_nodes += 1
    for edge in range(len(source)):
        a, b = _find(parent, source[edge]), _find(parent, target[edge])
        if (node_of[a], size[a]) < (node_of[b], size[b]):  # Let `a` be the side with a node, or else the larger.
            a, b = b, a
        if node_of[b] >= 0:  # Both are large enough, and become the children of a new node.
            left, right = _find(newest, node_of[a]), _find(newest, node_of[b])
            newest[left] = newest[right] = node_parent[left] = node_parent[right] = n_nodes
        elif node_of[a] >= 0:  # The small side joins the large one's newest node.
            node_of[b], entry_edge[b] = _find(newest, node_of[a]), edge
            continue
        else:  # Both are small, but together they may be a new leaf.
            parent[b], size[a] = a, size[a] + size[b]
            if size[a] < min_size:
                continue
            node_of[a], entry_edge[a] = n_nodes, edge
        node_edge[n_nodes] = edge
        n_nodes += 1
    for point in range(len(parent)):
        root = _find(parent, parent[point])
        node_of[point], entry_edge[point] = node_of[root], entry_edge[root]
    return n_nodes
