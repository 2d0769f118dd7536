"""Filling in the page."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from daskclust.explain.all_rows import ALL_ROWS, traits_of_all_rows, with_all_rows
from daskclust.explain.distributions import MIN_ROWS, Categories
from daskclust.explain.picture import MAX_DRAWN
from daskclust.explain.profile import Profile
from daskclust.formatting import counted, number, percent, some, visible
from daskclust.methods.registry import METHODS
from daskclust.model.levels import MAIN
from daskclust.model.model import Model
from daskclust.options import SCALINGS
from daskclust.report import charts, views
from daskclust.report.map import draw_map
from daskclust.report.palette import colour, diverging
from daskclust.report.rules import rules_view
from daskclust.report.totals import total_columns
from daskclust.report.verdict import drift, judge, title, why_this_k

MAX_CLUSTERS = MAX_DRAWN
MAX_JOINED = 40  # Numbers of the clusters that a coarse one joins.
MAX_NMI_COLUMNS = 16
MAX_UNFOLDED, MIN_FOLDED = 15, 6  # Rows of a long table that show at first; and the fewest that are worth a click.
MAX_KEYS = 12  # Clusters in a legend. Past about so many, colours repeat.
MAX_RATIO = 1000  # Of distances. Beyond it the digits say nothing more, and the ratio may be infinite.


def render(
    model: Model, profiles: dict[str, Profile], summary: dict[str, Any], are_rules_fresh: bool = False
) -> tuple[str, dict[str, Any]]:
    """The page; and its verdict, for the summary. Profiles go by level. Fresh rules were learnt from these."""
    profile = profiles[MAIN]
    shown = profile.largest(MAX_CLUSTERS)
    verdict, is_fit = judge(shown, summary), summary["action"] == "fit"
    columns = [with_all_rows(column, profile) for column in views.shown_columns(shown)]
    rows = np.append(shown.ids, ALL_ROWS)
    drawn_map = draw_map(model, shown)
    page = _template().render(
        run=summary,
        title=title(summary),
        inputs=list(map(_without_folders, summary["inputs"])),
        is_fit=is_fit,
        method=METHODS[model.method].title,
        profile=shown,
        ids=shown.ids.tolist(),
        verdict=verdict,
        drift=drift(shown, model.clusters.baseline) if not is_fit and shown.sizes.any() else None,
        scatter=None if drawn_map else charts.layout(shown) if shown.picture.cells else charts.scatter(shown.picture),
        map=drawn_map,
        max_joined=MAX_JOINED,
        totals=total_columns(summary),
        all_rows=traits_of_all_rows(shown, profile),
        keys=views.captions(shown) if len(shown.ids) <= MAX_KEYS else {},
        heat=views.heat_columns(columns),
        panels=[
            (c, *(charts.stacks(c, rows) if isinstance(c, Categories) else (charts.boxes(c, rows), [])))
            for c in columns
        ],
        levels={name: _level_rows(summary["levels"][name], own) for name, own in profiles.items() if name != MAIN},
        rules=None if drawn_map else rules_view(model.clusters, profile, are_rules_fresh),
        why_this_k=why_this_k(summary),
        scaling=SCALINGS[summary["parameters"]["scale"]] if summary["scaled"] else "None.",
        gaps=summary["incomplete_by_column"],
        **_diagnostics(model),
    )
    stability = verdict.stability if np.isfinite(verdict.stability) else None
    in_words = {"verdict": f"{verdict.headline} {verdict.detail}", "stability": stability}
    return page, in_words


def _level_rows(level: dict[str, Any], profile: Profile) -> list[dict[str, Any]]:
    shown = profile.largest(MAX_CLUSTERS)
    main = dict(zip(level["cluster_ids"], level["main_clusters"], strict=True))
    rows = zip(shown.ids.tolist(), shown.sizes.tolist(), shown.descriptions, strict=True)
    return [{"id": own, "size": size, "about": about, "main": main[own]} for own, size, about in rows]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.loader = jinja2.PackageLoader(__package__, "")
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
        "total_columns": total_columns,
        "n_unfolded": _n_unfolded,
    }
    template, style = (
        files(__package__).joinpath(name).read_text(encoding="utf-8") for name in ("page.html", "page.css")
    )
    return environment.from_string(template, {"style": style, "min_rows": MIN_ROWS})


def _without_folders(path: str) -> str:
    """From the last part that is neither a hive key nor a pattern. Where a dataset is kept is nothing to a reader."""
    return re.sub(r"^.*/(?=[^/=*?\[]+(/|$))", "", path)


def _n_unfolded(n_rows: int) -> int:
    return MAX_UNFOLDED if n_rows >= MAX_UNFOLDED + MIN_FOLDED else n_rows


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio <= MAX_RATIO else f"over {MAX_RATIO:,}"


def _diagnostics(model: Model) -> dict[str, Any]:
    """A chart of whatever the model has to show."""
    k_choice, (density, nmi) = model.diagnostics.k_choice, METHODS[model.method].algorithm.charts(model)
    drawn: dict[str, Any] = {"k_scores": None, "density": None, "nmi": None}
    if k_choice and k_choice.scores:
        drawn["k_scores"] = charts.k_scores(k_choice.scores, views.chosen_k(k_choice, model.clusters))
    if density:
        drawn["density"] = {
            "k_dists": charts.k_dists(density),
            "reachability": charts.reachability(density),
            "is_sample": density.is_sample,
        }
    if nmi is not None and len(nmi) > 1:
        coupled = np.sort(np.argsort(-nmi.sum().to_numpy(), kind="stable")[:MAX_NMI_COLUMNS])
        drawn["nmi"] = nmi.iloc[coupled, coupled]
    return drawn
