"""The space that numeric methods cluster in: columns shifted, scaled, weighted and joined as a matrix."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.errors import InputError, listed
from daskclust.features import numeric
from daskclust.features.weights import block_of
from daskclust.io.source import Source

SLICE_ROWS = 8192  # Columns are interleaved a slice at a time, so that the slice stays in cache.


@dataclass(frozen=True)
class Feature:
    """A column maps to ``(value - origin) * factor``."""

    name: str
    is_list: bool
    unit: str | None
    origin: numeric.Origin
    factor: float
    fill: list[float]
    """What stands in for a missing value, measured from the origin: one number for each slot."""

    def read(self, table: pa.Table) -> np.ndarray:
        column = table[self.name]
        numbers = numeric.relative(numeric.flat_values(column, self.name, self.unit), self.origin)
        return numeric.as_matrix(column, numbers, self.name, len(self.fill))


@dataclass(frozen=True)
class Space:
    features: list[Feature]
    missing: str
    unit_length: bool
    dtype: str

    @property
    def columns(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def axes(self) -> list[str]:
        """A name for each dimension."""
        return [f"{f.name}[{slot}]" if f.is_list else f.name for f in self.features for slot in range(len(f.fill))]

    @property
    def width(self) -> int:
        return sum(len(feature.fill) for feature in self.features)

    def matrix(self, table: pa.Table) -> np.ndarray:
        """All rows, whether or not they can be placed."""
        matrices = [self._treat_missing(feature, feature.read(table)) for feature in self.features]
        rows = np.empty((len(table), sum(matrix.shape[1] for matrix in matrices)), self.dtype)
        ends = np.cumsum([matrix.shape[1] for matrix in matrices]).tolist()
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(rows), SLICE_ROWS):
                part = slice(start, start + SLICE_ROWS)
                for feature, matrix, end in zip(self.features, matrices, ends, strict=True):
                    np.multiply(matrix[part], feature.factor, out=rows[part, end - matrix.shape[1] : end])
                rows[part] += 0  # Turns -0.0 into 0.0, so that equal rows have equal bits.
        return rows

    def encode(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The rows that can be placed, as a matrix, and a mask of which rows those are."""
        rows = self.matrix(table)
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.einsum("ij,ij->i", rows, rows)
        usable = np.isfinite(squares) & (squares > 0) if self.unit_length else np.isfinite(squares)
        if not usable.all():
            rows, squares = rows[usable], squares[usable]
        if self.unit_length:
            rows /= np.sqrt(squares)[:, None]
        return rows, usable

    def gaps(self, table: pa.Table) -> dict[str, int]:
        return {f.name: int((~np.isfinite(f.read(table)).all(axis=1)).sum()) for f in self.features}

    def blocks(self, source: Source) -> Partitions[Block]:
        return source.tables(self.columns).map(block_of, self.encode)

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Points in the columns' own units."""
        return points / self.factors + np.concatenate([[float(f.origin)] * len(f.fill) for f in self.features])

    def readable(self, points: np.ndarray) -> dict[str, list[Any]]:
        """Decoded points by axis, with times and durations spelled out."""
        units = [feature.unit for feature in self.features for _ in feature.fill]
        return {
            axis: numeric.spell(values, unit) for axis, values, unit in zip(self.axes, points.T, units, strict=True)
        }

    def is_scaled(self, scale: str | None) -> bool:
        return scale is not None and not all(feature.is_list for feature in self.features)

    def no_rows_error(self) -> InputError:
        reason = ". Under the cosine metric, a row of zeros has no direction" if self.unit_length else ""
        return InputError(f"no row of {listed(self.columns)} can be placed{reason}")

    def project(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `decode`."""
        return (points - self.decode(np.zeros(self.width))) * self.factors

    @property
    def factors(self) -> np.ndarray:
        return np.concatenate([[feature.factor] * len(feature.fill) for feature in self.features])

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(**{**state, "features": [Feature(**feature) for feature in state["features"]]})

    def _treat_missing(self, feature: Feature, matrix: np.ndarray) -> np.ndarray:
        if self.missing == "skip" or (finite := np.isfinite(matrix)).all():
            return matrix
        if self.missing == "error":
            raise InputError(
                f"column {feature.name!r} has a null, NaN or infinite value. "
                "Set missing to 'skip' or 'impute', or clean the column"
            )
        return np.where(finite, matrix, np.array(feature.fill if self.missing == "impute" else np.nan, matrix.dtype))
