"""What a method implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.explain.method_charts import MethodCharts
from daskclust.explain.outlines import Footprint
from daskclust.features.pipeline import FeaturePipeline
from daskclust.io.source import Source
from daskclust.methods.parameters import Parameters
from daskclust.model.cost_table import CostTable
from daskclust.model.diagnostics import KChoice, Note
from daskclust.model.levels import Part
from daskclust.model.model import Model, P, S
from daskclust.model.predictor import NOISE

A = TypeVar("A", bound=Parameters)


class Nesting(NamedTuple):
    """For each main cluster, its group in the coarse level and its part of the fine one."""

    groups: np.ndarray
    parts: list[Part]


@dataclass(frozen=True)
class Clusters(Generic[P, S]):
    """What a fit or an update found. The rest of a model is the same for every method."""

    pipeline: FeaturePipeline
    predictor: P
    state: S
    sizes: np.ndarray
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    k_choice: KChoice | None = None
    exact_predictor: P | None = None
    """For the fitted rows, if `predictor` only comes close to their labels. It is not saved."""
    workspace: object = None
    """What the method's estimator may use again in this process. It is not saved."""
    labels: np.ndarray | None = None
    """Of the rows that counted, if they are in memory and the fit kept them. It spares labelling them again."""
    nesting: Nesting | None = None
    """From a method that has a hierarchy of its own, once its clusters are in order."""

    def largest_first(self, positions: np.ndarray) -> Self:
        """Equal sizes go by the clusters' `positions` in space, never by the input's order."""
        order = np.lexsort((*positions.T[::-1], -self.sizes))
        exact = self.exact_predictor and self.exact_predictor.reordered(order)
        labels = None if self.labels is None else np.append(np.argsort(order), NOISE).astype(np.int32).take(self.labels)
        predictor = self.predictor.reordered(order)
        return replace(self, predictor=predictor, sizes=self.sizes[order], exact_predictor=exact, labels=labels)


class Algorithm(ABC, Generic[A, P, S]):
    """Over a method's parameters, its predictor and its state. It holds nothing itself."""

    records: ClassVar[tuple[type, ...]]
    """The classes in its predictor and its state, which a model file may hold."""

    @abstractmethod
    def fit(self, source: Source, parameters: A) -> Clusters[P, S]: ...

    def update(self, model: Model[P, S], source: Source, parameters: A) -> tuple[Clusters[P, S], np.ndarray]:
        """With `CentreParameters` only: the clusters, old ones first; and each old one's move, in its radius."""
        raise NotImplementedError

    def part_of(self, model: Model[P, S], rows: Block, labels: np.ndarray) -> P:
        """With `CentreParameters` only: a predictor of these clusters, which divide one of the model's."""
        raise NotImplementedError

    def updated_part(self, before: Model[P, S], after: Model[P, S], part: P, sizes: np.ndarray, rows: Block) -> P:
        """Such a predictor after an update that brought it these rows. `sizes` is what its past still weighs."""
        raise NotImplementedError

    @abstractmethod
    def is_structured(self, model: Model[P, S]) -> bool | None:
        """Whether the fitted rows were grouped better than chance would group them. None if that is unknown."""

    @abstractmethod
    def typical_values(self, model: Model[P, S]) -> dict[str, Any]:
        """By column, each cluster's centre in the original units."""

    @abstractmethod
    def diagnostics(self, model: Model[P, S]) -> dict[str, Any]:
        """The method's own keys of summary.json."""

    def charts(self, model: Model[P, S]) -> MethodCharts:
        return MethodCharts()

    def footprint(self, model: Model[P, S]) -> Footprint | None:
        """Where the fitted rows lay, for the outlines of places. None if the model does not keep that."""
        return None

    def as_points(self, model: Model[P, S], rows: np.ndarray) -> np.ndarray:
        """Encoded rows as points whose distances are the method's, for the picture and the silhouette."""
        return rows

    def cost_table(self, predictor: P) -> CostTable | None:
        """The predictor as arithmetic, for SQL. None if it is no comparison of centres."""
        return None

    def read_version_1(self, saved: dict[str, Any]) -> Model[P, S]:
        """For a method that is as old as that format."""
        raise NotImplementedError
