"""SVG elements and axes. All text is escaped here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from daskclust.formatting import number

# An axis shorter than either is taken as one value: its steps would be lost to rounding, or underflow.
FINEST_SHARE = 1e-14  # Of the values on it.
SMALLEST_SPAN = 1e-305
Spell = Callable[[float], str]


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """An element. An attribute's underscores become hyphens, and a last one is dropped."""
    values = {
        key.rstrip("_").replace("_", "-"): round(value, 1) if isinstance(value, float) else value
        for key, value in attributes.items()
    }
    pairs = "".join(f' {key}="{escape(value)}"' for key, value in values.items())
    return Markup(f"<{name}{pairs}>{Markup().join(children)}</{name}>")


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, values: Any) -> Any:
        return self.start + (values - self.low) / ((self.high - self.low) or 1) * (self.end - self.start)

    def ticks(self, count: int, whole: bool = False) -> list[float]:
        if not self.high - self.low > max(abs(self.high) * FINEST_SHARE, SMALLEST_SPAN):
            return [self.low]
        rough = (self.high - self.low) / count
        power = 10.0 ** np.floor(np.log10(rough))
        step = max(next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough), 1 if whole else 0)
        return (np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1) * step).tolist()


def precise(value: float) -> str:
    return number(value, 12)


def x_axis(x: Scale, top: float, bottom: float, ticks: list[float], spell: Spell = precise) -> list[Markup]:
    lines = [tag("line", x1=x(tick), x2=x(tick), y1=top, y2=bottom, class_="grid") for tick in ticks]
    return lines + [tag("text", spell(tick), x=x(tick), y=bottom + 15, text_anchor="middle") for tick in ticks]


def y_axis(y: Scale, left: float, right: float, ticks: list[float], spell: Spell = precise) -> list[Markup]:
    lines = [tag("line", x1=left, x2=right, y1=y(tick), y2=y(tick), class_="grid") for tick in ticks]
    return lines + [tag("text", spell(tick), x=left - 6, y=y(tick) + 4, text_anchor="end") for tick in ticks]


def canvas(width: float, height: float, title: str, *children: Markup) -> Markup:
    return tag("svg", *children, viewBox=f"0 0 {width:.0f} {height:.0f}", role="img", aria_label=title)
