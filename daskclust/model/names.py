"""The names that users give to clusters."""

from collections.abc import Iterable, Mapping
from numbers import Integral

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError
from daskclust.formatting import some
from daskclust.model.levels import Level
from daskclust.model.predictor import NOISE, UNPLACED

DEFAULT_NAMES = {NOISE: "noise", UNPLACED: "incomplete"}


def name_column(label_column: str) -> str:
    return f"{label_column}_name"


def name_of(names: Mapping[int, str], label: int) -> str:
    """Never null, so that a grouping by name keeps the unnamed clusters apart."""
    return names.get(label) or DEFAULT_NAMES.get(label, f"cluster {label}")


def names_by_slot(level: Level) -> pa.Array:
    """For each label, from -2 upwards."""
    return pa.array([name_of(level.names, label) for label in range(UNPLACED, level.next_id)], pa.string())


def name_rows(by_slot: pa.Array, labels: np.ndarray) -> pa.Array:
    return by_slot.take(labels - UNPLACED)


def unknown_numbers(level: Level, labels: Iterable[int]) -> str | None:
    """In words, those that no row can get."""
    if absent := sorted(set(labels) - {*level.ids.tolist(), *DEFAULT_NAMES}):
        return f"there is no cluster {some(absent)} to name. The model's numbers are {some(level.ids) or 'none'}"
    return None


def check_names(level: Level, names: Mapping[int, str]) -> None:
    if not isinstance(names, Mapping) or not all(
        isinstance(label, Integral) and isinstance(name, str) for label, name in names.items()
    ):
        raise InputError("names must map cluster numbers to text, as {0: 'Loyal', 1: 'Lapsed'} does")
    if problem := unknown_numbers(level, names):
        raise InputError(problem)
