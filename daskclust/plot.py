"""The report's charts for matplotlib. Each function draws on `ax`, or on new axes, and returns them.

`data` is anything that `predict` takes, or the result of ``model.profile(data)``, which spares a pass.
"""

from functools import cache
from typing import Any, Literal, TypeVar

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patheffects import AbstractPathEffect, withStroke

from daskclust.errors import InputError, listed
from daskclust.estimators.base import Clusterer
from daskclust.explain.distributions import Categories
from daskclust.explain.method_charts import MethodCharts
from daskclust.explain.picture import MAX_DRAWN
from daskclust.explain.profile import Profile
from daskclust.formatting import short, visible
from daskclust.report import views
from daskclust.report.palette import CLUSTERS, colour, diverging

__all__ = ["clusters", "distribution", "heatmap", "k_distances", "k_scores", "nmi", "reachability", "sizes"]

T = TypeVar("T")

HEAT = LinearSegmentedColormap.from_list("daskclust", [diverging(value) for value in (-1, 0, 1)])
CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
# Choices of looks.
INK_AREA, MIN_DOT, MAX_DOT = 30_000, 2, 25  # In square points: all the dots of a scatter, and each one.
MAX_TEXT_CELLS, MAX_TEXT_COLUMNS, MAX_ROW_NAMES = 160, 12, 25  # More texts would overlap.
LAYOUT_INCHES, MAX_TYPE = 11, 11  # A layout's width; and its largest type, in points.
HALO: list[AbstractPathEffect] = [withStroke(linewidth=3, foreground="white")]
DARK = 0.7  # A cell beyond this value needs white text.


def sizes(model: Clusterer, data: Any, ax: Axes | None = None) -> Axes:
    """Each cluster's rows, beside its name or short description."""
    profile, ax = _profile(model, data), _axes(ax)
    ax.barh(range(len(profile.ids)), profile.sizes, color=list(map(colour, profile.ids)))
    _name_rows(ax, [f"{label}: {caption}" for label, caption in views.captions(profile).items()])
    ax.set_xlabel("rows")
    return ax


def clusters(model: Clusterer, data: Any, ax: Axes | None = None) -> Axes:
    """A sample of the rows on a plane, or on a map for coordinates. Many clusters are laid out side by side."""
    profile = _profile(model, data).largest(MAX_DRAWN)
    if profile.picture.cells:
        return _layout(profile, ax)
    (picture, low, high), ax = views.framed(profile.picture), _axes(ax)
    size = np.clip(INK_AREA / max(len(picture.labels), 1), MIN_DOT, MAX_DOT)
    colours = list(map(colour, picture.labels.tolist()))
    ax.scatter(picture.points[:, 0], picture.points[:, 1], c=colours, s=size, linewidths=0)
    for label, (x, y) in views.mark_positions(picture.points, picture.labels).items():
        ax.text(x, y, str(label), ha="center", va="center", path_effects=HALO)
    across, up = views.axis_titles(picture)
    ax.set_xlabel(across, **_plain())
    ax.set_ylabel(up, **_plain())
    if picture.kind == "map":
        ax.set_aspect(1 / views.map_aspect(low, high))
        ax.xaxis.set_major_formatter(lambda value, _: views.spell_degrees("EW", value))
        ax.yaxis.set_major_formatter(lambda value, _: views.spell_degrees("NS", value))
    return ax


def heatmap(model: Clusterer, data: Any, ax: Axes | None = None) -> Axes:
    """Clusters by column: orange above the whole dataset, and blue below."""
    profile, ax = _profile(model, data), _axes(ax)
    if not (columns := views.heat_columns(views.shown_columns(profile))):
        raise InputError("no column can be described, as the clusters have too few of these rows")
    values = np.array([column.values for column in columns]).T
    _heat(ax, values, list(map(str, profile.ids)), [column.name for column in columns])
    if values.size <= MAX_TEXT_CELLS:
        for (row, place), value in np.ndenumerate(values):
            _write_cell(ax, row, place, value, columns[place].texts[row], size="small", **_plain())
    ax.set_ylabel("cluster")
    return ax


def distribution(model: Clusterer, data: Any, column: str, ax: Axes | None = None) -> Axes:
    """One column by cluster: a number's middle half and 80%, or the shares of a category's values."""
    profile = _profile(model, data)
    by_name = {found.name: found for found in profile.columns}
    if str(column) not in by_name:
        raise InputError(f"{column!r} is not among the columns that can be described: {listed(by_name, 30)}")
    found, rows, ax = by_name[str(column)], range(len(profile.ids)), _axes(ax)
    if isinstance(found, Categories):
        values = views.stacked_values(found)
        shares = found.shares[:, values].T
        bars = [
            ax.barh(rows, own, left=end - own, color=fill)
            for own, end, fill in zip(shares, shares.cumsum(axis=0), CLUSTERS, strict=False)
        ]
        names = [short(found.values[value]) for value in values]
        legend = ax.legend(bars, names, loc="upper left", bbox_to_anchor=(1, 1))
        plt.setp(legend.get_texts(), **_plain())
    else:
        (first, lower, median, upper, last), colours = found.quantiles.T, list(map(colour, profile.ids))
        ax.hlines(rows, first, last, colours)
        ax.barh(rows, upper - lower, 0.6, lower, color=colours)
        ax.plot(median, rows, "|k")
        for row in views.mostly_missing(found):
            ax.text(0.01, row, views.MOSTLY_MISSING, va="center", color="grey", transform=ax.get_yaxis_transform())
        if found.unit and np.isfinite(median).any():
            ticks = views.time_ticks(found, *ax.get_xlim())
            ax.set_xticks(list(ticks), list(ticks.values()))
    _name_rows(ax, list(map(str, profile.ids)))
    ax.set_xlabel(visible(found.name), **_plain())
    ax.set_ylabel("cluster")
    return ax


