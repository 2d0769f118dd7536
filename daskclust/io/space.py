"""The space that numeric methods cluster in: columns shifted, scaled, weighted and joined as a matrix."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from daskclust.engine.partitions import Partitions
from daskclust.engine.quantiles import column_quantiles
from daskclust.engine.rounding import steady
from daskclust.engine.sampling import Block
from daskclust.errors import InputError, listed
from daskclust.io import columns as arrow
from daskclust.io.source import Source, weights_of
from daskclust.io.survey import Moments, Survey, survey, survey_complete_rows

SLICE_ROWS = 8192  # Columns are interleaved a slice at a time, so that the slice stays in cache.
LARGEST = {"float32": 1e15, "float64": 1e140}  # Beyond these, sums of squares overflow.


@dataclass(frozen=True)
class Feature:
    """A column maps to ``(value - origin) * factor``."""

    name: str
    is_list: bool
    unit: str | None
    origin: arrow.Origin
    factor: float
    fill: list[float]
    """What stands in for a missing value, measured from the origin: one number for each slot."""

    def read(self, table: pa.Table) -> np.ndarray:
        column = table[self.name]
        numbers = arrow.relative(arrow.flat_values(column, self.name, self.unit), self.origin)
        return arrow.as_matrix(column, numbers, self.name, len(self.fill))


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

    def block(self, table: pa.Table) -> Block:
        rows, usable = self.encode(table)
        return Block(rows, weights_of(table)[usable]).counted()

    def blocks(self, source: Source) -> Partitions[Block]:
        return source.tables(self.columns).map(self.block)

    def cached_blocks(self, source: Source) -> Partitions[Block]:
        """The blocks, kept in memory for many passes if they fit."""
        n_rows = survey(source, self.columns)[self.columns[0]].n_rows
        row_bytes = len(self.axes) * np.dtype(self.dtype).itemsize + 8
        return self.blocks(source).cache(n_rows * row_bytes, "Loading features")

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Points in the columns' own units."""
        return points / self.factors + np.concatenate([[float(f.origin)] * len(f.fill) for f in self.features])

    def readable(self, points: np.ndarray) -> dict[str, list[Any]]:
        """Decoded points by axis, with times and durations spelled out."""
        units = [feature.unit for feature in self.features for _ in feature.fill]
        return {axis: arrow.spell(values, unit) for axis, values, unit in zip(self.axes, points.T, units, strict=True)}

    def is_scaled(self, scale: str | None) -> bool:
        return scale is not None and not all(feature.is_list for feature in self.features)

    def no_rows_error(self) -> InputError:
        reason = ". Under the cosine metric, a row of zeros has no direction" if self.unit_length else ""
        return InputError(f"no row of {listed(self.columns)} can be placed{reason}")

    def project(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `decode`."""
        return (points - self.decode(np.zeros(len(self.axes)))) * self.factors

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


@dataclass(frozen=True)
class Recipe:
    """What a user asks of a space, before any data is seen."""

    column_weights: dict[str, float]
    scale: str | None = None
    missing: str = "skip"
    unit_length: bool = False

    def fit(self, source: Source) -> Space:
        columns = list(self.column_weights)
        found = survey(source, columns)
        self.check(found)
        space = self.from_survey(complete_rows(source, columns) if self.missing == "skip" else found, source.schema)
        return self._robust(space, source) if self.scale == "robust" else space

    def check(self, found: Survey) -> None:
        for name, moments in found.items():
            if len(moments.widths) > 1:
                raise InputError(
                    f"column {name!r} holds lists of {min(moments.widths)} to {max(moments.widths)} numbers. "
                    "Give them one length, or leave the column out"
                )
            if not moments.n_rows:
                raise InputError("every row's weight is zero. At least one must be above zero")
            if not moments.n_present:
                raise InputError(f"column {name!r} has no finite value. Leave it out")
            if (largest := max(-moments.low.min(), moments.high.max())) > LARGEST["float64"]:
                raise InputError(f"column {name!r} reaches {largest:.3g}, too large to square. Set such values to null")

    def from_survey(self, found: Survey, schema: pa.Schema) -> Space:
        features = [self._feature(schema.field(name), moments) for name, moments in found.items()]
        reach = [max(-m.low.min(), m.high.max()) * f.factor for f, m in zip(features, found.values(), strict=True)]
        single = all(arrow.is_single_precision(schema.field(name).type) for name in found)
        fits = 1 / LARGEST["float32"] < max(reach) < LARGEST["float32"]
        return Space(features, self.missing, self.unit_length, "float32" if single and fits else "float64")

    def _feature(self, field: pa.Field, moments: Moments) -> Feature:
        is_list = arrow.is_list(field.type)
        deviation = np.sqrt(moments.scatter / (moments.weight or 1))
        spread = float(steady(deviation[0])) if self.scale and not is_list and not moments.is_constant else 1
        # Directions are measured from zero, so rows that become unit vectors are never shifted.
        origin = 0 if self.unit_length else moments.origin
        fill = np.resize(steady(moments.mean, deviation) + (moments.origin - origin), max(moments.widths, default=1))
        factor = self.column_weights[field.name] ** 0.5 / (spread or 1)
        return Feature(field.name, is_list, arrow.time_unit(field.type), origin, factor, fill.tolist())

    def _robust(self, space: Space, source: Source) -> Space:
        """Divide by the interquartile range and fill with the median. Without a range, keep the deviation."""
        scalars = [feature for feature in space.features if not feature.is_list]
        if not scalars:
            return space
        blocks = source.tables(space.columns).map(_unscaled, space, scalars)
        low, medians, high = column_quantiles(blocks, [0.25, 0.5, 0.75])
        robust = {
            f.name: replace(f, fill=[median], factor=self.column_weights[f.name] ** 0.5 / span if span else f.factor)
            for f, median, span in zip(scalars, medians.tolist(), (high - low).tolist(), strict=True)
        }
        return replace(space, features=[robust.get(feature.name, feature) for feature in space.features])


def complete_rows(source: Source, columns: list[str]) -> Survey:
    """Survey the rows that have every column, which must be most of them."""
    complete = survey_complete_rows(source, columns)
    require_most_complete(complete[columns[0]].n_present, survey(source, columns))
    return complete


def require_most_complete(n_complete: int, found: Survey) -> None:
    n_rows = max(moments.n_rows for moments in found.values())
    require_most_placed(n_rows - n_complete, n_rows, {name: n_rows - m.n_present for name, m in found.items()})


def require_most_placed(n_unplaced: int, n_rows: int, gaps: Mapping[str, int]) -> None:
    """Stop if most rows would be labelled -2. `gaps` counts each column's unusable values."""
    if 2 * n_unplaced > n_rows:
        worst = [name for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name]][:12]
        shares = ", ".join(f"{name!r} ({gaps[name] / n_rows:.0%})" for name in worst) or listed(gaps)
        raise InputError(
            f"{n_unplaced:,} of {n_rows:,} rows cannot be placed, for want of usable values in {shares}. "
            "Leave those columns out, fill them, or fit with missing set to 'impute'"
        )


def _unscaled(table: pa.Table, space: Space, features: list[Feature]) -> Block:
    rows = np.hstack([feature.read(table) for feature in features])
    block = Block(np.where(np.isfinite(rows), rows, np.nan), weights_of(table))
    return block.take(space.encode(table)[1]) if space.missing == "skip" else block
