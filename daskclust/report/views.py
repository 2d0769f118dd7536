"""What the charts show, shared by the page's SVG and by `daskclust.plot`."""

from itertools import accumulate
from typing import NamedTuple
from unicodedata import east_asian_width

import numpy as np

from daskclust.explain.distributions import MAX_MISSING, Categories, Column, Numbers
from daskclust.explain.picture import Picture
from daskclust.explain.profile import Profile
from daskclust.formatting import percent, short, visible
from daskclust.geometry.division import divide_or_zero
from daskclust.model.diagnostics import KChoice
from daskclust.model.levels import Level
from daskclust.report.svg import FINEST_SHARE, SMALLEST_SPAN, precise

MAX_CLUSTERED = 16
MAX_OTHERS, MIN_STRENGTH = 6, 0.15
MAX_STACKED = 7
MAX_MARKS = 120
MAX_WORDED, WORD_LINES = 170, 2  # Clusters of a layout that have words. More would need too small a type.
CELL_EMS, LETTER_EMS = 7.6, 0.56  # The width of a layout's cell, if it has words; and of an average letter.
WORDS_TOP, CELL_MARGIN, DOT_WIDTH = 0.22, 0.6, 0.05  # In cell widths. The first two are from a cell's middle.
MOSTLY_MISSING = "mostly missing"


class Heat(NamedTuple):
    name: str
    is_clustered: bool
    values: np.ndarray
    """From -1 to 1, beside the whole dataset."""
    texts: list[str]


def shown_columns(profile: Profile) -> list[Column]:
    """Those that a headline names, and then those that tell the clusters apart best, in their own order."""
    named = {name for about in profile.descriptions for name in about.headline.columns}
    own = sorted((column for column in profile.columns if column.is_clustered), key=lambda one: -one.strength.mean())
    others = [column for column in profile.columns if not column.is_clustered and column.strength.max() > MIN_STRENGTH]
    named |= {visible(column.name) for column in own[:MAX_CLUSTERED] + others[:MAX_OTHERS]}
    return [column for column in profile.columns if visible(column.name) in named]


def heat_columns(columns: list[Column]) -> list[Heat]:
    """A number's median in each cluster, or the value of a category that sets the cluster apart."""
    heat = []
    for column in columns:
        if isinstance(column, Categories):
            shares = np.take_along_axis(column.shares, column.telling[:, None], axis=1)[:, 0]
            texts = [
                f"{short(column.values[v], 14)} {percent(s, 0)}" if s else ""
                for v, s in zip(column.telling, shares, strict=True)
            ]
            heat.append(Heat(visible(column.name), column.is_clustered, column.strength, texts))
        else:
            heat.append(Heat(visible(column.name), column.is_clustered, column.deviation / 2.2, _medians(column)))
    return heat


def _medians(column: Numbers) -> list[str]:
    """Numbers to three digits, and times as finely as it takes to tell the clusters apart."""
    medians = column.quantiles[:, 2]
    spread = float(np.ptp(shown)) if len(shown := medians[~np.isnan(medians)]) else 0
    steps = np.where((np.abs(medians) > 100) & (np.abs(medians) < 1e6), 10, np.abs(medians) / 10)  # Whole units stay.
    pairs = zip(medians.tolist(), steps.tolist(), strict=True)
    texts = ["" if np.isnan(x) else column.spell(x, spread if column.unit else step) for x, step in pairs]
    for row in mostly_missing(column):
        texts[row] = MOSTLY_MISSING
    return texts


def mostly_missing(column: Numbers) -> list[int]:
    """The positions of the clusters that get no median or box, because most of their rows have no value."""
    return np.flatnonzero(column.missing > MAX_MISSING).tolist()


def chosen_k(k_choice: KChoice, clusters: Level) -> int:
    """The k that was chosen by its score, before the fit added small groups or an update added clusters."""
    return len(clusters.baseline.ids) - k_choice.n_small


def axis_titles(picture: Picture) -> list[str]:
    """A projection has no units, so an arrow says which way its columns go."""
    return [f"{name} →" if picture.kind == "projection" else name and short(name, 70) for name in picture.axes]


