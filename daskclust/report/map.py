"""The report's map: the bulk of the rows with outlines and a scale bar, and the far clusters listed beside it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from daskclust.errors import InputError
from daskclust.explain.profile import Profile
from daskclust.formatting import number
from daskclust.geometry.contours import Polygon
from daskclust.geometry.globe import DEGREE_KM, km_between, wrapped
from daskclust.io.points import are_degrees
from daskclust.methods.places import outliner_of
from daskclust.model.model import Model
from daskclust.report import views
from daskclust.report.charts import INK, WIDTH, dots
from daskclust.report.map_frame import Projection, frame_bulk
from daskclust.report.palette import colour
from daskclust.report.svg import Scale, canvas, tag, x_axis, y_axis

# Sizes are in pixels, and like the other numbers here they are choices of looks.
MAX_HEIGHT, LIST_WIDTH = 680, 290
LEFT, TOP, RIGHT, BOTTOM = 62, 8, 24, 58  # Room for the degrees, and below them the scale bar.
TICK_SPACING = 110
MARK_BOX = np.array([21, 14])  # What a cluster's number covers.
SMALL_CLUSTER = 30  # A number would hide a narrower cluster, and so goes beside it.
MARK_GAP, AROUND = 4, np.array([[0, -1], [1, 0], [-1, 0], [0, 1]])
MAX_OUTLINED, MAX_LISTED = 150, 12
WIDE_LATITUDES = 5  # Over more degrees than this, the scale visibly differs between top and bottom.


class FarCluster(NamedTuple):
    label: int
    size: int
    distance: str
    """From the middle of the map."""
    place: str


class Map(NamedTuple):
    """What map.html shows."""

    svg: Markup
    far: list[FarCluster]
    n_unlisted: int
    has_outlines: bool
    outside_share: float
    """Of the rows, as the sample has it."""


@dataclass(frozen=True)
class _Sheet:
    """A frame in projected kilometres, on the page."""

    projection: Projection
    x: Scale
    y: Scale

    @classmethod
    def of(cls, projection: Projection, low: np.ndarray, high: np.ndarray, width: float) -> "_Sheet":
        room = np.array([width - LEFT - RIGHT, MAX_HEIGHT])
        across, up = ((high - low) * (room / (high - low)).min()).tolist()
        left = LEFT + (float(room[0]) - across) / 2
        return cls(projection, Scale(low[0], high[0], left, left + across), Scale(low[1], high[1], TOP + up, TOP))

    @property
    def box(self) -> dict[str, float]:
        x, y = self.x, self.y
        return {"x": x.start, "y": y.end, "width": x.end - x.start, "height": y.start - y.end}

    def pixels(self, spots: np.ndarray) -> np.ndarray:
        return np.column_stack([self.x(spots[:, 0]), self.y(spots[:, 1])])


def draw_map(model: Model, profile: Profile) -> Map | None:
    """None unless the profile has places to show."""
    picture = profile.picture
    is_known = np.isfinite(picture.points).all(axis=1)
    if picture.kind != "map" or not is_known.any() or not are_degrees(picture.points):
        return None
    points, labels = picture.points[is_known], picture.labels[is_known]
    weights = profile.tally.weights_of(labels)
    projection = Projection.suited_to(points, weights)
    low, high = frame_bulk(spots := projection(points), labels, weights)
    is_shown = ((spots >= low) & (spots <= high)).all(axis=1)

    by_size = profile.ids[np.argsort(-profile.sizes, kind="stable")]
    by_size = by_size[np.isin(by_size, labels)]
    is_near = np.isin(by_size, labels[is_shown])
    near, far = by_size[is_near].tolist(), by_size[~is_near].tolist()
    middle = points[np.linalg.norm(spots - (low + high) / 2, axis=1).argmin()]
    listed = [_far_cluster(label, profile, points[labels == label], middle) for label in far[:MAX_LISTED]]

    width = WIDTH - LIST_WIDTH * bool(far)
    sheet, outlines = _Sheet.of(projection, low, high, width), _outlines(model, near[:MAX_OUTLINED])
    svg = _drawn(sheet, width, sheet.pixels(spots[is_shown]), labels[is_shown], outlines, near[: views.MAX_MARKS])
    return Map(svg, listed, len(far) - len(listed), bool(outlines), float(weights[~is_shown].sum() / weights.sum()))


def _outlines(model: Model, labels: list[int]) -> dict[int, list[Polygon]]:
    try:
        outliner = outliner_of(model)
    except InputError:  # The rows still make a map.
        return {}
    return {label: outliner.outline(int(model.clusters.ids.searchsorted(label))).polygons for label in labels}


def _far_cluster(label: int, profile: Profile, points: np.ndarray, middle: np.ndarray) -> FarCluster:
    longitude, latitude = np.median(wrapped(points[:, 0], points[0, 0] - 180)), np.median(points[:, 1])
    km = km_between(np.array([[latitude, longitude]]), middle[None, ::-1]).item()
    place = f"{_degrees('NS', round(latitude, 2))} {_degrees('EW', round(longitude, 2))}"
    return FarCluster(label, int(profile.tally.sizes[label]), _length(km), place)


def _drawn(
    sheet: _Sheet,
    width: float,
    pixels: np.ndarray,
    labels: np.ndarray,
    outlines: dict[int, list[Polygon]],
    marked: list[int],
) -> Markup:
    size = float(np.clip(300 / len(pixels) ** 0.5, 2.2, 6))
    is_polar = sheet.projection.is_polar
    inside = _polar_grid(sheet) if is_polar else []
    inside += dots(pixels, labels, size)
    inside += [_outline(sheet, label, polygons) for label, polygons in outlines.items()]
    parts = [] if is_polar else _grid(sheet)
    parts += [tag("clipPath", tag("rect", **sheet.box), id="map-frame"), tag("g", *inside, clip_path="url(#map-frame)")]
    parts += [tag("rect", class_="frame", **sheet.box), *_marks(pixels, labels, marked), _scale_bar(sheet)]
    return canvas(width, sheet.y.start + BOTTOM, "A map of the rows, coloured by cluster", *parts)


def _grid(sheet: _Sheet) -> list[Markup]:
    x, y = (
        Scale(own.low / km, own.high / km, own.start, own.end)
        for own, km in zip((sheet.x, sheet.y), sheet.projection.km_per_degree.tolist(), strict=True)
    )
    meridians, parallels = (_ticks(own, abs(own.end - own.start) / TICK_SPACING) for own in (x, y))
    return [
        *x_axis(x, y.end, y.start, meridians, lambda tick: _degrees("EW", tick)),
        *y_axis(y, x.start, x.end, [tick for tick in parallels if abs(tick) <= 90], lambda tick: _degrees("NS", tick)),
    ]


def _ticks(degrees: Scale, count: float) -> list[float]:
    """Wide steps are multiples of 30, which stay round past the date line."""
    count = max(count, 3)
    if (rough := (degrees.high - degrees.low) / count) <= 20:
        return degrees.ticks(round(count))
    step = 30.0 if rough <= 45 else 60.0
    return (step * np.arange(np.ceil(degrees.low / step), np.floor(degrees.high / step) + 1)).tolist()


def _polar_grid(sheet: _Sheet) -> list[Markup]:
    """Parallels, and the four main meridians."""
    pole, x, y = sheet.projection.latitude, sheet.x, sheet.y
    farthest = max(-x.low, x.high, -y.low, y.high) / DEGREE_KM
    meridians = f"M{x.start:.0f} {y(0):.0f}H{x.end:.0f}M{x(0):.0f} {y.start:.0f}V{y.end:.0f}"
    parts = [tag("path", d=meridians, class_="grid")]
    for degrees in Scale(0, farthest, 0, 1).ticks(5)[1:]:
        radius = x(degrees * DEGREE_KM) - x(0)
        parts.append(tag("circle", cx=x(0), cy=y(0), r=radius, fill="none", class_="grid"))
        parts.append(tag("text", _degrees("NS", pole - np.sign(pole) * degrees), x=x(0) + 4, y=y(0) - radius - 3))
    parts.append(tag("text", "90°W", x=x.start + 4, y=y(0) - 4))
    return [*parts, tag("text", "90°E", x=x.end - 4, y=y(0) - 4, text_anchor="end")]


def _outline(sheet: _Sheet, label: int, polygons: list[Polygon]) -> Markup:
    """The line leaves out the cuts along the date line and the poles, which are no borders."""
    area, line = "", ""
    for ring in (ring for polygon in polygons for ring in polygon):
        is_cut = (np.abs(ring) == [180, 90]).any(axis=1)
        pieces = np.split(np.arange(len(ring)), np.flatnonzero(is_cut[:-1] & is_cut[1:]) + 1)
        for pixels in map(sheet.pixels, sheet.projection.copies(ring)):
            if pixels[:, 0].max() >= sheet.x.start and pixels[:, 0].min() <= sheet.x.end:
                area += _path(pixels)
                line += "".join(_path(pixels[piece]) for piece in pieces if len(piece) > 1)
    if line == area:
        return tag("path", d=area, fill=colour(label), stroke=colour(label), class_="outline")
    paths = tag("path", d=area, fill=colour(label)), tag("path", d=line, fill="none", stroke=colour(label))
    return tag("g", *paths, class_="outline")


def _path(pixels: np.ndarray) -> str:
    """Without the corners that share a pixel with the one before, which keeps the page small."""
    is_kept = np.append(np.diff(pixels[:-1].round(), axis=0, prepend=np.inf).any(axis=1), True)
    return "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in pixels[is_kept].tolist())


def _marks(pixels: np.ndarray, labels: np.ndarray, marked: list[int]) -> list[Markup]:
    """Each cluster's number, in the order given, as long as there is room."""
    clusters = {label: pixels[labels == label] for label in marked}
    small = {label: own for label, own in clusters.items() if np.ptp(own, axis=0).max() < SMALL_CLUSTER}
    middles = {label: (own.min(axis=0) + own.max(axis=0)) / 2 for label, own in small.items()}
    parts, taken, to_spare = [], np.empty((0, 2)), np.reshape(list(middles.values()), (-1, 2))
    for label, own in clusters.items():
        if label in small:
            spots = middles[label] + (np.ptp(own, axis=0) + MARK_BOX + MARK_GAP) / 2 * AROUND
            spots = spots[np.argsort(_are_close(spots, to_spare, MARK_BOX / 2), kind="stable")]
        else:
            spots = views.mark_positions(own, np.zeros(len(own), int))[0][None]
        if len(free := spots[~_are_close(spots, taken, MARK_BOX)]):
            parts.append(tag("text", str(label), x=free[0, 0], y=free[0, 1] + 5, class_="mark"))
            taken = np.vstack([taken, free[0]])
    return parts


def _are_close(spots: np.ndarray, others: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return (np.abs(spots[:, None] - others) < limits).all(axis=2).any(axis=1)


def _scale_bar(sheet: _Sheet) -> Markup:
    x, y, projection = sheet.x, sheet.y, sheet.projection
    km = Scale(0, x.high - x.low, 0, 1).ticks(8)[1]
    length, level, text = x(km) - x(0), y.start + BOTTOM - 14, _length(km)
    if y.high - y.low > WIDE_LATITUDES * DEGREE_KM and not projection.is_polar:
        text += f" at {_degrees('NS', round(projection.latitude))}"
    bar = tag("path", d=f"M{x.start:.1f} {level - 6:.1f}v6h{length:.1f}v-6", fill="none", stroke=INK, stroke_width=1.5)
    return tag("g", bar, tag("text", text, x=x.start + length + 8, y=level + 1), class_="scale")


def _degrees(sides: str, value: float) -> str:
    return views.spell_degrees(sides, round(float(wrapped(value)), 9))


def _length(km: float) -> str:
    return f"{number(km, 2)} km" if km >= 1 else f"{number(1000 * km, 2)} m"
