"""What a fitted model says of rows."""

from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

NOISE = -1
UNPLACED = -2


class Placement(NamedTuple):
    labels: np.ndarray
    distances: np.ndarray
    """How far each row is from its cluster, in the method's own measure. NaN for an unplaced row."""


class Encoder(Protocol):
    """What turns a table's columns into a method's rows."""

    @property
    def columns(self) -> list[str]: ...

    @property
    def width(self) -> int: ...

    def encode(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The rows that can be placed, as a matrix, and a mask of which rows those are."""

    def gaps(self, table: pa.Table) -> dict[str, int]:
        """How many of each column's values cannot be used."""


class Placer(Protocol):
    """The part of a model that travels to the workers. It must not import scikit-learn."""

    @property
    def encoder(self) -> Encoder: ...

    def place(self, table: pa.Table) -> Placement: ...


def spread_over(usable: np.ndarray, labels: np.ndarray, distances: np.ndarray) -> Placement:
    """The placement of all rows, from that of the usable ones."""
    return Placement(padded(usable, labels.astype(np.int32), UNPLACED), padded(usable, distances, np.nan))


def padded(usable: np.ndarray, values: np.ndarray, filler: float) -> np.ndarray:
    if len(values) == len(usable):
        return values
    full = np.full((len(usable), *values.shape[1:]), filler, values.dtype)
    full[usable] = values
    return full


def labels_of(placer: Placer, table: pa.Table) -> np.ndarray:
    return placer.place(table).labels
