"""All that is known of a labelled dataset. The report, the plots and `describe` all draw on this."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from daskclust.engine.records import ranks_within
from daskclust.explain.axes import with_axes
from daskclust.explain.descriptions import NOT_SAMPLED, Description, describe_clusters, with_words
from daskclust.explain.distributions import (
    MIN_ROWS,
    Column,
    Groups,
    Numbers,
    measurable,
    profile_column,
    profile_points,
)
from daskclust.explain.picture import Picture, flattened, silhouettes, within_one
from daskclust.explain.tally import LEAST_QUOTA, Sample, Tally
from daskclust.explain.words import telling_words
from daskclust.features import numeric
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.places import place_axes
from daskclust.features.selection import find_coordinates
from daskclust.formatting import visible
from daskclust.geometry.cells import Cells, as_cells
from daskclust.io import arrow_types
from daskclust.model.levels import Headline
from daskclust.model.names import name_of
from daskclust.model.predictor import UNPLACED

if TYPE_CHECKING:
    import pandas as pd

PROJECTED_ROWS = 8000  # More dots than this only cover each other.


@dataclass(frozen=True)
class Profile:
    """Sizes and mean distances are exact. All else is estimated from a bounded sample of each cluster."""

    tally: Tally
    sample: Sample
    ids: np.ndarray
    pipeline: FeaturePipeline
    as_points: Callable[[np.ndarray], np.ndarray]
    """Gives encoded rows their coordinates in the space that was clustered."""
    headlines: dict[int, Headline]
    """Those that the model has already. They stay, whatever rows it is shown."""
    text_column: str | None = None
    names: dict[int, str] = field(default_factory=dict)

    @property
    def clustered(self) -> list[str]:
        return self.pipeline.columns

    @property
    def sizes(self) -> np.ndarray:
        return self.tally.sizes[self.ids]

    @property
    def shares(self) -> np.ndarray:
        return self.sizes / self.tally.n_rows

    @cached_property
    def columns(self) -> list[Column]:
        """The clustered columns in their order, and then the others, the most telling first."""
        rows, groups = self._clustered_rows
        found: list[Column] = []
        for name in dict.fromkeys([*self.clustered, *rows.table.column_names]) if len(rows.labels) else ():
            if name in self.pipeline.points:
                found += profile_points(rows.table, self.pipeline.points[name], groups)
            else:
                found += profile_column(name, rows.table[name], groups, self.pipeline)
        places = self._map_columns or find_coordinates(rows.table.column_names) or []
        found = [
            replace(own, is_coordinate=True) if own.name in places and isinstance(own, Numbers) else own
            for own in found
        ]
        return sorted(found, key=lambda column: -2 if column.is_clustered else -column.strength.mean())

    @cached_property
    def descriptions(self) -> list[Description]:
        found = describe_clusters(
            self.columns, self.sizes.tolist(), self.tally.n_rows, bool(self._map_columns), self.pipeline.copies
        )
        for place in np.flatnonzero((self.sizes >= MIN_ROWS) & (self._n_sampled < MIN_ROWS)):
            found[place] = NOT_SAMPLED
        stored = self.headlines
        if name := self.text_column:
            found = [with_words(about, name, words) for about, words in zip(found, self.words, strict=True)]
            stored = {cluster: own for cluster, own in stored.items() if own.columns == [visible(name)]}
        pairs = zip(self.ids.tolist(), found, strict=True)
        return [about._replace(headline=stored.get(cluster, about.headline)) for cluster, about in pairs]

    @cached_property
    def words(self) -> list[list[str]]:
        """Each cluster's telling words in the text column."""
        rows, groups = self._clustered_rows
        return telling_words(rows.table[self.text_column], groups)

    @cached_property
    def _clustered_rows(self) -> tuple[Sample, Groups]:
        rows = self.sample.take(np.flatnonzero(self.sample.labels >= 0))
        return rows, Groups(np.searchsorted(self.ids, rows.labels), self.tally.weights_of(rows.labels), len(self.ids))

    @property
    def _n_sampled(self) -> np.ndarray:
        return np.bincount(self.sample.labels - UNPLACED, minlength=len(self.tally.counts))[self.ids - UNPLACED]

    @cached_property
    def cells(self) -> Cells:
        """The sampled rows of the clusters, in the clustered space and keyed by cluster. Each stands for its share."""
        labels, points = self._embedded
        clusters = np.searchsorted(self.ids, labels[labels >= 0])
        weights = self.tally.weights_of(labels[labels >= 0])
        return as_cells(within_one(points[labels >= 0].astype(float)), weights)._replace(keys=clusters)

    @cached_property
    def separation(self) -> np.ndarray:
        labels, points = self._embedded
        return silhouettes(points[labels >= 0], np.searchsorted(self.ids, labels[labels >= 0]), len(self.ids))

    @cached_property
    def picture(self) -> Picture:
        if self._map_columns and self.pipeline.points:
            rows, column = self.sample.take(np.flatnonzero(self.sample.labels != UNPLACED)), self.pipeline.numbers[0]
            return Picture(column.read(rows.table)[:, ::-1], rows.labels, (column.axes[1], column.axes[0]), "map")
        kinds = [self.sample.table[name].type for name in self.clustered]
        are_plain = not self.pipeline.categories and all(
            arrow_types.is_number(kind) and not arrow_types.is_list(kind) for kind in kinds
        )
        if len(kinds) > 2 or not are_plain:
            rows, points = self._embedded_rows
            picture = flattened(points, rows.labels, self.tally.sizes)
            return picture if picture.cells else with_axes(picture, rows.table, self.columns, self.pipeline)
        rows = self.sample.take(np.flatnonzero(self.sample.labels != UNPLACED))
        names = (self._map_columns or self.clustered[::-1])[::-1]
        units = {column.name: column.unit for column in self.pipeline.numbers}
        values = [measurable(numeric.read_matrix(rows.table[name], name, units[name])[:, 0]) for name in names]
        if len(names) == 1:
            return Picture(
                np.column_stack([values[0], rows.hashes % 1000 / 1000]), rows.labels, (names[0], ""), "strip"
            )
        return Picture(
            np.column_stack(values), rows.labels, (names[0], names[1]), "map" if self._map_columns else "plain"
        )

    def largest(self, count: int) -> "Profile":
        """With only the `count` largest clusters."""
        if len(self.ids) <= count:
            return self
        ids = np.sort(self.ids[np.argsort(-self.sizes, kind="stable")[:count]])
        is_kept = np.isin(self.sample.labels, ids) | (self.sample.labels < 0)
        return replace(self, ids=ids, sample=self.sample.take(np.flatnonzero(is_kept)))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        table: dict[str, object] = {
            "size": self.sizes,
            "share": self.shares,
            "description": list(map(str, self.descriptions)),
        }
        table["separation"] = self.separation
        if self.names:
            table = {"name": [name_of(self.names, label) for label in self.ids.tolist()]} | table
        if self.text_column:
            table["words"] = self.words
        for column in self.columns:
            table[f"{column.name} (column)" if column.name in table else column.name] = column.typical()
        return pd.DataFrame(table, pd.Index(self.ids, name="cluster"))

    @property
    def _map_columns(self) -> list[str] | None:
        return place_axes(self.pipeline)

    @property
    def _embedded(self) -> tuple[np.ndarray, np.ndarray]:
        rows, points = self._embedded_rows
        return rows.labels, points

    @cached_property
    def _embedded_rows(self) -> tuple[Sample, np.ndarray]:
        """More rows of larger clusters, but some of each."""
        labels = self.sample.labels
        weights = np.sqrt(self.tally.counts[labels - UNPLACED] / self.tally.counts.sum())
        quota = PROJECTED_ROWS * weights / np.sqrt(self.tally.counts / self.tally.counts.sum()).sum()
        ranks = ranks_within(labels)
        rows = self.sample.take(np.flatnonzero((labels != UNPLACED) & (ranks < np.maximum(quota, LEAST_QUOTA))))
        with np.errstate(over="ignore", invalid="ignore"):  # A row too far out for its floats is left out.
            points = self.as_points(self.pipeline.encode(rows.table).rows)
        is_finite = np.isfinite(points).all(axis=1)
        return rows.take(np.flatnonzero(is_finite)), points[is_finite]
