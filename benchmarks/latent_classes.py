"""Generated categorical and mixed tables, whose columns are independent within each planted class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

FAMILIES: dict[str, dict[str, Any]] = {
    "few columns": {"widths": (4, 7), "signal": (0.55, 0.8)},
    "many columns": {"widths": (30, 80), "signal": (0.15, 0.3)},
    "weak signal": {"widths": (12, 25), "signal": (0.18, 0.32)},
    "ordered levels": {"ordered": True},
    "uneven sizes": {"uneven": True},
    "skewed values": {"skewed": True},
    "2 to 9 values": {"varied": True},
    "half noise columns": {"noise": True, "signal": (0.4, 0.65)},
}


def draw(rng: np.random.Generator, shares: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A value for each row, from its class's row of `shares`."""
    draws, values = rng.random(len(classes)), np.zeros(len(classes), np.int8)
    for threshold in shares.cumsum(axis=1).T[:-1]:
        values += draws > threshold[classes]
    return values


def planted(n: int, seed: int = 0, width: int = 12, values: int = 8, k: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """Each class has a favourite value in each column, which 60% of its rows take; the rest draw at random."""
    favourites, rng = np.random.default_rng(0).integers(values, size=(width, k)), np.random.default_rng([1, seed])
    classes = rng.integers(k, size=n)
    return np.column_stack(
        [draw(rng, 0.6 * np.eye(values)[own] + 0.4 / values, classes) for own in favourites]
    ), classes


def problems(family: str, seed: int, count: int = 20) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    rng = np.random.default_rng([seed, list(FAMILIES).index(family)])
    return (table(rng, (500, 2000, 20_000)[number % 3], **FAMILIES[family]) for number in range(count))


def mixed_problems(seed: int, count: int = 20) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    rng = np.random.default_rng([seed, len(FAMILIES)])
    for number in range(count):
        frame, classes = table(rng, (500, 2000, 5000)[number % 3], widths=(3, 10), signal=(0.2, 0.6))
        means = rng.normal(0, rng.uniform(0.4, 1.5), (classes.max() + 1, rng.integers(2, 7)))
        numbers = (means[classes] + rng.normal(size=(len(classes), means.shape[1]))) * rng.lognormal(
            0, 2, means.shape[1]
        )
        yield frame.assign(**{f"x{j}": column for j, column in enumerate(numbers.T)}), classes


def table(
    rng: np.random.Generator,
    n: int,
    widths: tuple[int, int] = (8, 20),
    signal: tuple[float, float] = (0.35, 0.6),
    ordered: bool = False,
    uneven: bool = False,
    skewed: bool = False,
    noise: bool = False,
    varied: bool = False,
) -> tuple[pd.DataFrame, np.ndarray]:
    k, strength = rng.integers(2, 8), rng.uniform(*signal)
    sizes = rng.uniform(0.3, 0.6) ** np.arange(k) + 0.02 if uneven else rng.dirichlet(np.full(k, 20.0))
    classes, columns = rng.choice(k, n, p=sizes / sizes.sum()), {}
    same_count = rng.integers(4 if ordered else 2, 10)
    for column in range(rng.integers(*widths)):
        count = rng.integers(2, 10) if varied else same_count
        base = rng.dirichlet(np.full(count, 0.7 if skewed else 200))
        if ordered:
            shares = np.exp(-(((np.linspace(0, 1, count) - rng.random((k, 1))) * strength * 6) ** 2))
        elif noise and column % 2:
            shares = np.tile(base, (k, 1))
        else:
            shares = (1 - strength) * base + strength * np.eye(count)[rng.integers(count, size=k)]
        codes = draw(rng, shares / shares.sum(axis=1, keepdims=True), classes)
        columns[f"c{column}"] = pd.Categorical.from_codes(codes, list("abcdefghij")[:count])
    return pd.DataFrame(columns), classes
