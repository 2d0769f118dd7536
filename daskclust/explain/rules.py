"""Threshold rules for a model's labels, learnt from part of a sample and measured on the rest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.records import ranks_within
from daskclust.explain.distributions import ID_VALUE, MAX_VALUES, MIN_ROWS
from daskclust.explain.profile import Profile
from daskclust.explain.rule_tree import NULL_BIN, OTHER_BIN, Binned, Leaf, Pruned, best_trees
from daskclust.explain.tally import MAX_TEXT, Sample
from daskclust.explain.thresholds import round_thresholds
from daskclust.features.categories import encoded_whole, positions_in
from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.model.predictor import UNPLACED
from daskclust.model.rules import Among, Condition, Range, Rule, Rules

FEW_RULES, MAX_RULES = 8, 16  # What a reader takes in at a glance; and the most that fit half a page.
GOOD_AGREEMENT = 0.9  # Rules beyond the few are added only to reach this.
MIN_GAIN = 0.002  # The share of all rows that a rule must set right, to be worth reading.
MIN_COVERED = 0.5  # If the largest clusters, one for each rule, hold less of the rows, no rules can describe them.
MIN_SAMPLED = 30  # Rows. With fewer, the agreement would be measured on a handful.
HELD_OUT = 3  # One sampled row in so many measures the rules, and has no part in choosing them.
MAX_ROW_SHARE = 0.1  # Of a rule's rows. If one sampled row of another label stands for more, chance sets its agreement.
MAX_FEATURES = 24  # Of a wider table, only the most telling are tried.
MAX_SLOTS = 16  # A longer list is an embedding, whose slots tell a reader nothing.


class _Feature(NamedTuple):
    whole: Condition
    """The condition on it that every row meets."""
    bins: np.ndarray
    cuts: list
    """A number's thresholds, or the values of a category that may be named."""
    ranks: np.ndarray


def learn_rules(profile: Profile) -> Rules | None:
    """None for too few rows or too many clusters, or if only embeddings were clustered."""
    counts, sample = profile.tally.counts, profile.sample
    is_chosen = ~_is_held_out(sample)
    labels = np.sort(np.argsort(-counts, kind="stable")[: min(MAX_RULES, np.count_nonzero(counts))]) + UNPLACED
    if len(sample.labels) < MIN_SAMPLED or counts[labels - UNPLACED].sum() < MIN_COVERED * counts.sum():
        return None
    if not (wholes := _telling_features(profile)):
        return None
    rows = _take(profile, is_chosen & np.isin(sample.labels, labels))
    features = [_binned(whole, rows, profile.pipeline) for whole in wholes]
    labels, classes = np.unique_inverse(rows.labels)
    ranks = np.zeros((len(features), max(len(own.cuts) for own in features) + 1), int)
    for row, own in zip(ranks, features, strict=True):
        row[: len(own.ranks)] = own.ranks
    data = Binned(
        bins=np.column_stack([own.bins for own in features]),
        is_category=np.array([isinstance(own.whole, Among) for own in features]),
        ranks=ranks,
        classes=classes,
        class_weights=counts[labels - UNPLACED] / np.bincount(classes),
    )
    tree = _shortest_good(best_trees(data, MAX_RULES), len(profile.ids), profile.tally.n_rows, len(classes))
    rules = [Rule(_conditions(leaf, features), int(labels[leaf.commonest])) for leaf in tree.leaves]
    return measure_rules(sorted(rules, key=lambda rule: (rule.label < 0, abs(rule.label))), profile)


def measure_rules(rules: list[Rule], profile: Profile) -> Rules | None:
    """With their shares of the profile's rows. None if those are too few."""
    rows, n_rows = _take(profile, _is_held_out(profile.sample)), profile.tally.n_rows
    if len(profile.sample.labels) < MIN_SAMPLED or not len(rows.labels):
        return None
    weights = profile.tally.weights_of(rows.labels) / n_rows
    measured, agreement = [], 0.0
    for rule in rules:
        is_met = np.ones(len(weights), bool)
        for condition in rule.conditions:
            is_met &= _meets(condition, rows.table, profile.pipeline)
        share, agreeing = float(weights[is_met].sum()), float(weights[is_met & (rows.labels == rule.label)].sum())
        is_known = weights[rows.labels != rule.label].max(initial=0) < MAX_ROW_SHARE * share
        measured.append(rule._replace(share=share, agreement=agreeing / share if is_known else np.nan))
        agreement += agreeing
    agreement = round(agreement, 12)  # So that all rows make exactly 1.
    return Rules(measured, agreement, len(weights), n_rows, float(profile.tally.counts.max() / n_rows))


def _is_held_out(sample: Sample) -> np.ndarray:
    """The sample is sorted by label, and is in a random order within each."""
    return ranks_within(sample.labels) % HELD_OUT == 1


def _take(profile: Profile, is_taken: np.ndarray) -> Sample:
    sample = profile.sample._replace(table=profile.sample.table.select(profile.clustered))
    return sample.take(np.flatnonzero(is_taken))


