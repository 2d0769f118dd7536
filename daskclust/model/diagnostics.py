"""What a model remembers of how its fit, or its last update, went."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict

from daskclust.formatting import counted

Case = Literal["apart", "touching", "overlapping", "classes", "topics"]


class Note(NamedTuple):
    text: str
    is_warning: bool = True
    """Whether an estimator also raises it as a ClusteringWarning."""


@dataclass(frozen=True)
class KChoice:
    """How a number of clusters was chosen."""

    scores: dict[int, float]
    low: int
    high: int
    structured: bool
    n_small: int = 0
    """Small, separate groups that were added to the best-scoring clusters."""
    case: Case | None = None
    """What the rows are like, if the criterion looked. If they overlap, k was chosen to make useful segments."""

    def notes(self, k: int) -> list[Note]:
        if not self.structured:
            result = "all rows are in one cluster" if k == 1 else f"these {k} clusters only divide it up"
            return [Note(f"The data shows no cluster structure: {result}.")]
        tried = f"end of the range tried, {self.low} to {self.high}."
        if k >= self.high > self.low:
            return [Note(f"k = {k} is at the upper {tried} Try a wider range.", is_warning=k > 2)]
        if k <= self.low < self.high and (k > 2 or self.case is None):
            return [Note(f"k = {k} is at the lower {tried}", is_warning=k > 2)]  # No range starts below 2.
        return []


class Changes(TypedDict, total=False):
    """What an update did. It is empty after a fit."""

    moved: dict[str, float]
    appeared: list[int]
    emptied: list[int]
    files_seen_before: int


@dataclass(frozen=True)
class Diagnostics:
    notes: list[str] = field(default_factory=list)
    k_choice: KChoice | None = None
    changes: Changes = field(default_factory=Changes)


def notes_if_too_few(n_clusters: int, wanted: int | None, noun: str) -> list[Note]:
    if n_clusters >= (wanted or 0):
        return []
    return [Note(f"The data has only {counted(n_clusters, noun)}, and so that many clusters, not {wanted}.")]
