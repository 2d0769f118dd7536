"""Whether to trust a result, and how far new rows have drifted from the fit."""

from typing import Any, NamedTuple

import numpy as np

from daskclust.explain.profile import Profile

SHARE_DRIFT = 0.05
DISTANCE_DRIFT = 1.25


class Verdict(NamedTuple):
    level: str
    """good, fair or poor."""
    headline: str
    detail: str
    silhouette: float


class Drift(NamedTuple):
    shares_before: np.ndarray
    shares_now: np.ndarray
    distance_ratios: np.ndarray
    """NaN where the fit left no record, or either side has no rows."""
    is_notable: np.ndarray

    @property
    def moved_share(self) -> float:
        return float(np.abs(self.shares_now - self.shares_before).sum() / 2)


def judge(profile: Profile, summary: dict[str, Any]) -> Verdict:
    known = np.isfinite(profile.separation)
    score = float(np.average(profile.separation[known], weights=profile.sizes[known])) if known.any() else np.nan
    if summary["structured"] is False:
        detail = "Chance would group the rows as well. Read any clusters as slices of one population."
        return Verdict("poor", "No real cluster structure.", detail, score)
    if np.isnan(score):
        return Verdict("poor", "Fewer than two clusters.", "There is no separation to measure.", score)
    if summary["method"] == "optics" and (share := profile.sizes.max() / profile.sizes.sum()) > 0.8:
        detail = f"It holds {share:.0%} of the clustered rows. The others may be no more than quirks at its edge."
        return Verdict("fair", "One cluster dominates.", detail, score)
    if summary["method"] == "optics":
        detail = "Sparser ground lies between them. A low silhouette is no fault here, as it assumes round clusters."
        return Verdict("good" if summary["structured"] else "fair", "Clusters of dense rows.", detail, score)
    if score >= 0.5:
        return Verdict(
            "good", "Well separated.", "Most rows are far closer to their own cluster than to any other.", score
        )
    if score >= 0.25:
        return Verdict(
            "fair", "Moderately separated.", "The clusters touch, so rows near a border could go either way.", score
        )
    return Verdict(
        "fair",
        "Weakly separated.",
        "The clusters overlap: they are tendencies rather than distinct kinds of row.",
        score,
    )


def drift(profile: Profile, baseline: dict[str, list[float]]) -> Drift:
    sizes, distances = (
        np.array(
            [dict(zip(baseline["ids"], baseline[key], strict=False)).get(i, np.nan) for i in profile.ids.tolist()],
            float,
        )
        for key in ("sizes", "distances")
    )
    before, now = np.nan_to_num(sizes) / (np.nansum(sizes) or 1), profile.sizes / (profile.sizes.sum() or 1)
    usable = (distances > 0) & (profile.sizes > 0)
    ratios = np.divide(
        profile.tally.mean_distances[profile.ids], distances, out=np.full(len(now), np.nan), where=usable
    )
    change, chance = np.abs(now - before), 3 * np.sqrt(before * (1 - before) / (profile.sizes.sum() or 1))
    is_resized = (change > chance) & ((change > SHARE_DRIFT) | (change > 0.5 * before))
    return Drift(before, now, ratios, is_resized | ((ratios > DISTANCE_DRIFT) & (profile.sizes >= 30)))
