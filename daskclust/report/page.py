"""Filling in the page."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from daskclust.base.clusterer import Clusterer
from daskclust.explain.columns import Categories
from daskclust.explain.profile import Profile
from daskclust.formatting import number, percent
from daskclust.report import charts, views
from daskclust.report.palette import colour, diverging
from daskclust.report.verdict import drift, judge

MAX_CLUSTERS = 400
MAX_NMI_COLUMNS = 16
TITLES = {
    "kmeans": "k-means",
    "optics": "density (OPTICS)",
    "kmodes": "coupled k-modes",
    "kprototypes": "coupled k-prototypes",
}


def in_words(profile: Profile, summary: dict[str, Any]) -> dict[str, Any]:
    """The report's verdict and headlines, for the summary."""
    if len(profile.ids) > MAX_CLUSTERS:
        return {}
    verdict = judge(profile, summary)
    return {
        "verdict": f"{verdict.headline} {verdict.detail}",
        "descriptions": [about.title for about in profile.descriptions],
    }


def render(model: Clusterer, profile: Profile, summary: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": number,
        "percent": percent,
        "count": "{:,}".format,
        "colour": colour,
        "heat": diverging,
    }
    template, style = (
        files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("page.html", "page.css")
    )
    shown = profile.largest(MAX_CLUSTERS)
    columns = views.shown_columns(shown)
    return environment.from_string(template).render(
        style=style,
        run=summary,
        method=TITLES[model.method],
        profile=shown,
        ids=shown.ids.tolist(),
        verdict=judge(shown, summary),
        drift=drift(shown, model.baseline_) if summary["action"] != "fit" else None,
        scatter=charts.scatter(shown.picture),
        heat=views.heat_columns(shown),
        panels=[
            (c, *(charts.stacks(c, shown.ids) if isinstance(c, Categories) else (charts.boxes(c, shown.ids), [])))
            for c in columns
        ],
        gaps={name: count for name, count in profile.tally.gaps.items() if count},
        **_evidence(model, summary),
    )


def _evidence(model: Any, summary: dict[str, Any]) -> dict[str, Any]:
    evidence: dict[str, Any] = {"k_scores": None, "density": None, "nmi": None}
    if scores := getattr(model, "k_scores_", None):
        evidence["k_scores"] = charts.k_scores(scores, model.n_clusters_ - summary["k_choice"]["n_small"])
    if model.method == "optics":
        density = model.density_profile()
        evidence["density"] = charts.k_dists(density), charts.reachability(density), density.is_sample
    if model.method in ("kmodes", "kprototypes") and len(nmi := model.nmi_) > 1:
        coupled = np.sort(np.argsort(-nmi.sum().to_numpy(), kind="stable")[:MAX_NMI_COLUMNS])
        evidence["nmi"] = nmi.iloc[coupled, coupled]
    return evidence
