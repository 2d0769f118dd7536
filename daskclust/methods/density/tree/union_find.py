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


def numbered(is_chosen: np.ndarray) -> np.ndarray:
    """The chosen from 0 upwards, and -1 for the others."""
    return np.where(is_chosen, is_chosen.cumsum(dtype=np.int32) - 1, np.int32(-1))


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
def sweep_sizes(edges: Edges, sizes: np.ndarray, min_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Which of the sorted edges may join two components of `min_size`, and the weight at which each point's got there.

    An edge with a target of -1 leaves the tile. From then on its component is open: it may grow unseen, so each of
    its edges is kept until it is large for sure. `sizes` is left with only the rows that each piece had by then.
    """
    source, target, weight, _, _ = edges
    parent, size = np.arange(len(sizes), dtype=np.int32), sizes.copy()
    is_open, entry, is_kept = np.zeros(len(sizes), np.bool_), np.zeros(len(sizes)), np.ones(len(source), np.bool_)
    for edge in range(len(source)):
        a = _find(parent, source[edge])
        if target[edge] < 0:
            is_open[a] = True
            continue
        b = _find(parent, target[edge])
        a, b = (a, b) if size[a] >= size[b] else (b, a)
        if size[b] >= min_size:
            continue
        if size[a] >= min_size:  # Large components need not be joined, so each small one keeps its own entry.
            size[b] = min_size
            if not is_open[b]:
                is_kept[edge], sizes[b], entry[b] = False, 0, weight[edge]
            continue
        parent[b], size[a] = a, size[a] + size[b]
        is_open[a] |= is_open[b]
        if not is_open[a]:
            is_kept[edge], sizes[a], sizes[b] = False, size[a], 0
            entry[a] = weight[edge] if size[a] >= min_size else 0
    for point in range(len(parent)):
        entry[point] = entry[_find(parent, point)]
    return is_kept, entry
