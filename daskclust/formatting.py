"""Numbers, names and URLs as people read them."""

import math
import os
import re
from collections.abc import Iterable


def number(value: float, digits: int = 4) -> str:
    """About `digits` significant digits, with thousands separated, and an exponent only at the extremes."""
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """A share that is not zero never reads as zero."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def counted(n: int, noun: str) -> str:
    """Such as "1 row" and "2,400 rows". The noun's plural must end in a plain s."""
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def short(text: str, limit: int = 48) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def some(names: Iterable[object], limit: int = 30) -> str:
    """The first few, and how many more there are."""
    texts = list(map(str, names))
    return ", ".join(texts[:limit]) + (f" and {len(texts) - limit} more" if len(texts) > limit else "")


def display(url: str | os.PathLike[str]) -> str:
    """A URL without its user, password and query, any of which may be a secret."""
    return re.sub(r"(://)(?:[^/\s:]*:\S*@|[^/\s]*@)?([^?\s]*)(?:\?\S*=\S*)?", r"\1\2", os.fspath(url))