def k_scores(model: Clusterer, ax: Axes | None = None) -> Axes:
    """The score of every k that was tried."""
    if not ((choice := model.model_.diagnostics.k_choice) and choice.scores):
        raise InputError("this model has no scores, since it did not choose its own k")
    ax = _axes(ax)
    ax.plot(list(choice.scores), list(choice.scores.values()), ".-", color=CLUSTERS[0])
    ax.axvline(views.chosen_k(choice, model.model_.clusters), color=CLUSTERS[5], linestyle="--")
    ax.set(xlabel="k", ylabel="score")
    return ax


def k_distances(model: Clusterer, ax: Axes | None = None) -> Axes:
    """A DPOPTICS model's sorted K-dists, and the borders of its density levels."""
    density, ax = _needed(model, _charts(model).density, "DPOPTICS"), _axes(ax)
    ax.plot(np.linspace(0, 1, len(density.k_dists)), density.k_dists, color=CLUSTERS[0])
    ax.hlines(density.borders, 0, 1, CLUSTERS[5], "dashed")
    ax.set(xlabel="share of rows", ylabel="K-dist", yscale="log" if density.k_dists[0] > 0 else "linear")
    return ax


def reachability(model: Clusterer, ax: Axes | None = None) -> Axes:
    """A DPOPTICS model's reachability plot, of all distinct rows or a sample of 4,000."""
    density, ax = _needed(model, _charts(model).density, "DPOPTICS"), _axes(ax)
    colours = list(map(colour, density.labels[1:].tolist()))
    ax.vlines(np.arange(1, len(density.labels)), 0, density.reachability[1:], colours)
    ax.set(xlabel="OPTICS order", ylabel="reachability", ylim=(0, None))
    return ax


def nmi(model: Clusterer, ax: Axes | None = None) -> Axes:
    """The normalised mutual information of a coupled model's categorical columns."""
    table, ax = _needed(model, _charts(model).nmi, "coupled"), _axes(ax)
    names = list(map(visible, table.columns))
    if not names:
        raise InputError("this model has no categorical columns")
    _heat(ax, table.to_numpy(), names, names)
    if len(table) <= MAX_TEXT_COLUMNS:
        for (row, place), value in np.ndenumerate(table.to_numpy()):
            _write_cell(ax, row, place, value, f"{value:.2f}")
    return ax


def _layout(profile: Profile, ax: Axes | None) -> Axes:
    """The type is sized for the axes as they are now."""
    (picture, low, high), texts = views.framed(profile.picture), views.cell_texts(profile)
    span = high - low
    ax = ax or plt.figure(figsize=LAYOUT_INCHES * span / span[0]).add_axes((0, 0, 1, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.set_axis_off()
    cell = float(min(ax.bbox.size / span)) * 72 / ax.figure.dpi  # In points.
    colours = list(map(colour, picture.labels.tolist()))
    ax.add_collection(LineCollection(picture.links, colors="gainsboro", zorder=0))
    ax.scatter(picture.points[:, 0], picture.points[:, 1], (cell * views.DOT_WIDTH) ** 2, colours, linewidths=0)
    size = min(cell * views.cell_type_size(texts), MAX_TYPE)
    style: dict[str, Any] = _plain() | {"size": size, "ha": "center", "path_effects": HALO}
    for label, (x, y) in (picture.cells or {}).items():
        name, *words = texts[label]
        ax.text(x, y, name, va="center", weight="bold", **style)
        ax.text(x, y + views.WORDS_TOP, "\n".join(words), va="top", linespacing=1, **style)
    return ax


def _profile(model: Clusterer, data: Any) -> Profile:
    return data if isinstance(data, Profile) else model.profile(data)


def _charts(model: Clusterer) -> MethodCharts:
    return model.method.algorithm.charts(model.model_)


def _needed(model: Clusterer, chart: T | None, kind: Literal["DPOPTICS", "coupled"]) -> T:
    if chart is None:
        raise InputError(f"this chart is of a {kind} model, not of a {type(model).__name__}")
    return chart


def _axes(ax: Axes | None) -> Axes:
    return ax or plt.subplots(layout="constrained")[1]


def _heat(ax: Axes, values: np.ndarray, rows: list[str], columns: list[str]) -> None:
    ax.imshow(values, HEAT, vmin=-1, vmax=1, aspect="auto")
    ax.set_xticks(range(len(columns)), list(map(short, columns)), rotation=45, ha="right", **_plain())
    _name_rows(ax, rows)


def _write_cell(ax: Axes, row: int, place: int, value: float, text: str, **style: Any) -> None:
    ax.text(place, row, text, ha="center", va="center", color="white" if abs(value) > DARK else "black", **style)


def _name_rows(ax: Axes, names: list[str]) -> None:
    every = -(-len(names) // MAX_ROW_NAMES) or 1
    ax.set_yticks(range(0, len(names), every), list(map(short, names[::every])), **_plain())
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _plain() -> dict[str, Any]:
    """Settings for users' text: never read as a formula, and with a fallback for Chinese."""
    return {"parse_math": False, "usetex": False, "fontfamily": [*plt.rcParams["font.family"], *_cjk_fonts()]}


@cache
def _cjk_fonts() -> list[str]:
    return [name for name in CJK_FONTS if name in font_manager.get_font_names()]
