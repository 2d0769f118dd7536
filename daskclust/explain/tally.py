"""One reduction over labelled rows: exact counts, distances and totals, and a bounded sample of each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.engine.blocks import position_hashes
from daskclust.engine.partitions import count_from, total
from daskclust.engine.records import ranks_within
from daskclust.errors import InputError
from daskclust.explain.distributions import MIN_ROWS
from daskclust.explain.totals import Total, add_up, check_totals, merge_totals
from daskclust.io import arrow_types
from daskclust.io.arrays import to_arrow
from daskclust.io.arrow_types import plain_type
from daskclust.io.geometry_columns import with_marks_of
from daskclust.io.source import INDEX, Source
from daskclust.model.labeller import Labeller
from daskclust.model.levels import Baseline, Level
from daskclust.model.predictor import NOISE, UNPLACED, Prediction

SAMPLE_ROWS, SAMPLE_VALUES = 24_000, 2_000_000  # The second holds a wide sample to 16 MB.
LEAST_QUOTA, MOST_QUOTA = 20, 6000  # Rows of a cluster: enough for quartiles, and enough for shares within 1%.
MAX_FAVOURED = 1000  # Clusters, the model's largest. Each of the others gets the fewest rows that may be shown.
MAX_VALUES = 12_000_000  # Past these, the model's smallest clusters get no rows. A task merges eight such samples.
MAX_TEXT = 120  # Characters. No page shows more of a value.
MAX_PROSE = 2000  # And of a text whose words are counted. Embedding models read about as much.


class Sample(NamedTuple):
    table: pa.Table
    labels: np.ndarray
    hashes: np.ndarray

    def take(self, index: np.ndarray) -> "Sample":
        return Sample(self.table.take(to_arrow(index)), self.labels[index], self.hashes[index])

    def by_label(self) -> "Sample":
        """Sorted by label and then by hash, so that the first rows of a label are a sample of it too."""
        return self.take(np.lexsort((self.hashes, self.labels)))


@dataclass(frozen=True)
class Tally:
    """Arrays have a slot for each label, from -2 upwards."""

    counts: np.ndarray
    distances: np.ndarray
    """The sum of the rows' distances."""
    gaps: dict[str, int]
    totals: dict[str, Total]
    sample: Sample | None

    n_rows = property(lambda self: int(self.counts.sum()))
    n_unplaced = property(lambda self: int(self.counts[0]))
    n_noise = property(lambda self: int(self.counts[NOISE - UNPLACED]))

    @property
    def sizes(self) -> np.ndarray:
        return self.counts[-UNPLACED:]

    @property
    def mean_distances(self) -> np.ndarray:
        return self.distances[-UNPLACED:] / np.maximum(self.sizes, 1)

    def weights_of(self, labels: np.ndarray) -> np.ndarray:
        """How many rows each of some sampled ones, with these labels, stands for."""
        slots = labels - UNPLACED
        return self.counts[slots] / np.bincount(slots)[slots]

    def baseline(self, ids: np.ndarray) -> Baseline:
        return Baseline(ids.tolist(), self.sizes[ids].tolist(), self.mean_distances[ids].tolist())


