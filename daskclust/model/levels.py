"""A level of labels: its clusters' numbers and sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from daskclust.model.predictor import Predictor
from daskclust.model.rules import Rules

MAIN, COARSE, FINE = "main", "coarse", "fine"
MAX_AUTO_COARSE = 16  # More than these are no longer read at a glance.


def level_column(label_column: str, level: str) -> str:
    return label_column if level == MAIN else f"{label_column}_{level}"


def most_auto_coarse(n_main: int) -> int:
    """With more than half as many clusters, a level would hardly differ from the main one."""
    return min(max(n_main // 2, 2), MAX_AUTO_COARSE)


class Baseline(NamedTuple):
    """The clusters as they were fitted, which drift is measured from."""

    ids: list[int]
    sizes: list[float]
    distances: list[float]
    """The rows' mean distances, if a job labelled them, and otherwise empty."""


class Headline(NamedTuple):
    title: str
    columns: list[str]
    """Those that it names."""


class Part(NamedTuple):
    """How a finer level divides one main cluster."""

    predictor: Predictor | None
    n_clusters: int


WHOLE = Part(None, 1)


@dataclass(frozen=True)
class Level:
    ids: np.ndarray
    """Each cluster's label, rising. There are gaps where numbers were retired."""
    sizes: np.ndarray
    next_id: int
    """The lowest number never used."""
    baseline: Baseline
    members: np.ndarray
    """For each main cluster, or each cluster of its part, the position of the one that it lies in here."""
    parts: list[Part] = field(default_factory=list)
    """Of a level finer than the main one, which so nests exactly: one for each main cluster."""
    headlines: dict[int, Headline] = field(default_factory=dict)
    """By label, as they were first given to the clusters."""
    names: dict[int, str] = field(default_factory=dict)
    """By label, as the user gave them. Noise and incomplete rows may have one too."""
    rules: Rules | None = None
    """Learnt from a job's sample. An update or a renumbering drops them, as their labels and shares would be stale."""

    @property
    def main_positions(self) -> np.ndarray:
        """For each entry of `members`."""
        return np.repeat(np.arange(len(self.parts)), self._counts) if self.parts else np.arange(len(self.members))

    def main_clusters(self, main_ids: np.ndarray) -> list[list[int]]:
        """For each cluster, the labels of the main ones that it joins, or of the one that it lies in."""
        ids = main_ids[self.main_positions][np.argsort(self.members, kind="stable")].tolist()
        ends = np.bincount(self.members, minlength=len(self.ids)).cumsum().tolist()
        return [ids[start:stop] for start, stop in pairwise([0, *ends])]

    @property
    def _counts(self) -> list[int]:
        return [part.n_clusters for part in self.parts]

    @classmethod
    def of(cls, sizes: np.ndarray, ids: np.ndarray | None = None, next_id: int = 0) -> Self:
        """The predictor's own clusters. Those beyond the given `ids` get numbers never used before."""
        ids = np.arange(0) if ids is None else ids
        n_new = len(sizes) - len(ids)
        ids = np.concatenate([ids, next_id + np.arange(n_new)])
        sizes = sizes.astype(np.int64) if np.array_equal(sizes, sizes.round()) else sizes
        return cls(ids, sizes, next_id + n_new, Baseline(ids.tolist(), sizes.tolist(), []), np.arange(len(sizes)))

    def grown(self, sizes: np.ndarray) -> Self:
        """After an update, which may have added main clusters. Each of those is a cluster here too."""
        members = np.append(self.members, np.arange(len(self.ids), len(sizes)))
        return replace(
            self.of(sizes, self.ids, self.next_id),
            baseline=self.baseline,
            members=members,
            parts=self.parts,
            headlines=self.headlines,
            names=self.names,
        )

    def named(self, names: Mapping[int, str]) -> Self:
        """With these names over its own. An empty one removes a name, and one for no cluster is dropped."""
        ids, merged = set(self.ids.tolist()), self.names | {int(label): name for label, name in names.items()}
        return replace(self, names={i: name for i, name in sorted(merged.items()) if name and (i < 0 or i in ids)})

    def following(self, order: np.ndarray) -> Self:
        """After the main clusters were put in this order."""
        entries = np.argsort(np.argsort(order)[self.main_positions], kind="stable")
        return replace(self, members=self.members[entries], parts=[self.parts[i] for i in order] if self.parts else [])

    def renumbered(self, ids: np.ndarray, next_id: int) -> Self:
        """With these labels for its clusters."""
        order = np.argsort(ids)
        headlines = {
            int(new): self.headlines[old] for old, new in zip(self.ids, ids, strict=True) if old in self.headlines
        }
        new_ids = dict(zip(self.ids.tolist(), ids.tolist(), strict=True))
        names = {new_ids.get(old, old): name for old, name in self.names.items()}
        level = self.of(self.sizes[order], ids[order], next_id).named(names)
        return replace(level, members=np.argsort(order)[self.members], parts=self.parts, headlines=headlines)
