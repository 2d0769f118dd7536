"""The fitted model. It is a value: whatever would change it gives a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa
import scipy

from daskclust.engine.partitions import total
from daskclust.errors import InputError, listed
from daskclust.features.pipeline import FeaturePipeline
from daskclust.io.ledger.ledger import Ledger, NewRows
from daskclust.io.parquet.source import ParquetSource
from daskclust.io.source import Source
from daskclust.model.diagnostics import Diagnostics
from daskclust.model.labeller import Labeller
from daskclust.model.levels import MAIN, Level
from daskclust.model.numbering import inherit_numbers
from daskclust.model.predictor import Predictor

P = TypeVar("P", bound=Predictor)
S = TypeVar("S")


class Inputs(NamedTuple):
    """The table that was fitted."""

    columns: list[str]
    are_named: bool
    left_out: dict[str, str]
    """Why each column that was not clustered was left out."""
    weight_column: str | None


@dataclass(frozen=True)
class Model(Generic[P, S]):
    """Saving, loading and pickling all follow from these fields."""

    method: str
    parameters: dict[str, Any]
    inputs: Inputs
    pipeline: FeaturePipeline
    predictor: P
    state: S
    """What else the method keeps, for its updates and its diagnostics. It stays on the driver."""
    levels: dict[str, Level]
    diagnostics: Diagnostics
    ledger: Ledger

    @property
    def clusters(self) -> Level:
        return self.levels[MAIN]

    def level(self, name: str) -> Level:
        if name not in self.levels:
            raise InputError(f"the model has no level {name!r}, only {listed(self.levels)}. Fit it with coarse or fine")
        return self.levels[name]

    def labeller(self, name: str = MAIN) -> Labeller:
        level = self.level(name)
        return Labeller(self.pipeline, self.predictor, level.ids[level.members], level.parts)

    def with_level(self, name: str, level: Level) -> Self:
        return replace(self, levels=self.levels | {name: level})

    def named(self, names: Mapping[int, str]) -> Self:
        return self.with_level(MAIN, self.clusters.named(names))

    def inherited_ids(self, previous: "Model", source: Source, name: str = MAIN) -> tuple[np.ndarray, int]:
        """For each cluster, the number of the earlier one that it shares most rows with; and the next free number."""
        columns = list(dict.fromkeys(self.pipeline.columns + previous.pipeline.columns))
        tables, old = previous.align(self.align(source)).read(columns), previous.levels[name]
        counts = tables.map(_count_shared, previous.labeller(name), self.labeller(name))
        shared = counts.reduce(total, "Matching cluster numbers")
        fresh = old.next_id + np.arange(len(self.levels[name].ids))
        ids = np.concatenate([old.ids, fresh])[inherit_numbers(shared)]
        return ids, max(old.next_id, int(ids.max(initial=-1)) + 1)

    def renumbered(self, ids: np.ndarray, next_id: int, name: str = MAIN) -> Self:
        """With these labels for a level's clusters. The predictor's are put in the order of the main ones."""
        model = self.with_level(name, self.levels[name].renumbered(ids, next_id))
        if name != MAIN:
            return model
        order = np.argsort(ids)
        levels = {own: level.following(order) for own, level in model.levels.items()}
        return replace(model, predictor=self.predictor.reordered(order), levels=levels)

    def align(self, source: Source, owner: str = "model") -> Source:
        """The input under the model's column names. They go by position only if one side has no names."""
        columns, fitted, width = self.pipeline.columns, self.inputs, len(source.schema)
        if source.named and (fitted.are_named or set(columns) <= set(source.schema.names)):
            source.require(columns)
            return source
        if width == len(fitted.columns):
            return source.renamed(fitted.columns, fitted.are_named)
        if fitted.are_named and width == len(columns):
            return source.renamed(columns, fitted.are_named)
        raise InputError(
            f"X has {width} features, but {owner} is expecting {len(fitted.columns)} "
            f"features as input. It clusters the columns {listed(columns)}"
        )

    def new_rows(self, source: Source) -> NewRows:
        """The rows that the model has not learnt. Only those of Parquet files are remembered."""
        if not isinstance(source, ParquetSource):
            return NewRows(source, 0, self.ledger)
        own_names = dict(zip(self.align(source).schema.names, source.schema.names, strict=True))
        return self.ledger.new_rows(source, [own_names[name] for name in self.pipeline.columns])


def _count_shared(table: pa.Table, old: Labeller, new: Labeller) -> "scipy.sparse.csr_array":
    before, after = old.labels(table), new.labels(table)
    both = (before >= 0) & (after >= 0)
    old_ids, new_ids = np.unique(old.ids), np.unique(new.ids)
    pairs = np.searchsorted(old_ids, before[both]), np.searchsorted(new_ids, after[both])
    return scipy.sparse.csr_array((np.ones(both.sum()), pairs), (len(old_ids), len(new_ids)))
