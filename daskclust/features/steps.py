"""The steps of a feature pipeline. Each maps a matrix of rows to another, and is stored with the model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from daskclust.engine.jit import kernel
from daskclust.engine.rounding import round_reproducibly
from daskclust.errors import InputError
from daskclust.geometry.globe import unit_vectors
from daskclust.io.points import MAX_DEGREES
from daskclust.options import Missing


class Step(ABC):
    """A subclass is a frozen dataclass of plain values. Its name and its fields are part of the model file."""

    @abstractmethod
    def apply(self, rows: np.ndarray) -> np.ndarray:
        """New rows, of any width, each made from its own row alone. NaN is a missing value."""

    def invert(self, points: np.ndarray) -> np.ndarray | None:
        """Points as they were before this step. None if that cannot be known, as after a projection."""
        return None


class Lossless(Step):
    """A step after which a point still reads in the same units."""

    def invert(self, points: np.ndarray) -> np.ndarray:
        return points


@dataclass(frozen=True)
class Impute(Lossless):
    fill: list[float]

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return (
            rows
            if (is_finite := np.isfinite(rows)).all()
            else np.where(is_finite, rows, np.array(self.fill, rows.dtype))
        )


@dataclass(frozen=True)
class RequirePresent(Lossless):
    column: str

    def apply(self, rows: np.ndarray) -> np.ndarray:
        if not np.isfinite(rows).all():
            raise InputError(
                f"column {self.column!r} has a null, NaN or infinite value. "
                "Set missing to 'skip' or 'impute', or clean the column"
            )
        return rows


@dataclass(frozen=True)
class Placeholders(Lossless):
    """Makes missing values of those, such as -999, that only stand for one."""

    values: list[float]

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.isin(rows, self.values), np.nan, rows)


@dataclass(frozen=True)
class Log(Step):
    """A logarithm from a skewed column's short end. Beyond that end it goes on as a straight line."""

    start: float
    unit: float
    """Negative if the long tail is the lower one."""

    def apply(self, rows: np.ndarray) -> np.ndarray:
        units = np.subtract(rows, self.start, dtype=float) / self.unit
        return np.sign(self.unit) * (np.log1p(np.maximum(units, 0)) + np.minimum(units, 0))

    def invert(self, points: np.ndarray) -> np.ndarray:
        logs = np.sign(self.unit) * points
        return self.start + self.unit * (np.expm1(np.maximum(logs, 0)) + np.minimum(logs, 0))


@dataclass(frozen=True)
class LimitTails(Step):
    """Beyond two limits, values grow only as a logarithm. A far group stays apart, but no row outweighs the rest."""

    low: float
    high: float
    unit: float

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return _limit_tails(np.require(rows, float, "C").ravel(), self.low, self.high, self.unit).reshape(rows.shape)

    def invert(self, points: np.ndarray) -> np.ndarray:
        inside = points.clip(self.low, self.high)
        return inside + np.sign(points - inside) * self.unit * np.expm1(np.abs(points - inside) / self.unit)


@kernel
def _limit_tails(values: np.ndarray, low: float, high: float, unit: float) -> np.ndarray:
    limited = np.empty(len(values))
    for i in range(len(values)):
        value = values[i]
        if value > high:
            value = high + unit * np.log1p((value - high) / unit)
        elif value < low:
            value = low - unit * np.log1p((low - value) / unit)
        limited[i] = value
    return limited


@dataclass(frozen=True)
class Scale(Step):
    """Scales and weighs a column, in one multiplication."""

    spread: float
    root_weight: float
    """The square root of the column's weight, since that multiplies its squared distances."""

    @property
    def factor(self) -> float:
        return self.root_weight / self.spread

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.factor == 1 else rows * self.factor

    def invert(self, points: np.ndarray) -> np.ndarray:
        return points / self.factor


@dataclass(frozen=True)
class UnitLength(Lossless):
    """Keeps only each row's direction, which a row of zeros lacks."""

    def apply(self, rows: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        if (has_gaps := ~np.isfinite(lengths)).any():  # The gaps stay, so the pipeline still decides on such a row.
            lengths[has_gaps] = np.linalg.norm(np.nan_to_num(rows[has_gaps], posinf=0, neginf=0), axis=1)
        return rows / np.where(np.isfinite(lengths) & (lengths > 0), lengths, np.nan)[:, None]


@dataclass(frozen=True)
class Points(Step):
    """Marks a geometry column, which is read as latitude and longitude, and evens out the length of their degrees."""

    aspect: float
    """The length of a degree of longitude over one of latitude, where the rows lie. It is 1 before a `Sphere`."""

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return rows * [1, self.aspect]

    def invert(self, points: np.ndarray) -> np.ndarray:
        return points / [1, self.aspect]


@dataclass(frozen=True)
class Sphere(Step):
    """Latitude and longitude as a unit vector, whose chords rise with the distance on the globe."""

    columns: list[str]
    origins: list[float]
    """The degrees that the two columns are measured from."""

    def apply(self, rows: np.ndarray) -> np.ndarray:
        degrees = rows + self.origins
        is_place = np.isfinite(degrees).all(axis=1)
        for name, values, limit in zip(self.columns, degrees.T, MAX_DEGREES, strict=True):
            if (largest := np.abs(values).max(initial=0, where=is_place)) > limit * (1 + 1e-12):
                raise InputError(
                    f"column {name!r} reaches {largest:g}, past {limit} degrees. Give latitude and then longitude, "
                    "in degrees, with nulls for unknown places"
                )
        return unit_vectors(degrees)

    def invert(self, points: np.ndarray) -> np.ndarray:
        x, y, z = points.T
        return np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])) - self.origins


@dataclass(frozen=True)
class RoundDirections(Lossless):
    """Makes one point of longitudes 180 and -180, or of a vector and its multiples."""

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return round_reproducibly(rows, 2.0**-8)  # To 2**-39 of the radius: a hundredth of a millimetre on the globe.


def for_missing(missing: Missing, name: str, fill: list[float]) -> list[Step]:
    """A column's steps for its missing values. Rows that are skipped, or placed without them, need none."""
    if missing not in ("impute", "error"):
        return []
    return [Impute(fill) if missing == "impute" else RequirePresent(name)]
