"""Numbers that are not quantities: codes and calendar parts. A name suggests that, and the values must agree."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from daskclust.features import numeric
from daskclust.features.column_stats import column_stats
from daskclust.io.source import Source

CODE, CALENDAR = "a code, not a quantity", "a calendar part"

# By a name's last word: a code itself, or a thing that goes by a number.
CODE_WORD = re.compile(r"code|cd|zip(code|\d)?|postcode|fips|sku|upc|ean|isbn|ssn|key|no|nb?r|number|rownames?")
THING_WORD = re.compile(r"phone|flight|route|store|branch|account|invoice|station|district|precinct|ward|tract")
# With the least and the largest value of each.
CALENDAR_WORDS = {
    "year": (1900, 2100),
    "yr": (1900, 2100),
    "quarter": (1, 4),
    "month": (1, 12),
    "mnth": (1, 12),
    "week": (0, 53),
    "weekofyear": (0, 53),
    "day": (1, 31),
    "dayofyear": (0, 366),
    "dayofmonth": (1, 31),
    "weekday": (0, 7),
    "dayofweek": (0, 7),
    "dow": (0, 7),
    "hour": (0, 24),
    "hr": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
    "date": (19000101, 21001231),
    "time": (0, 2400),
}
LATE_MORNING = 1000  # Times that all stay below this are lengths of time, not readings of a clock.
# As in visits_per_day, or distance_to_station. Such a word says that what came before it is the quantity.
LINK_WORDS = {"per", "a", "last", "first", "past", "this", "next", "to", "from", "in", "on", "at", "since", "by"}
AMOUNT_WORDS = {"total", "avg", "mean", "n", "num", "count"}


def words_of(name: str) -> list[str]:
    """In lower case. DayOfWeek, day_of_week and dayofweek all give the same one word."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+\d*|\d+", name)
    return re.sub(r"\b(day|week) of (week|month|year)", r"\1of\2", " ".join(words).lower()).split() or [""]


def calendar_word(name: str) -> str | None:
    """The part of a date that a column is named after, as in "issue_month" or "hour_of_day"."""
    words = words_of(name)
    word = words[words.index("of") - 1] if "of" in words else words[-1]
    return word if word in CALENDAR_WORDS and not _is_amount(words) else None


def non_quantities(source: Source, columns: Sequence[str]) -> dict[str, str]:
    """Those of the numeric columns that are codes or calendar parts, and which."""
    kinds = {name: source.schema.field(name).type for name in columns}
    suspects = [
        name
        for name, kind in kinds.items()
        if (pa.types.is_integer(kind) or pa.types.is_floating(kind)) and (calendar_word(name) or is_code_name(name))
    ]
    stats = column_stats(source, suspects)
    for name in [name for name in suspects if calendar_word(name) == "time"]:
        if stats[name].high.item() + float(stats[name].origin) < LATE_MORNING:
            suspects.remove(name)
    if new := [name for name in suspects if name not in source.known.fits_its_name]:
        fits = source.tables(new).map(_fit_their_names, new).reduce(_all_fit, "Looking for codes")
        source.known.fits_its_name.update(zip(new, fits.tolist(), strict=True))
    return {name: CALENDAR if calendar_word(name) else CODE for name in suspects if source.known.fits_its_name[name]}


def is_code_name(name: str) -> bool:
    words = words_of(name)
    if THING_WORD.fullmatch(words[-1]):
        return not _is_amount(words) and "of" not in words
    return bool(CODE_WORD.fullmatch(words[-1])) and not (AMOUNT_WORDS | {"per"}).intersection(words)


def _is_amount(words: list[str]) -> bool:
    return bool(AMOUNT_WORDS.intersection(words) or LINK_WORDS.intersection(words[1:]))


def _fit_their_names(table: pa.Table, columns: Sequence[str]) -> np.ndarray:
    return np.array([_fits(name, numeric.read_matrix(table[name], name, None)[:, 0]) for name in columns])


def _fits(name: str, values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    low, high = CALENDAR_WORDS.get(word := calendar_word(name) or "", (-np.inf, np.inf))
    # NumPy's remainder of floats is many times slower than rounding.
    fits = (np.floor(values) == values) & (values >= low) & (values <= high)
    if word == "time":  # A clock time is written as 1745.
        fits &= values - 100 * np.floor(values / 100) < 60
    return bool(fits.all())


def _all_fit(parts: list[np.ndarray]) -> np.ndarray:
    return np.all(parts, axis=0)
