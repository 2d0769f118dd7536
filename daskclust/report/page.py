"""Filling in the page."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from daskclust.estimators.base import Clusterer
from daskclust.explain.distributions import Categories
from daskclust.explain.profile import Profile
from daskclust.formatting import counted, number, percent, some, visible
from daskclust.report import charts, views
from daskclust.report.palette import colour, diverging
from daskclust.report.verdict import drift, judge, title

MAX_CLUSTERS = 400
MAX_NMI_COLUMNS = 16
MAX_RATIO = 1000  # Of distances. Beyond it the digits say nothing more, and the ratio may be infinite.
TITLES = {
    "kmeans": "k-means",
    "optics": "density (OPTICS)",
    "kmodes": "coupled k-modes",
    "kprototypes": "coupled k-prototypes",
}


def render(model: Clusterer, profile: Profile, summary: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The page; and its verdict and headlines, for the summary, if it shows every cluster."""
    shown = profile.largest(MAX_CLUSTERS)
    verdict, is_fit = judge(shown, summary), summary["action"] == "fit"
    page = _template().render(
        run=summary,
        title=title(summary),
        is_fit=is_fit,
        method=TITLES[model.method],
        profile=shown,
        ids=shown.ids.tolist(),
        verdict=verdict,
        drift=drift(shown, model.baseline_) if not is_fit and shown.sizes.any() else None,
        scatter=charts.scatter(shown.picture),
        heat=views.heat_columns(shown),
        panels=[
            (c, *(charts.stacks(c, shown.ids) if isinstance(c, Categories) else (charts.boxes(c, shown.ids), [])))
            for c in views.shown_columns(shown)
        ],
        gaps=summary["incomplete_by_column"],
        **_evidence(model),
    )
    titles = [about.title for about in shown.descriptions]
    return page, {"verdict": f"{verdict.headline} {verdict.detail}", "descriptions": titles} if shown is profile else {}


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "number": number,
        "percent": percent,
        "count": "{:,}".format,
        "counted": counted,
        "some": some,
        "visible": visible,
        "times": _times,
        "colour": colour,
        "heat": diverging,
    }
    template, style = (
        files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("page.html", "page.css")
    )
    return environment.from_string(template, {"style": style})


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio <= MAX_RATIO else f"over {MAX_RATIO:,}"


def _evidence(model: Any) -> dict[str, Any]:
    """A chart of whatever the model has to show."""
    evidence: dict[str, Any] = {"k_scores": None, "density": None, "nmi": None}
    if getattr(model, "k_scores_", None):
        evidence["k_scores"] = charts.k_scores(model.k_scores_, views.chosen_k(model))
    if hasattr(model, "density_profile"):
        density = model.density_profile()
        evidence["density"] = charts.k_dists(density), charts.reachability(density), density.is_sample
    if hasattr(model, "nmi_") and len(nmi := model.nmi_) > 1:
        coupled = np.sort(np.argsort(-nmi.sum().to_numpy(), kind="stable")[:MAX_NMI_COLUMNS])
        evidence["nmi"] = nmi.iloc[coupled, coupled]
    return evidence