@dataclass(frozen=True)
class Tallier:
    labeller: Labeller
    ranks: np.ndarray
    """For each label from -2 upwards, its place by size in the model. The two negative ones come first."""
    sampled: list[str]
    """The columns to sample. With none, no sample is taken."""
    quota: int
    """Sampled rows for each favoured label."""
    max_rows: int
    text_column: str | None = None
    """The one whose words will be counted."""
    totals: Sequence[str] = ()
    """The columns to add up."""

    @classmethod
    def plan(
        cls,
        labeller: Labeller,
        level: Level,
        source: Source,
        sampling: bool = True,
        text_column: str | None = None,
        totals: Sequence[str] = (),
    ) -> "Tallier":
        """Sample the features and every other column that can be described."""
        features, is_index = set(labeller.pipeline.columns), lambda name: source.structural.get(name) == INDEX
        sampled = [
            f.name for f in source.schema if f.name in features or (_is_describable(f.type) and not is_index(f.name))
        ]
        width = len(sampled) + labeller.pipeline.width
        check_text_column(source, text_column)
        check_totals(source, totals)
        sampled = list(dict.fromkeys([*sampled, text_column])) if text_column else sampled
        n_rows = min(SAMPLE_ROWS, SAMPLE_VALUES // width)
        quota = int(np.clip(n_rows // (len(level.ids) + 1), LEAST_QUOTA, MOST_QUOTA))
        max_rows = max(MAX_VALUES // width, SAMPLE_ROWS + MOST_QUOTA)  # Never so few as to cut a favoured label.
        sampled = sampled if sampling or text_column else []
        return cls(labeller, _ranks(level), sampled, quota, max_rows, text_column, totals)

    def label_and_tally(self, numbered: tuple[int, pa.Table]) -> Tally:
        start, table = numbered
        return self.tally(start, table, self.labeller.predict(table))

    def tally(self, start: int, table: pa.Table, prediction: Prediction) -> Tally:
        """Tally a table whose first row is number `start` in the whole dataset."""
        labels, distances = prediction
        slots = labels - UNPLACED
        counts = np.bincount(slots, minlength=len(self.ranks))
        sums = np.bincount(slots, np.nan_to_num(distances) if counts[0] else distances, len(counts))
        gaps = self.labeller.pipeline.gaps(table) if counts[0] else {}
        totals = {name: add_up(table[name], name, slots, len(counts)) for name in self.totals}
        exact = Tally(counts, sums, gaps, totals, None)
        if not self.sampled:
            return exact
        hashes = position_hashes(start, len(table))
        chosen = np.sort(self._lowest(slots, counts, hashes))
        try:
            rows = pa.table([self._take(table[name], chosen, name) for name in self.sampled], self.sampled)
        except pa.ArrowException:  # The sample is only for the report, which must never cost the labels.
            return exact
        return replace(exact, sample=Sample(with_marks_of(rows, table.schema), labels[chosen], hashes[chosen]))

    def merge(self, tallies: list[Tally]) -> Tally:
        gaps = {name: sum(tally.gaps.get(name, 0) for tally in tallies) for name in self.labeller.pipeline.columns}
        totals = {name: merge_totals([tally.totals[name] for tally in tallies]) for name in self.totals}
        merged = Tally(total([t.counts for t in tallies]), total([t.distances for t in tallies]), gaps, totals, None)
        if any(tally.sample is None for tally in tallies):
            return merged
        tables, *arrays = zip(*(tally.sample for tally in tallies), strict=True)
        sample = Sample(pa.concat_tables(tables, promote_options="permissive"), *map(np.concatenate, arrays))
        slots = sample.labels - UNPLACED
        is_kept = np.zeros(len(slots), bool)
        is_kept[self._lowest(slots, np.bincount(slots), sample.hashes)] = True
        # `take` would first copy all the samples into one.
        rows = sample.table.filter(to_arrow(is_kept)).combine_chunks()
        return replace(merged, sample=Sample(rows, sample.labels[is_kept], sample.hashes[is_kept]))

    def _lowest(self, slots: np.ndarray, counts: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """Each label's quota of smallest hashes, as far as `max_rows` goes. A threshold spares sorting all rows."""
        expected = self.quota + 6 * self.quota**0.5 + 12  # So that too few rows pass less than once in a billion.
        share = expected / np.maximum(counts, 1)
        low = np.flatnonzero(hashes <= (share * 2.0**64)[slots])
        low = low[np.argsort(hashes[low])]
        low = low[np.argsort(self.ranks[slots[low]], kind="stable")]
        ranks = self.ranks[slots[low]]
        quotas = np.where(ranks < MAX_FAVOURED - UNPLACED, self.quota, MIN_ROWS)
        return low[ranks_within(ranks) < quotas][: self.max_rows]

    def _take(self, column: pa.ChunkedArray, rows: np.ndarray, name: str) -> pa.ChunkedArray:
        """Chunk by chunk, since their dictionaries may not unite. Dictionaries are decoded, and long text cut."""
        kind = plain_type(column.type)
        kind = pa.large_string() if pa.types.is_string_view(kind) else kind
        is_cut = kind in arrow_types.STRING_TYPES and name not in self.labeller.pipeline.columns
        pieces, limit = [], MAX_PROSE if name == self.text_column else MAX_TEXT
        for start, chunk in count_from(column.chunks, 0):
            own = to_arrow(rows[slice(*np.searchsorted(rows, [start, start + len(chunk)]))] - start)
            if pa.types.is_dictionary(chunk.type):  # Its values are cut before they are repeated.
                used = pc.dictionary_encode(chunk.indices.take(own))
                values, places = chunk.dictionary.cast(kind).take(used.dictionary), used.indices
            else:
                values, places = chunk.cast(kind).take(own), to_arrow(np.arange(len(own)))
            pieces.append((pc.utf8_slice_codeunits(values, 0, limit) if is_cut else values).take(places))
        return pa.chunked_array(pieces, kind)


def check_text_column(source: Source, name: str | None) -> None:
    if name:
        source.require([name])
        if not arrow_types.is_text(kind := plain_type(source.schema.field(name).type)):
            raise InputError(f"the text column {name!r} holds {kind}, not text")


def _ranks(level: Level) -> np.ndarray:
    sizes = np.full(int(level.ids.max(initial=-1)) + 1 - UNPLACED, -1.0)  # Retired numbers come last.
    sizes[:-UNPLACED], sizes[level.ids - UNPLACED] = np.inf, level.sizes
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return ranks.astype(np.min_scalar_type(len(ranks)))  # Narrow integers sort faster.


def _is_describable(kind: pa.DataType) -> bool:
    kind = plain_type(kind)
    return not arrow_types.is_list(kind) and (arrow_types.can_be_number(kind) or arrow_types.is_category(kind))
