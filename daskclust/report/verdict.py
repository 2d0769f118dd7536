"""Whether to trust a result, and how far new rows have drifted from the fit."""

from typing import Any, Literal, NamedTuple

import numpy as np

from daskclust.explain.distributions import MIN_ROWS
from daskclust.explain.profile import Profile
from daskclust.formatting import counted, percent
from daskclust.geometry.segments import STABLE, stability_of
from daskclust.geometry.structure import separation
from daskclust.methods.registry import METHODS
from daskclust.model.levels import Baseline

# Drift is notable if it is beyond chance, and also large enough that an analyst would want to know.
CHANCE_DEVIATIONS, MIN_DRIFT_ROWS = 3, 30
SHARE_DRIFT, RELATIVE_SHARE_DRIFT, DISTANCE_DRIFT = 0.05, 0.5, 1.25
WELL_SEPARATED, MODERATELY_SEPARATED = 0.5, 0.25  # Kaufman and Rousseeuw's bands of the silhouette.
DOMINANT = 0.8  # Four times all the other clusters together.
FAIRLY_STABLE = 0.6  # About four rows in five then keep their segment.
MAX_TESTED = 100  # With more clusters, the sample has too few rows of each to be clustered again.
CASES = {
    "classes": "The rows fit a mixture of classes, and k is the number that fits best.",
    "topics": "The rows are wide, so k is the number of communities among their nearest neighbours.",
    "apart": "The rows fall into groups that stand apart, and k is their number.",
    "touching": "The rows fall into groups that touch, and k is the number that parts them best.",
    "overlapping": "The rows overlap, so k is the number of segments that explains most and is stable.",
}
DENSE = "Sparser ground lies between them. A low silhouette is no fault here, as it assumes round clusters."

Grade = Literal["good", "fair", "poor"]


class Verdict(NamedTuple):
    level: Grade
    headline: str
    detail: str
    silhouette: float
    stability: float
    """NaN unless the clusters are a fit's, have centres, and do not stand apart."""


class Drift(NamedTuple):
    shares_before: np.ndarray
    shares_now: np.ndarray
    distance_ratios: np.ndarray
    """NaN where the fit left no record, or either side has no rows."""
    is_notable: np.ndarray

    @property
    def moved_share(self) -> float:
        return float(np.abs(self.shares_now - self.shares_before).sum() / 2)

    @property
    def is_none(self) -> bool:
        """As when the fitted rows are labelled again, to name their clusters."""
        return bool(np.array_equal(self.shares_before, self.shares_now) and np.allclose(self.distance_ratios, 1))


def title(summary: dict[str, Any]) -> str:
    """Only a fit finds its clusters in the rows at hand."""
    clusters = counted(summary["n_clusters"], "cluster")
    if "n_rows" not in summary:
        return clusters
    rows = counted(summary["n_rows"], "row")
    return f"{clusters} in {rows}" if summary["action"] == "fit" else f"{rows} labelled by a model of {clusters}"


def why_this_k(summary: dict[str, Any]) -> str | None:
    return CASES.get(summary.get("k_choice", {}).get("case"))


def judge(profile: Profile, summary: dict[str, Any]) -> Verdict:
    known = np.isfinite(profile.separation)
    is_measured = known.any() and profile.sizes.max() >= MIN_ROWS
    score = float(np.average(profile.separation[known], weights=profile.sizes[known])) if is_measured else np.nan
    is_testable = is_measured and len(profile.ids) <= MAX_TESTED and not METHODS[summary["method"]].finds_dense_regions
    # The densest slice of a skewed column has a high silhouette too, so the least separated cluster is asked.
    is_apart = score >= WELL_SEPARATED and (not is_testable or separation(profile.cells, profile.cells.keys).is_clear)
    level, headline, detail = (_judge_fit if summary["action"] == "fit" else _judge_batch)(summary, score, is_apart)
    if level == "good" and (share := max(summary["sizes"]) / sum(summary["sizes"])) > DOMINANT:
        level, detail = "fair", f"{detail} But one cluster holds {percent(share, 0)} of the clustered rows."
    stability = np.nan
    if is_testable and not is_apart and summary["action"] == "fit":
        stability = round(stability_of(profile.cells, len(profile.ids)), 2)
        detail += f" {_in_words(stability)}"
    return Verdict(level, headline, detail, score, stability)


