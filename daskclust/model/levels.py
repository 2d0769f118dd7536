"""A level of labels: its clusters' numbers and sizes."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

MAIN = "main"


class Baseline(NamedTuple):
    """The clusters as they were fitted, which drift is measured from."""

    ids: list[int]
    sizes: list[float]
    distances: list[float]
    """The rows' mean distances, if a job labelled them, and otherwise empty."""


@dataclass(frozen=True)
class Level:
    ids: np.ndarray
    """Each cluster's label, rising. There are gaps where numbers were retired."""
    sizes: np.ndarray
    next_id: int
    """The lowest number never used."""
    baseline: Baseline
    members: np.ndarray
    """For each of the predictor's clusters, the position of the one that it lies in here. So levels nest exactly."""

    @classmethod
    def of(cls, sizes: np.ndarray, ids: np.ndarray | None = None, next_id: int = 0) -> Self:
        """The predictor's own clusters. Those beyond the given `ids` get numbers never used before."""
        ids = np.arange(0) if ids is None else ids
        n_new = len(sizes) - len(ids)
        ids = np.concatenate([ids, next_id + np.arange(n_new)])
        sizes = sizes.astype(np.int64) if np.array_equal(sizes, sizes.round()) else sizes
        return cls(ids, sizes, next_id + n_new, Baseline(ids.tolist(), sizes.tolist(), []), np.arange(len(sizes)))

    def grown(self, sizes: np.ndarray) -> Self:
        """After an update, which may have added clusters."""
        return replace(self.of(sizes, self.ids, self.next_id), baseline=self.baseline)
