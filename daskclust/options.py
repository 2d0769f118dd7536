"""The choices that several layers share. Like the registry, this imports nothing heavy, so that --help is quick."""

from collections.abc import Sequence
from typing import Literal

MAX_CATEGORY_VALUES = 4096  # Over all columns: the table of co-occurrences has the square of this.

Action = Literal["fit", "predict", "update"]
Columns = str | Sequence[str | int] | None
Missing = Literal["skip", "impute", "error", "ignore"]
Scaling = Literal["auto", "standard", "robust", None]

SCALINGS = {
    "auto": "Numeric columns were standardised by their bulk, and their extreme values limited.",
    "standard": "Numeric columns were standardised, since their units differ.",
    "robust": "Numeric columns were divided by their interquartile ranges.",
}