def _in_words(stability: float) -> str:
    measure = f"separate halves of the rows agree on them to {max(stability, 0):.2f}, where 1 is fully"
    if stability >= STABLE:
        return f"The segments are stable: {measure}."
    if stability >= FAIRLY_STABLE:
        return f"The segments are fairly stable, though their borders shift: {measure}."
    return f"The segments are unstable, and other rows would give other ones: {measure}."


def _judge_fit(summary: dict[str, Any], score: float, is_apart: bool) -> tuple[Grade, str, str]:
    if summary["structured"] is False:
        detail = "Chance would group the rows as well. Read any clusters as slices of one population."
        return "poor", "No real cluster structure.", detail
    if summary["n_clusters"] < 2:
        return "poor", "Fewer than two clusters.", "There is no separation to measure."
    if np.isnan(score):
        return "poor", "Separation was not measured.", "There are too few rows to measure it on."
    if (share := max(summary["sizes"]) / sum(summary["sizes"])) > DOMINANT:
        others = "stand well apart from it" if is_apart else "may be no more than quirks at its edge"
        return (
            "fair",
            "One cluster dominates.",
            f"It holds {percent(share, 0)} of the clustered rows. The others {others}.",
        )
    if METHODS[summary["method"]].finds_dense_regions:
        return "good" if summary["structured"] else "fair", "Clusters of dense rows.", DENSE
    level, words, detail = _separation(score, is_apart)
    return level, f"{words}.", detail


def _judge_batch(summary: dict[str, Any], score: float, is_apart: bool) -> tuple[Grade, str, str]:
    """Says which findings are of the model and which of these rows: where a batch falls is no fault of the model."""
    n_clusters, n_held = summary["n_clusters"], np.count_nonzero(summary["sizes"])
    if summary["structured"] is False:
        detail = "Chance would group the rows it was fitted on as well. These rows were not tested."
        return "poor", "The model has no real cluster structure.", detail
    if n_clusters < 2:
        return "poor", "The model has fewer than two clusters.", "There is no separation to measure."
    if not n_held:
        return "fair", "None of these rows is in a cluster.", "They lie outside the dense ground that the fit found."
    if summary["n_noise"] > sum(summary["sizes"]):
        return "fair", "Most of these rows are noise.", "They lie outside the dense ground that the fit found."
    if n_held == 1:
        headline = f"These rows reach only one of the model's {n_clusters:,} clusters."
        return "fair", headline, "They say nothing of how well its clusters are separated."
    if METHODS[summary["method"]].finds_dense_regions:
        return "good" if summary["structured"] else "fair", "The model's clusters are of dense rows.", DENSE
    if np.isnan(score):
        return "fair", "Separation was not measured in these rows.", "There are too few rows to measure it on."
    level, words, detail = _separation(score, is_apart)
    return level, f"{words} in these rows.", detail


def _separation(score: float, is_apart: bool) -> tuple[Grade, str, str]:
    if is_apart:
        return "good", "Well separated", "Most rows are far closer to their own cluster than to any other."
    if score >= MODERATELY_SEPARATED:
        return "fair", "Moderately separated", "The clusters touch, so rows near a border could go either way."
    return "fair", "Weakly separated", "The clusters overlap: they are tendencies rather than distinct kinds of row."


def drift(profile: Profile, baseline: Baseline) -> Drift:
    by_id = (dict(zip(baseline.ids, values, strict=False)) for values in (baseline.sizes, baseline.distances))
    sizes, distances = (np.array([own.get(i, np.nan) for i in profile.ids.tolist()], float) for own in by_id)
    n_clustered = profile.tally.sizes.sum() or 1  # Also those in clusters that the page does not show.
    before, now = np.nan_to_num(sizes) / (sum(baseline.sizes) or 1), profile.sizes / n_clustered
    usable = (distances > 0) & np.isfinite(distances) & (profile.sizes > 0)
    with np.errstate(over="ignore"):
        ratios = np.divide(
            profile.tally.mean_distances[profile.ids], distances, out=np.full(len(now), np.nan), where=usable
        )
    change, chance = np.abs(now - before), CHANCE_DEVIATIONS * np.sqrt(before * (1 - before) / n_clustered)
    is_resized = (change > chance) & ((change > SHARE_DRIFT) | (change > RELATIVE_SHARE_DRIFT * before))
    return Drift(before, now, ratios, is_resized | ((ratios > DISTANCE_DRIFT) & (profile.sizes >= MIN_DRIFT_ROWS)))
