"""Union-find over edges."""

from typing import Any, NamedTuple

import numpy as np

from daskclust.engine.jit import inlined, kernel


class Edges(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    distance: np.ndarray

    def take(self, index: np.ndarray | slice) -> "Edges":
        return Edges(*(field[index] for field in self))

    def ranked(self) -> np.ndarray:
        """The order (weight, distance, ids), which leaves no ties and so makes the spanning tree unique."""
        low, high = np.minimum(self.source, self.target), np.maximum(self.source, self.target)
        return np.lexsort(((low.astype(np.int64) << 32) + high, self.distance, self.weight))


def join_edges(parts: list[Edges]) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def components(
    n: int, source: np.ndarray, target: np.ndarray, use: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Number the components of the edges in `use` from 0, in order. Also mark the edges that closed no cycle."""
    labels, joined = np.arange(n, dtype=np.int32), np.ones(len(source), bool) if use is None else use.copy()
    _unite(labels, source.astype(np.int32, copy=False), target.astype(np.int32, copy=False), joined)
    return labels, joined


@inlined
def _find(parent: np.ndarray, point: Any) -> int:
    while parent[point] != point:
        parent[point] = parent[parent[point]]
        point = parent[point]
    return point


@kernel
def _unite(parent: np.ndarray, source: np.ndarray, target: np.ndarray, joined: np.ndarray) -> None:
    for edge in range(len(source)):
        if joined[edge]:
            a, b = _find(parent, source[edge]), _find(parent, target[edge])
            parent[max(a, b)], joined[edge] = min(a, b), a != b
    count = 0
    for point in range(len(parent)):  # A parent always comes before its child, and so is numbered already.
        is_root = parent[point] == point
        parent[point] = count if is_root else parent[parent[point]]
        count += is_root


@kernel
def mark_certain(
    parent: np.ndarray,
    exposure: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray,
    certain: np.ndarray,
) -> None:
    """Mark the edges, given by rising weight, that are lighter than any edge from one side to another tile."""
    for edge in range(len(source)):
        a, b = _find(parent, source[edge]), _find(parent, target[edge])
        certain[edge] = max(exposure[a], exposure[b]) > weight[edge]
        parent[max(a, b)], exposure[min(a, b)] = min(a, b), min(exposure[a], exposure[b])


@kernel
def condense(
    source: np.ndarray,
    target: np.ndarray,
    min_size: int,
    parent: np.ndarray,
    size: np.ndarray,
    node: np.ndarray,
    node_root: np.ndarray,
    node_parent: np.ndarray,
    node_edge: np.ndarray,
) -> int:
    """Sweep the sorted edges, making a node whenever a component reaches `min_size` or two such meet.

    Afterwards `node` holds the first node that each point was part of, and `size` the edge that took it there.
    """
    count = 0
    for point in range(len(parent)):
        if size[point] >= min_size:  # Many copies of one row.
            node[point], size[point], node_edge[count] = count, -1, -1
            count += 1
    for edge in range(len(source)):
        a, b = _find(parent, source[edge]), _find(parent, target[edge])
        if node[a] < node[b] or (node[a] == node[b] and size[a] < size[b]):
            a, b = b, a
        if node[b] >= 0:
            left, right = _find(node_root, node[a]), _find(node_root, node[b])
            node_root[left] = node_root[right] = node_parent[left] = node_parent[right] = count
        elif node[a] >= 0:
            node[b], size[b] = _find(node_root, node[a]), edge
            continue
        else:
            parent[b], size[a] = a, size[a] + size[b]
            if size[a] < min_size:
                continue
            node[a], size[a] = count, edge
        node_edge[count] = edge
        count += 1
    for point in range(len(parent)):
        root = _find(parent, np.int32(point))
        node[point], size[point] = node[root], size[root]
    return count
