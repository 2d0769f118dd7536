"""The page's charts. They are SVG, which the browser sets in its own fonts and which costs no import."""

from functools import partial

import numpy as np
from markupsafe import Markup

from daskclust.explain.distributions import Categories, Numbers
from daskclust.explain.method_charts import DensityProfile
from daskclust.explain.picture import Picture
from daskclust.formatting import number
from daskclust.report.palette import CLUSTERS, colour
from daskclust.report.svg import Scale, canvas, precise, tag, x_axis, y_axis
from daskclust.report.views import (
    MOSTLY_MISSING,
    framed,
    map_aspect,
    mark_positions,
    mostly_missing,
    spell_degrees,
    stacked_values,
    time_ticks,
)

WIDTH, PANEL, HALF = 1040, 330, 510
LINE_HEIGHT = 13  # The pixels that a line of text needs.
INK = "#1f2933"


def scatter(picture: Picture) -> Markup:
    picture, low, high = framed(picture)
    span, left, has_axes = high - low, 70.0, picture.kind != "projection"
    width, height = WIDTH - left - 20.0, 130.0 if picture.kind == "strip" else 500.0
    if picture.kind == "map":
        aspect = span[0] * map_aspect(low, high) / span[1]
        width, height = min(width, 600 * aspect), min(600, width / aspect)
        left += (WIDTH - 90 - width) / 2
    x, y = Scale(low[0], high[0], left, left + width), Scale(low[1], high[1], height + 10, 10)
    parts = []
    if has_axes:
        spell_x, spell_y = (partial(spell_degrees, ends) if picture.kind == "map" else precise for ends in ("EW", "NS"))
        parts += x_axis(x, 10, height + 10, x.ticks(max(int(width // 110), 2)), spell_x)
        parts += y_axis(y, left, left + width, [] if picture.kind == "strip" else y.ticks(7), spell_y)
    pixels = np.column_stack([x(picture.points[:, 0]), y(picture.points[:, 1])])
    size = float(np.clip(330 / max(len(pixels), 1) ** 0.5, 2.2, 7))
    for label in np.unique(picture.labels).tolist():
        dots = np.unique(pixels[picture.labels == label].round().astype(int) @ [1, 1j])  # Whole pixels, not values.
        path = "".join(f"M{dot.real:.0f} {dot.imag:.0f}h0" for dot in dots.tolist())
        parts.append(tag("path", d=path, stroke=colour(label), stroke_width=size, class_="dots"))
    taken = np.empty((0, 2))
    for label, spot in mark_positions(pixels, picture.labels).items():
        if not (np.abs(taken - spot) < [22, 15]).all(axis=1).any():
            parts.append(tag("text", str(label), x=spot[0], y=spot[1] + 5, class_="mark"))
            taken = np.vstack([taken, spot])
    return canvas(WIDTH, height + (34 if has_axes else 20), "The rows on a plane, coloured by cluster", *parts)


def boxes(column: Numbers, ids: np.ndarray) -> Markup:
    rows, parts = _rows(ids)
    shown = column.quantiles[~np.isnan(column.quantiles[:, 0])]
    x = (
        Scale(shown.min(initial=np.inf), shown.max(initial=-np.inf), 40, PANEL - 24)
        if len(shown)
        else Scale(0, 1, 0, 1)
    )
    if len(shown) and column.unit:
        ticks = time_ticks(column, x.low, x.high)
        parts += x_axis(x, 0, rows(len(ids)), list(ticks), ticks.__getitem__)
    elif len(shown):
        parts += x_axis(x, 0, rows(len(ids)), x.ticks(5 if max(-x.low, x.high) < 1e5 else 2))
    if rows(1) >= LINE_HEIGHT:
        parts += [tag("text", MOSTLY_MISSING, x=40, y=rows(row + 0.5) + 4) for row in mostly_missing(column)]
    thickness = (rows(1) - rows(0)) * 0.62
    for row, (label, (first, lower, median, upper, last)) in enumerate(
        zip(ids.tolist(), x(column.quantiles).tolist(), strict=True)
    ):
        if not np.isnan(median):
            middle, fill = rows(row + 0.5), colour(label)
            parts.append(tag("path", d=f"M{first:.1f} {middle:.1f}H{last:.1f}", stroke=fill))
            parts.append(
                tag("rect", x=lower - 1, y=middle - thickness / 2, width=upper - lower + 2, height=thickness, fill=fill)
            )
            parts.append(tag("path", d=f"M{median:.1f} {middle - thickness / 2:.1f}v{thickness:.1f}", stroke=INK))
    return canvas(PANEL, rows(len(ids)) + 22, f"{column.name} by cluster", *parts)


def stacks(column: Categories, ids: np.ndarray) -> tuple[Markup, list[tuple[str, str]]]:
    """The chart, and its legend of colours and values."""
    rows, parts = _rows(ids)
    x, values = Scale(0, 1, 40, PANEL - 24), stacked_values(column)
    parts += x_axis(x, 0, rows(len(ids)), [0.0, 0.5, 1.0], "{:.0%}".format)
    for row, shares in enumerate(column.shares[:, values]):
        box = {"y": rows(row + 0.12), "height": (rows(1) - rows(0)) * 0.76}
        parts.append(tag("rect", x=x.start, width=x.end - x.start, fill="#e4e7eb", **box))
        for start, share, fill in zip(shares.cumsum() - shares, shares, CLUSTERS, strict=False):
            if share > 0.002:
                parts.append(tag("rect", x=x(start), width=x(share) - x.start, fill=fill, **box))
    legend = [(fill, column.values[value]) for fill, value in zip(CLUSTERS, values, strict=False)]
    if column.overall[values].sum() < 0.995:
        legend.append(("#e4e7eb", "other"))
    return canvas(PANEL, rows(len(ids)) + 22, f"{column.name} by cluster", *parts), legend


def k_scores(scores: dict[int, float], chosen: int) -> Markup:
    ks, values = np.array(list(scores), float), np.array(list(scores.values()))
    x, y, parts = _frame(ks.min() - 0.5, ks.max() + 0.5, min(values.min(), 0), values.max() * 1.08)
    parts += x_axis(x, y.start, y.start, x.ticks(10, whole=True))
    parts.append(_line(x(ks), y(values)))
    for k, value in scores.items():
        parts.append(
            tag("circle", cx=x(k), cy=y(value), r=6 if k == chosen else 2.5, fill=CLUSTERS[5 if k == chosen else 0])
        )
    return canvas(HALF, 250, "The score of each k", *parts)


def k_dists(profile: DensityProfile) -> Markup:
    """On a log scale, since densities differ by factors."""
    shares, floor = np.linspace(0.002, 0.998, 200), profile.k_dists[profile.k_dists > 0][:1].sum() or 1
    logs, borders = (
        np.log10(np.maximum(values, floor)) for values in (np.quantile(profile.k_dists, shares), profile.borders)
    )
    x, y = Scale(0, 1, 58, HALF - 16), Scale(logs[0] - 0.05, logs[-1] + 0.05, 228, 10)
    powers = np.arange(np.floor(y.low), y.high)
    ticks = (powers[:, None] + np.log10([1, 2, 5] if len(powers) < 4 else [1])).ravel()
    parts = y_axis(y, x.start, x.end, ticks[(ticks > y.low) & (ticks < y.high)].tolist(), lambda tick: number(10**tick))
    parts += x_axis(x, y.start, y.start, x.ticks(5), "{:.0%}".format)
    parts += [
        tag("path", d=f"M{x.start} {y(border):.1f}H{x.end}", stroke=CLUSTERS[5], stroke_dasharray="5 4")
        for border in borders
    ]
    return canvas(HALF, 250, "The sorted K-dists", *parts, _line(x(shares), y(logs)))


def reachability(profile: DensityProfile) -> Markup:
    finite = profile.reachability[np.isfinite(profile.reachability)]
    top = float(min(finite.max(), 2.5 * np.quantile(finite, 0.97))) if len(finite) else 1
    x, y, parts = _frame(0, min(len(profile.labels), 440), 0, top)
    bars = np.array_split(np.arange(len(profile.labels)), int(x.high))
    for place, rows in enumerate(bars):  # The tallest row stands for a bar, so that no wall between clusters is lost.
        height, label = y(min(profile.reachability[rows].max(), top)), int(profile.labels[rows[len(rows) // 2]])
        parts.append(
            tag("rect", x=x(place), y=height, width=x(1) - x(0) + 0.3, height=y.start - height, fill=colour(label))
        )
    return canvas(HALF, 250, "The reachability plot", *parts)


def _rows(ids: np.ndarray) -> tuple[Scale, list[Markup]]:
    height = float(np.clip(400 / len(ids), 4, 22))
    rows, every = Scale(0, 1, 0, height), int(np.ceil(LINE_HEIGHT / height))
    return rows, [
        tag("text", str(ids[row]), x=28, y=rows(row + 0.5) + 4, text_anchor="end") for row in range(0, len(ids), every)
    ]


def _frame(left: float, right: float, low: float, high: float) -> tuple[Scale, Scale, list[Markup]]:
    x, y = Scale(left, right, 58, HALF - 16), Scale(low, high, 228, 10)
    return x, y, y_axis(y, x.start, x.end, y.ticks(5))


def _line(xs: np.ndarray, ys: np.ndarray) -> Markup:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    return tag("polyline", points=points, fill="none", stroke=CLUSTERS[0], stroke_width=2)
