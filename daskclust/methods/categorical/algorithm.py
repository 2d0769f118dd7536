"""The method behind CoupledKModes and CoupledKPrototypes: k-means under distances learnt from co-occurrence."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from daskclust.engine.blocks import Block
from daskclust.estimators.updatable import UpdatableClusterer
from daskclust.features.category_selection import keep_categories
from daskclust.features.fitting import Recipe
from daskclust.features.layout import Layout
from daskclust.features.selection import ColumnSelection, weights_by_column
from daskclust.features.value_counts import Counts, count_values
from daskclust.features.vocabulary import MAX_VALUES, Vocabulary
from daskclust.io.source import Source
from daskclust.methods.categorical import frames, growth
from daskclust.methods.categorical.centres import CostModel, Totals, stack_totals
from daskclust.methods.categorical.choose_k import DEFAULT_MAX_K, choose_k
from daskclust.methods.categorical.coupling import Coupling, are_dependent, couple, euclidean
from daskclust.methods.categorical.iterate import Outcome, iterate
from daskclust.methods.categorical.novelty import Earlier
from daskclust.methods.categorical.passes import (
    assign_all,
    co_occurrences,
    in_canonical_order,
    largest_fractional_weight,
    load_blocks,
    ready_to_impute,
)
from daskclust.methods.categorical.patterns import summarise
from daskclust.methods.categorical.peaks import peak_start
from daskclust.methods.categorical.predictor import CostPlacer
from daskclust.methods.categorical.seeding import as_points, searched_start, summary_size
from daskclust.methods.checks import check_choice, check_count
from daskclust.model.k_choice import k_bounds
from daskclust.model.numbering import by_falling_size

MAX_CLUSTERS = 1000


class CoupledClusterer(UpdatableClusterer):
    _array_dtype = None
    _placer: CostPlacer

    columns: Any
    max_categories: int
    missing: str
    max_iter: int
    # Only CoupledKModes lets these be changed.
    dissimilarity, centers, init = "coupled", "distribution", "search"
    scale: str | None = None  # Only CoupledKPrototypes has numbers.

    @abstractmethod
    def _choose(self, source: Source) -> tuple[ColumnSelection, list[str]]:
        """The columns, and those of them that are numbers."""

    def _fit(self, source: Source) -> None:
        self._check_parameters()
        layout, counts = self._layout(source)
        blocks, weight, n_rows = load_blocks(source, layout, counts)
        layout, blocks, cooccurrence = in_canonical_order(layout, blocks, co_occurrences(blocks, layout))
        self._learn(layout, cooccurrence)
        k_range = self._k_bounds(weight, weight / n_rows)
        summary = summarise(blocks, summary_size(self._k() or k_range[1]), weight)
        start = self._start(summary, *k_range)
        self._adopt(layout, iterate(self._cost_model, start, partial(assign_all, blocks), summary, self.max_iter))
        self._renumber(
            by_falling_size(self.sizes_, np.hstack([-self._totals.frequencies, self._placer.centres.means.T]))
        )
        self._explain_k()

    def _update(self, source: Source) -> np.ndarray:
        self._check_parameters()
        layout, kept = self._placer.layout, 1 - self.forgetting
        counts = count_values(source, layout.vocabulary.columns)
        vocabulary, positions = layout.vocabulary.extended(counts, self.max_categories)
        if layout.missing == "impute":  # Earlier nulls count for the value that filled them.
            earlier = kept * growth.widened(self._cooccurrence.diagonal(), positions, vocabulary.size)
            vocabulary, moved = vocabulary.commonest_first(earlier + vocabulary.weights_in(counts))
            positions = moved[positions]
        layout = replace(layout, vocabulary=vocabulary)
        widen = partial(growth.widened, positions=positions, size=vocabulary.size)
        blocks, weight, n_rows = load_blocks(source, layout, counts)
        earlier_pairs = widen(widen(self._cooccurrence).T)
        self._learn(layout, kept * earlier_pairs + co_occurrences(blocks, layout))

        # A trace of the past keeps a cluster with no new rows in its place, under its number.
        old = self._totals._replace(frequencies=widen(self._totals.frequencies))
        past, k = old.times(np.maximum(kept, 1e-9 / old.sizes)), self._k()
        summary = summarise(blocks, summary_size(k) if k else growth.SUMMARY_SIZE, weight)
        known, at_least = old, k
        if at_least is None:
            at_least, at_most = self._k_bounds(weight + past.sizes.sum(), weight / n_rows)
            doubtful = largest_fractional_weight(blocks) if source.is_weighted else 0
            batch = growth.Batch(summary, n_rows, source.is_weighted, doubtful)
            # The batch is judged against the earlier rows as they were, before any forgetting.
            known = growth.with_new_groups(self._cost_model, Earlier(old, earlier_pairs), batch, at_most)
        known = growth.with_owed_groups(self._cost_model, known, summary, at_least)
        added = known.take(np.arange(len(old.sizes), len(known.sizes)))
        start, past = stack_totals([past, added]), stack_totals([past, added.times(1e-12)])
        max_iter = max(self.max_iter, 2)  # The centres of a first pass know nothing of the batch.
        self._adopt(layout, iterate(self._cost_model, start, partial(assign_all, blocks), summary, max_iter, past))
        return growth.moves(self._cost_model, old, self._totals)

    @property
    def modes_(self) -> pd.DataFrame:
        """Each cluster's commonest value in each category, and its mean in each number."""
        check_is_fitted(self)
        values = frames.centre_values(self._placer.layout, self._cost_model, self._totals)
        return pd.DataFrame(values, self._cluster_index(), dtype=object).infer_objects()

    @property
    def cluster_centers_(self) -> np.ndarray:
        return self.modes_.to_numpy()

    @property
    def value_shares_(self) -> pd.DataFrame:
        """Each value's share of each cluster, under columns of (column, value)."""
        check_is_fitted(self)
        return frames.value_shares(self._placer.layout, self._cost_model, self._totals, self._cluster_index())

    @property
    def nmi_(self) -> pd.DataFrame:
        """The normalised mutual information of each pair of categorical columns."""
        check_is_fitted(self)
        return frames.nmi_table(self._placer.layout, self._coupling.nmi)

    @property
    def value_distances_(self) -> dict[str, pd.DataFrame]:
        """For each categorical column, the learnt distances between its values, before any column weight."""
        check_is_fitted(self)
        return frames.distance_tables(self._placer.layout, self._coupling.distances)

    @property
    def inertia_(self) -> float:
        """The total cost, which is the SSE in the space of the learnt distances."""
        return self.cost_history_[-1]

    def has_structure(self) -> bool | None:
        """Classes show as dependence between columns. Numbers alone could still hold clusters."""
        if self._choice:
            return self._choice.structured
        layout = self._placer.layout
        if are_dependent(self._cooccurrence, layout.vocabulary.starts[:-1]):
            return True
        return None if layout.space or layout.n_codes < 2 else False

    def describe_centres(self) -> dict[str, list[Any]]:
        return frames.centre_values(self._placer.layout, self._cost_model, self._totals, readable=True)

    def evidence(self) -> dict[str, Any]:
        space = self._placer.layout.space
        scaled = bool(space and space.is_scaled(self.scale))
        shares = frames.mode_shares(self._placer.layout, self._totals)
        return {"scaled": scaled, "inertia": self.inertia_, "n_iter": self.n_iter_, "mode_shares": shares}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _categorical(self) -> list[str]:
        return self._placer.layout.vocabulary.columns

    def _embed(self, table: pa.Table) -> np.ndarray:
        rows = self._placer.layout.encode(table)[0]
        return as_points(self._cost_model, Block(rows, np.ones(len(rows))))

    def _layout(self, source: Source) -> tuple[Layout, dict[str, Counts]]:
        choice, numeric = self._choose(source)
        weights = weights_by_column(self.column_weights, choice, source.schema.names)
        counts = count_values(source, [name for name in choice.columns if name not in numeric])
        is_named = self.columns is not None or not source.named
        categories, notes = keep_categories(choice, counts, weights, self.max_categories, is_named)
        choice.require_any("usable")
        self.left_out_ = choice.left_out
        for note in notes:
            self._note(note)
        numbers = {name: weights[name] for name in choice.columns if name in numeric}
        space = Recipe(numbers, self.scale, self.missing).fit(source) if numbers else None
        space = space and replace(space, dtype="float64")
        layout = Layout(choice.columns, Vocabulary(categories), space, self.missing)
        return ready_to_impute(source, layout, counts) if self.missing == "impute" else layout, counts

    def _k_bounds(self, weight: float, row_weight: float) -> tuple[int, int]:
        """Weights below one are shares rather than counts, and say nothing of how many clusters the rows can bear."""
        return k_bounds(self.k_range, weight / min(row_weight, 1), DEFAULT_MAX_K, MAX_CLUSTERS)

    def _start(self, summary: Block, low: int, high: int) -> Totals:
        k, self._choice = (given, None) if (given := self._k()) else choose_k(self._cost_model, summary, low, high)
        seed = peak_start if self.init == "density-peaks" else searched_start
        return seed(self._cost_model, summary, min(k, len(summary.rows)))

    def _learn(self, layout: Layout, cooccurrence: np.ndarray) -> None:
        nmi, distances = couple(cooccurrence, layout.vocabulary.spans, published=self.dissimilarity == "cado")
        self._coupling = Coupling(nmi, distances if self.centers == "mode" else list(map(euclidean, distances)))
        self._cooccurrence = cooccurrence
        self._cost_model = self._weigh(layout)

    def _weigh(self, layout: Layout) -> CostModel:
        pairs = zip(self._coupling.distances, layout.vocabulary.categories, strict=True)
        distances = [table * category.weight for table, category in pairs]
        return CostModel(distances, self._cooccurrence.diagonal(), layout.n_numbers, by_mode=self.centers == "mode")

    def _adopt(self, layout: Layout, outcome: Outcome) -> None:
        held = np.flatnonzero(outcome.assigned.sizes)
        self._totals, self.cost_history_, self.n_iter_ = outcome.basis.take(held), outcome.costs, len(outcome.costs)
        self._placer = CostPlacer(layout, self._cost_model.centres(self._totals))
        self._set_sizes(outcome.assigned.sizes[held])

    def _renumber(self, order: np.ndarray) -> None:
        self._totals, self.sizes_ = self._totals.take(order), self.sizes_[order]
        self._placer = replace(self._placer, centres=self._cost_model.centres(self._totals))

    def _cluster_index(self) -> pd.Index:
        return pd.Index(self.cluster_ids_, name="cluster")

    def _check_parameters(self) -> None:
        self._check_k(MAX_CLUSTERS)
        check_count("max_categories", self.max_categories, 2, MAX_VALUES)
        check_count("max_iter", self.max_iter)
        check_choice("missing", self.missing, ("ignore", "skip", "impute", "error"))

    def _state(self) -> dict[str, Any]:
        return {
            "layout": self._placer.layout.to_state(),
            "together": self._cooccurrence,
            "nmi": self._coupling.nmi,
            "distances": self._coupling.distances,
            "weighted_distances": self._cost_model.distances,
            "by_mode": self._cost_model.by_mode,
            "totals": self._totals._asdict(),
            "costs": self.cost_history_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        layout, self._cooccurrence = Layout.from_state(state["layout"]), state["together"]
        self._coupling, self._totals = Coupling(state["nmi"], state["distances"]), Totals(**state["totals"])
        self._cost_model = CostModel(
            state["weighted_distances"], self._cooccurrence.diagonal(), layout.n_numbers, state["by_mode"]
        )
        self._placer = CostPlacer(layout, self._cost_model.centres(self._totals))
        self.cost_history_, self.n_iter_ = state["costs"], len(state["costs"])