def map_aspect(low: np.ndarray, high: np.ndarray) -> float:
    """The length of a degree of longitude over one of latitude, in the middle of the map."""
    return max(np.cos(np.radians(low[1] + high[1]) / 2), 0.3)


def spell_degrees(sides: str, value: float) -> str:
    value = value - 360 if value > 180 else value
    return f"{precise(abs(value))}°{sides[int(value < 0)] if value % 180 else ''}"


def time_ticks(column: Numbers, low: float, high: float) -> dict[float, str]:
    return {tick: column.spell(tick, high - low) for tick in (low + (high - low) * share for share in (0.2, 0.8))}


def stacked_values(column: Categories) -> np.ndarray:
    return np.sort(np.argsort(-column.shares.max(axis=0) * column.overall**0.5, kind="stable")[:MAX_STACKED])


def framed(picture: Picture) -> tuple[Picture, np.ndarray, np.ndarray]:
    """The rows to draw, and the lowest and highest corner. A few far rows must not shrink the rest to a dot."""
    if picture.cells:
        middles = np.array(list(picture.cells.values()))
        return picture, middles.min(axis=0) - CELL_MARGIN, middles.max(axis=0) + CELL_MARGIN
    finite = np.isfinite(picture.points).all(axis=1)
    points, labels = picture.points[finite], picture.labels[finite]
    if not len(points):
        return picture._replace(points=points, labels=labels), np.zeros(2), np.ones(2)
    if picture.kind == "map" and np.ptp(points[:, 0] % 360) < 0.5 * np.ptp(points[:, 0]):
        points[:, 0] %= 360  # The data straddles the date line.
    inner = np.quantile(points[labels >= 0] if (labels >= 0).any() else points, [0.005, 0.995], axis=0)
    margin = (inner[1] - inner[0]) / 4
    ends = np.vstack([points.clip(inner[0] - margin, inner[1] + margin), *mark_positions(points, labels).values()])
    low, high = ends.min(axis=0), ends.max(axis=0)
    has_span = high - low > np.maximum(np.abs(high) * FINEST_SHARE, SMALLEST_SPAN)
    pad = np.where(has_span, (high - low) * 0.03, np.maximum(np.abs(high) * 0.01, 0.5))
    inside = ((points >= low) & (points <= high)).all(axis=1)
    return picture._replace(points=points[inside], labels=labels[inside]), low - pad, high + pad


def captions(profile: Profile) -> dict[int, str]:
    """Each cluster's name, or else its headline."""
    pairs = zip(profile.ids.tolist(), profile.descriptions, strict=True)
    return {label: profile.names.get(label, about.title) for label, about in pairs}


def cell_texts(profile: Profile) -> dict[int, list[str]]:
    """The lines in each cell of a layout: the cluster's number, and the first words of its headline if it has such."""
    texts = {label: [str(label)] for label in profile.picture.cells or {}}
    if profile.text_column and len(texts) <= MAX_WORDED:
        for label, about in zip(profile.ids.tolist(), profile.descriptions, strict=True):
            if label in texts and about.headline.columns == [visible(profile.text_column)]:
                texts[label] += map(_fitted, about.title.split(", ")[:WORD_LINES])
    return texts


def cell_type_size(texts: dict[int, list[str]]) -> float:
    """In cell widths."""
    longest = max(len(lines[0]) for lines in texts.values())
    return 1 / (CELL_EMS if any(lines[1:] for lines in texts.values()) else max(longest, 3))


def _fitted(word: str) -> str:
    ends = list(accumulate(1 if east_asian_width(letter) in "WF" or letter in "mw" else LETTER_EMS for letter in word))
    return word if ends[-1] <= CELL_EMS else word[: sum(end <= CELL_EMS - 1 for end in ends)] + "…"


def mark_positions(points: np.ndarray, labels: np.ndarray) -> dict[int, np.ndarray]:
    """Where to write each cluster's number: on its row nearest to its middle, which a ring's middle is not."""
    marks = {}
    for label in np.unique(labels[labels >= 0])[:MAX_MARKS].tolist():
        own = points[labels == label]
        marks[label] = own[
            divide_or_zero(np.abs(own - np.median(own, axis=0)), np.ptp(own, axis=0)).sum(axis=1).argmin()
        ]
    return marks
