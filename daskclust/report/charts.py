"""The page's charts. They are SVG, which the browser sets in its own fonts and which costs no import."""

from functools import partial

import numpy as np
from markupsafe import Markup

from daskclust.explain.all_rows import ALL_ROWS
from daskclust.explain.distributions import Categories, Numbers
from daskclust.explain.method_charts import DensityProfile
from daskclust.explain.picture import Picture
from daskclust.explain.profile import Profile
from daskclust.formatting import number
from daskclust.report import views
from daskclust.report.palette import CLUSTERS, colour
from daskclust.report.svg import Scale, canvas, precise, tag, x_axis, y_axis

# Sizes are in pixels, and like the other numbers here they are choices of looks.
WIDTH, PANEL, HALF, HALF_HEIGHT = 1040, 330, 510, 250
LINE_HEIGHT = 13  # What a line of text needs.
MAX_CELL, MAX_TYPE = 122, 14.0  # Of a layout.
LEADING = 1.05  # Of the type's size.
MAX_BARS = 440  # About one for each pixel of a chart of half width.
INK, PALE, PLAIN, ACCENT = "#1f2933", "#e4e7eb", CLUSTERS[0], CLUSTERS[5]


def scatter(picture: Picture) -> Markup:
    picture, low, high = views.framed(picture)
    span, has_ticks, is_map = high - low, picture.kind != "projection", picture.kind == "map"
    left = 90.0 if picture.kind == "plain" else 70.0 if has_ticks else 30.0
    width, height = WIDTH - left - 20.0, 130.0 if picture.kind == "strip" else 500.0
    if is_map:
        aspect = span[0] * views.map_aspect(low, high) / span[1]
        width, height = min(width, 600 * aspect), min(600, width / aspect)
        left += (WIDTH - 90 - width) / 2
    x, y = Scale(low[0], high[0], left, left + width), Scale(low[1], high[1], height + 10, 10)
    parts = []
    if has_ticks:
        spell_x, spell_y = (partial(views.spell_degrees, ends) if is_map else precise for ends in ("EW", "NS"))
        parts += x_axis(x, 10, height + 10, x.ticks(max(int(width // 110), 2)), spell_x)
        parts += y_axis(y, left, left + width, [] if picture.kind == "strip" else y.ticks(7), spell_y)
    bottom = height + (34 if has_ticks else 16)
    if not is_map:
        parts += _axes(x, y, bottom, *views.axis_titles(picture))
        bottom += 2 * LINE_HEIGHT
    pixels = np.column_stack([x(picture.points[:, 0]), y(picture.points[:, 1])])
    size = float(np.clip(330 / max(len(pixels), 1) ** 0.5, 2.2, 7))
    parts += dots(pixels, picture.labels, size)
    taken = np.empty((0, 2))
    for label, spot in views.mark_positions(pixels, picture.labels).items():
        if not (np.abs(taken - spot) < [22, 15]).all(axis=1).any():
            parts.append(tag("text", str(label), x=spot[0], y=spot[1] + 5, class_="mark"))
            taken = np.vstack([taken, spot])
    return canvas(WIDTH, bottom, "The rows on a plane, coloured by cluster", *parts)


def layout(profile: Profile) -> Markup:
    """Pointing at a cluster shows its name or whole headline."""
    (picture, low, high), texts = views.framed(profile.picture), views.cell_texts(profile)
    cell = min(WIDTH / (high[0] - low[0]), MAX_CELL)
    corner = np.array([(WIDTH - cell * (high[0] - low[0])) / 2, 0]) - cell * low
    path = "".join("M{:.0f} {:.0f}L{:.0f} {:.0f}".format(*(corner + cell * ends).ravel()) for ends in picture.links)
    parts = [tag("path", d=path, class_="links")]
    parts += dots(corner + cell * picture.points, picture.labels, cell * views.DOT_WIDTH)
    size = min(cell * views.cell_type_size(texts), MAX_TYPE)
    titles = views.captions(profile)
    for label, middle in (picture.cells or {}).items():
        x, y = (corner + cell * middle).tolist()
        (name, *words), top = texts[label], y + cell * views.WORDS_TOP
        lines = [tag("text", name, x=x, y=y + size / 3)]
        lines += [tag("text", word, x=x, y=top + row * size * LEADING) for row, word in enumerate(words, 1)]
        parts.append(tag("g", tag("title", f"{label}: {titles[label]}"), *lines, class_="topic", font_size=size))
    return canvas(WIDTH, cell * (high[1] - low[1]), "The clusters, each near those most like it", *parts)


def boxes(column: Numbers, ids: np.ndarray) -> Markup:
    rows, parts = _rows(ids)
    shown = column.quantiles[~np.isnan(column.quantiles[:, 0])]
    x = Scale(shown.min(), shown.max(), 40, PANEL - 24) if len(shown) else Scale(0, 1, 0, 1)
    if len(shown) and column.unit:
        ticks = views.time_ticks(column, x.low, x.high)
        parts += x_axis(x, 0, rows(len(ids)), list(ticks), ticks.__getitem__)
    elif len(shown):
        largest = max(-x.low, x.high)
        parts += x_axis(x, 0, rows(len(ids)), x.ticks(5 if largest < 1e5 else 3 if largest < 1e8 else 2))
    if rows(1) >= LINE_HEIGHT:
        for row in views.mostly_missing(column):
            parts.append(tag("text", views.MOSTLY_MISSING, x=40, y=rows(row + 0.5) + 4))
    thickness = (rows(1) - rows(0)) * 0.62
    for row, (low, lower, median, upper, high) in enumerate(x(column.quantiles).tolist()):
        if not np.isnan(median):
            middle, fill = rows(row + 0.5), colour(ids[row])
            top = middle - thickness / 2
            parts.append(tag("path", d=f"M{low:.1f} {middle:.1f}H{high:.1f}", stroke=fill))
            parts.append(tag("rect", x=lower - 1, y=top, width=upper - lower + 2, height=thickness, fill=fill))
            parts.append(tag("path", d=f"M{median:.1f} {top:.1f}v{thickness:.1f}", stroke=INK))
    return canvas(PANEL, rows(len(ids)) + 22, f"{column.name} by cluster", *parts)


def stacks(column: Categories, ids: np.ndarray) -> tuple[Markup, list[tuple[str, str]]]:
    """The chart, and its legend of colours and values."""
    rows, parts = _rows(ids)
    x, values = Scale(0, 1, 40, PANEL - 24), views.stacked_values(column)
    parts += x_axis(x, 0, rows(len(ids)), [0.0, 0.5, 1.0], "{:.0%}".format)
    for row, shares in enumerate(column.shares[:, values]):
        box = {"y": rows(row + 0.12), "height": (rows(1) - rows(0)) * 0.76}
        parts.append(tag("rect", x=x.start, width=x.end - x.start, fill=PALE, **box))
        for start, share, fill in zip(shares.cumsum() - shares, shares, CLUSTERS, strict=False):
            if share > 0.002:
                parts.append(tag("rect", x=x(start), width=x(share) - x.start, fill=fill, **box))
    legend = [(fill, column.values[value]) for fill, value in zip(CLUSTERS, values, strict=False)]
    if column.overall[values].sum() < 0.995:
        legend.append((PALE, "other"))
    return canvas(PANEL, rows(len(ids)) + 22, f"{column.name} by cluster", *parts), legend


def k_scores(scores: dict[int, float], chosen: int) -> Markup:
    ks, values = np.array(list(scores), float), np.array(list(scores.values()))
    x, y = _scales(ks.min() - 0.5, ks.max() + 0.5, min(values.min(), 0), values.max() * 1.08)
    parts = y_axis(y, x.start, x.end, y.ticks(5)) + x_axis(x, y.start, y.start, x.ticks(10, whole=True))
    parts.append(_line(x(ks), y(values)))
    for k, value in scores.items():
        radius, fill = (6, ACCENT) if k == chosen else (2.5, PLAIN)
        parts.append(tag("circle", cx=x(k), cy=y(value), r=radius, fill=fill))
    return canvas(HALF, HALF_HEIGHT, "The score of each k", *parts)


def k_dists(profile: DensityProfile) -> Markup:
    """On a log scale, since densities differ by factors."""
    shares, floor = np.linspace(0.002, 0.998, 200), profile.k_dists[profile.k_dists > 0][:1].sum() or 1
    logs = np.log10(np.maximum(np.quantile(profile.k_dists, shares), floor))
    x, y = _scales(0, 1, logs[0] - 0.05, logs[-1] + 0.05)
    powers = np.arange(np.floor(y.low), y.high)
    ticks = (powers[:, None] + np.log10([1, 2, 5] if len(powers) < 4 else [1])).ravel()
    parts = y_axis(y, x.start, x.end, ticks[(ticks > y.low) & (ticks < y.high)].tolist(), lambda tick: number(10**tick))
    parts += x_axis(x, y.start, y.start, x.ticks(5), "{:.0%}".format)
    for border in np.log10(np.maximum(profile.borders, floor)):
        parts.append(tag("path", d=f"M{x.start} {y(border):.1f}H{x.end}", stroke=ACCENT, stroke_dasharray="5 4"))
    return canvas(HALF, HALF_HEIGHT, "The sorted K-dists", *parts, _line(x(shares), y(logs)))


def reachability(profile: DensityProfile) -> Markup:
    finite = profile.reachability[np.isfinite(profile.reachability)]
    top = float(min(finite.max(), 2.5 * np.quantile(finite, 0.97))) if len(finite) else 1
    x, y = _scales(0, min(len(profile.labels), MAX_BARS), 0, top)
    parts, width = y_axis(y, x.start, x.end, y.ticks(5)), x(1) - x(0) + 0.3
    bars = np.array_split(np.arange(len(profile.labels)), int(x.high))
    for place, rows in enumerate(bars):  # The tallest row stands for a bar, so that no wall between clusters is lost.
        height, label = y(min(profile.reachability[rows].max(), top)), int(profile.labels[rows[len(rows) // 2]])
        parts.append(tag("rect", x=x(place), y=height, width=width, height=y.start - height, fill=colour(label)))
    return canvas(HALF, HALF_HEIGHT, "The reachability plot", *parts)


def _axes(x: Scale, y: Scale, bottom: float, across: str, up: str) -> list[Markup]:
    upright = f"translate({LINE_HEIGHT} {(y.start + y.end) / 2:.0f}) rotate(-90)"
    return [
        tag("path", d=f"M{x.start:.0f} {y.end:.0f}V{y.start:.0f}H{x.end:.0f}", class_="axis"),
        tag("text", across, x=(x.start + x.end) / 2, y=bottom + LINE_HEIGHT + 3, class_="title"),
        tag("text", up, transform=upright, class_="title"),
    ]


def dots(pixels: np.ndarray, labels: np.ndarray, size: float) -> list[Markup]:
    paths = []
    for label in np.unique(labels).tolist():
        spots = np.unique(pixels[labels == label].round().astype(int) @ [1, 1j])  # Whole pixels, not values.
        path = "".join(f"M{dot.real:.0f} {dot.imag:.0f}h0" for dot in spots.tolist())
        paths.append(tag("path", d=path, stroke=colour(label), stroke_width=size, class_="dots"))
    return paths


def _rows(ids: np.ndarray) -> tuple[Scale, list[Markup]]:
    height = float(np.clip(400 / len(ids), 4, 22))
    rows, step = Scale(0, 1, 0, height), int(np.ceil(LINE_HEIGHT / height))
    named = [*range(0, len(ids) - step, step), len(ids) - 1]  # The last may be all rows.
    texts = {row: "all" if ids[row] == ALL_ROWS else str(ids[row]) for row in named}
    return rows, [tag("text", text, x=28, y=rows(row + 0.5) + 4, text_anchor="end") for row, text in texts.items()]


def _scales(left: float, right: float, low: float, high: float) -> tuple[Scale, Scale]:
    return Scale(left, right, 58, HALF - 16), Scale(low, high, HALF_HEIGHT - 22, 10)


def _line(xs: np.ndarray, ys: np.ndarray) -> Markup:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    return tag("polyline", points=points, fill="none", stroke=PLAIN, stroke_width=2)
