"""The names that users give to clusters."""

from collections.abc import Mapping

from daskclust.model.predictor import NOISE, UNPLACED

DEFAULT_NAMES = {NOISE: "noise", UNPLACED: "incomplete"}


def name_column(label_column: str) -> str:
    return f"{label_column}_name"


def name_of(names: Mapping[int, str], label: int) -> str:
    """Never null, so that a grouping by name keeps the unnamed clusters apart."""
    return names.get(label) or DEFAULT_NAMES.get(label, f"cluster {label}")
