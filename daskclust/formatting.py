"""Numbers, names and URLs as people read them."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence


def number(value: float, digits: int = 4) -> str:
    """About `digits` significant digits, with thousands separated, and an exponent only at the extremes."""
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def degrees(value: float) -> str:
    """A latitude or longitude, to about ten metres. A larger number only has the name of one."""
    return f"{value:z.4f}" if abs(value) <= 360 else number(value)


def percent(share: float, decimals: int = 1) -> str:
    """Only none reads as 0%, and only all as 100%."""
    step = 10.0 ** -(decimals + 2)
    if 0 < share <= step / 2:
        return f"<{step:.{decimals}%}"
    if 1 - step / 2 <= share < 1:
        return f">{1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"


def counted(n: int, noun: str) -> str:
    """Such as "1 row" and "2,400 rows". The noun's plural must end in a plain s."""
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def visible(text: str | None) -> str:
    """A value or name as it is, unless there would be nothing to see. Different blanks stay different."""
    if text is None:
        return "(null)"
    if any(letter.isprintable() and not letter.isspace() for letter in text):
        return text
    if not text:
        return "(blank)"
    return f"(blank: {counted(len(text), 'space') if set(text) == {' '} else ascii(text)[1:-1]})"


def short(text: str, limit: int = 48) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def some(names: Iterable[object], limit: int = 30) -> str:
    """The first few, and how many more there are."""
    texts = [visible(str(name)) for name in names]
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def decisions_on(names: Mapping[str, Sequence[str]]) -> list[str]:
    """A sentence for each decision that any column came under."""
    return [f"{decision}: {some(own, 8)}." for decision, own in names.items() if own]


def display(url: str | os.PathLike[str]) -> str:
    """A URL without its user, password and query, any of which may be a secret."""
    return re.sub(r"(://)(?:[^/\s:]*:\S*@|[^/\s]*@)?([^?\s]*)(?:\?\S*=\S*)?", r"\1\2", os.fspath(url))


def printable(text: object) -> str:
    """Spell out control characters, so that a value in a file cannot command the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))
