"""The choices that several layers share. Like the registry, this imports nothing heavy, so that --help is quick."""

from collections.abc import Sequence
from typing import Literal

MAX_CATEGORY_VALUES = 4096  # Over all columns: the table of co-occurrences has the square of this.

Action = Literal["fit", "predict", "update"]
Columns = str | Sequence[str | int] | None
Missing = Literal["skip", "impute", "error", "ignore"]
Scaling = Literal["standard", "robust", None]
