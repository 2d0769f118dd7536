"""Checks of estimators' parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from daskclust.errors import InputError, listed


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    value = value.item() if isinstance(value, np.generic) else value
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise InputError(f"{name} must be one of {listed(choices)}, not {value!r}")


def check_number(name: str, value: Any, accepts: Callable[[Any], Any], wanted: str) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not accepts(value):
        raise InputError(f"{name} must be {wanted}, not {value!r}")


def check_count(name: str, value: Any, low: int = 1, high: float = np.inf) -> None:
    wanted = f"a whole number from {low} to {high:,}" if high < np.inf else f"a whole number, {low} or more"
    check_number(name, value, lambda count: isinstance(count, int | np.integer) and low <= count <= high, wanted)