def _shortest_good(trees: list[Pruned], n_clusters: int, n_rows: int, n_sampled: int) -> Pruned:
    shares = np.array([tree.agreeing for tree in trees]) / n_rows
    n_needed = np.count_nonzero(shares < GOOD_AGREEMENT) + 1
    shares = shares[: max(FEW_RULES, n_clusters, int(n_needed))]
    min_gain = max(MIN_GAIN, MIN_ROWS / n_sampled)  # A rule that sets fewer sampled rows right may do so by chance.
    return trees[(shares - min_gain * np.arange(len(shares))).argmax()]


def _telling_features(profile: Profile) -> list[Condition]:
    """For each, the condition that every row meets."""
    pipeline = profile.pipeline
    found: dict[str, Condition] = {name: Among(name, [], True, True) for name in pipeline.categories}
    for name, (column, _) in _slots(pipeline).items():
        if pa.types.is_boolean(profile.sample.table[column.name].type):
            found[name] = Among(name, [], True, True)
        elif column.width <= MAX_SLOTS:
            found[name] = Range(name, column.unit)
    if len(found) <= MAX_FEATURES:
        return list(found.values())
    strengths = {column.name: column.strength.max() for column in profile.largest(MAX_RULES).columns}
    return [found[name] for name in sorted(found, key=lambda name: -strengths.get(name, 0))[:MAX_FEATURES]]


def _binned(whole: Condition, rows: Sample, pipeline: FeaturePipeline) -> _Feature:
    if isinstance(whole, Range):
        numbers = _numbers(whole, rows.table, pipeline)
        thresholds, ranks = round_thresholds(numbers, rows.labels, whole.unit)
        bins = 1 + np.searchsorted(thresholds.astype(numbers.dtype), numbers, side="right")
        return _Feature(whole, np.where(np.isnan(numbers), NULL_BIN, bins), thresholds.tolist(), ranks)
    values, places = encoded_whole(rows.table[whole.name], whole.name)
    counts = np.bincount(places, minlength=len(values) + 1)[:-1]
    common = np.argsort(-counts, kind="stable")[: min(MAX_VALUES, int(np.count_nonzero(counts >= MIN_ROWS)))]
    named = sorted((value, place) for place in common if _may_be_named(value := values[place].as_py()))
    bin_of = np.append(np.full(len(values), OTHER_BIN), NULL_BIN)
    bin_of[[place for _, place in named]] = OTHER_BIN + 1 + np.arange(len(named))
    return _Feature(whole, bin_of[places], [value for value, _ in named], np.empty(0, int))


def _may_be_named(value: object) -> bool:
    """The report shows no IDs, and the sample holds only the start of a long text."""
    return not isinstance(value, str) or (len(value) < MAX_TEXT and not ID_VALUE.search(value))


def _conditions(leaf: Leaf, features: list[_Feature]) -> list[Condition]:
    """One for each feature on the leaf's path."""
    allowed: dict[int, np.ndarray] = {}
    for feature, side in leaf.path:
        allowed[feature] = allowed.get(feature, side) & side
    return [_condition(features[feature], is_allowed) for feature, is_allowed in allowed.items()]


def _condition(feature: _Feature, is_allowed: np.ndarray) -> Condition:
    whole, takes_null = feature.whole, bool(is_allowed[NULL_BIN])
    if isinstance(whole, Among):
        is_negated = bool(is_allowed[OTHER_BIN])
        values = [value for i, value in enumerate(feature.cuts) if is_allowed[OTHER_BIN + 1 + i] != is_negated]
        if is_negated and len(values) == 1 and isinstance(values[0], bool):
            values, is_negated = [not values[0]], False
        return Among(whole.name, values, is_negated, takes_null)
    edges = [-np.inf, *feature.cuts, np.inf]
    bins = np.flatnonzero(is_allowed[1 : len(edges)])
    low, high = (edges[bins[0]], edges[bins[-1] + 1]) if len(bins) else (0.0, 0.0)
    return whole._replace(low=low, high=high, takes_null=takes_null)


def _meets(condition: Condition, table: pa.Table, pipeline: FeaturePipeline) -> np.ndarray:
    if isinstance(condition, Among):
        values, places = encoded_whole(table[condition.name], condition.name)
        is_listed = positions_in(values, pa.array(condition.values)) >= 0 if condition.values else np.zeros(len(values))
        return np.append(is_listed != condition.is_negated, condition.takes_null)[places]
    numbers = _numbers(condition, table, pipeline)
    is_inside = (numbers >= condition.low) & ((numbers < condition.high) | (condition.high == np.inf))
    return np.where(np.isnan(numbers), condition.takes_null, is_inside)


def _numbers(condition: Range, table: pa.Table, pipeline: FeaturePipeline) -> np.ndarray:
    """In the column's own units and precision."""
    column, slot = _slots(pipeline)[condition.name]
    return replace(column, origin=0).read(table)[:, slot]


def _slots(pipeline: FeaturePipeline) -> dict[str, tuple[NumberColumn, int]]:
    return dict(zip(pipeline.axes, pipeline.slots, strict=True))
