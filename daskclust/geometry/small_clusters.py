"""Keeping a handful of extreme rows from taking a cluster."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from daskclust.geometry.cells import Cells
from daskclust.geometry.groups import is_separate, radius_of

T = TypeVar("T")

MAX_ROUNDS = 16  # Each sets aside a layer of the tail.
HEADROOM = 1.05  # Sizes on a summary are estimates.


class SizeLimit(NamedTuple):
    weight: float = 0
    is_strict: bool = False
    """Otherwise a smaller group that stands apart may stay, and k matters more than the limit."""

    def too_small(self, cells: Cells, labels: np.ndarray, headroom: float = 1) -> np.ndarray:
        """The labels of the clusters that break the limit."""
        clusters = cells.regroup(labels)
        small = clusters.keys[clusters.weights < headroom * self.weight]
        if self.is_strict:
            return small
        return small[[not is_separate(cells, labels == label, radius_of(clusters)) for label in small]]

    def floors(self, sizes: np.ndarray) -> np.ndarray:
        """The least that each of these clusters may shrink to."""
        return np.where(self.is_strict | (sizes >= self.weight), self.weight, 0)


def without_small_clusters(
    cells: Cells, cluster: Callable[[np.ndarray], tuple[T, np.ndarray]], limit: SizeLimit
) -> tuple[T, np.ndarray]:
    """Cluster again without the cells of any that is too small. They still count for the cluster that they then join.

    `cluster` takes a mask of the cells to use, and gives its result and a label for every cell. If the limit cannot
    be met, this gives the round that came nearest.
    """
    is_used = np.ones(cells.count, bool)
    rounds: list[tuple[int, T, np.ndarray]] = []
    for _ in range(MAX_ROUNDS):
        result, labels = cluster(is_used)
        n_clusters, small = len(np.unique(labels)), limit.too_small(cells, labels, HEADROOM if rounds else 1)
        rounds.append((len(small), result, labels))
        is_left = is_used & ~np.isin(labels, small)
        if is_left.sum() == is_used.sum() or is_left.sum() < n_clusters:
            break
        is_used = is_left
    _, result, labels = min(rounds, key=lambda own: own[0])
    return result, labels
