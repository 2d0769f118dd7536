"""The one path from a table's columns to the rows that a method clusters."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.errors import InputError
from daskclust.features import numeric
from daskclust.features.steps import Placeholders, Points, Scale, Step
from daskclust.features.vocabulary import Vocabulary
from daskclust.features.weights import weights_of
from daskclust.formatting import number
from daskclust.io.arrow_types import item_type
from daskclust.io.packing import MIN_COLUMNS, PACKED, is_packed, unpacked
from daskclust.io.points import read_points
from daskclust.io.source import Source
from daskclust.options import Missing

SLICE_ROWS = 16_384  # Columns are interleaved a slice at a time, so that the slice stays in cache.


class Encoded(NamedTuple):
    rows: np.ndarray
    """Those that can be placed."""
    is_placed: np.ndarray
    """For each row of the table."""

    def for_all_rows(self, values: np.ndarray, filler: float) -> np.ndarray:
        """Values of the placed rows, with `filler` for each of the others."""
        if len(values) == len(self.is_placed):
            return values
        full = np.full((len(self.is_placed), *values.shape[1:]), filler, values.dtype)
        full[self.is_placed] = values
        return full


@dataclass(frozen=True)
class NumberColumn:
    """A selected column of numbers, of lists of them or of points, and the steps that act on it alone."""

    name: str
    is_list: bool
    width: int
    unit: str | None
    """That of a time."""
    origin: numeric.Origin
    """Subtracted while the values are still exact, so that a large offset loses no accuracy."""
    steps: list[Step] = field(default_factory=list)
    """Each keeps the width."""

    @property
    def scale(self) -> Scale:
        return next(step for step in self.steps if isinstance(step, Scale))

    @cached_property
    def is_points(self) -> bool:
        return any(isinstance(step, Points) for step in self.steps)

    @property
    def is_scalar(self) -> bool:
        return not self.is_list and not self.is_points

    @property
    def axes(self) -> list[str]:
        if self.is_points:
            return [f"{self.name}.latitude", f"{self.name}.longitude"]
        return [f"{self.name}[{slot}]" for slot in range(self.width)] if self.is_list else [self.name]

    def spell(self, value: float) -> str:
        (spelled,) = numeric.spell(np.array([value]), self.unit)
        return spelled if isinstance(spelled, str) else number(spelled)

    def read(self, table: pa.Table) -> np.ndarray:
        """Before any step."""
        if self.is_points:
            return read_points(table, self.name)
        return numeric.read_matrix(table[self.name], self.name, self.unit, self.origin, self.width)

    def is_usable(self, values: np.ndarray) -> np.ndarray:
        for step in self.steps:
            values = step.apply(values) if isinstance(step, Placeholders) else values
        return np.isfinite(values).all(axis=1)

    def apply(self, values: np.ndarray) -> np.ndarray:
        for step in self.steps:
            values = step.apply(values)
        return values


@dataclass(frozen=True)
class FeaturePipeline:
    """A row is the codes of its categories, and then its numbers: each column after its steps, then `row_steps`."""

    columns: list[str]
    """In the user's order."""
    numbers: list[NumberColumn]
    missing: Missing
    dtype: Literal["float32", "float64"] = "float64"
    row_steps: list[Step] = field(default_factory=list)
    vocabulary: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    is_numeric: bool = True
    """False for a method of categories, where any one value can place a row, and one that is absent has a code."""
    copies: list[list[str]] = field(default_factory=list)
    """Groups of columns that say the same, and so share one vote."""
    decisions: list[str] = field(default_factory=list)
    """In words, what else was done to some columns and why."""
    notes: list[str] = field(default_factory=list)
    """In words, the values that look wrong."""

    @property
    def categories(self) -> list[str]:
        return self.vocabulary.columns

    @property
    def axes(self) -> list[str]:
        """A name for each number that is read."""
        return [axis for column in self.numbers for axis in column.axes]

    @cached_property
    def points(self) -> dict[str, NumberColumn]:
        """The geometry columns."""
        return {column.name: column for column in self.numbers if column.is_points}

    @property
    def slots(self) -> list[tuple[NumberColumn, int]]:
        """For each of the `axes`, its column and its place there."""
        return [(column, slot) for column in self.numbers for slot in range(column.width)]

    @cached_property
    def n_numbers(self) -> int:
        """In an encoded row."""
        return self._after_row_steps(np.empty((0, len(self.axes)))).shape[1]

    @property
    def width(self) -> int:
        return len(self.categories) + self.n_numbers

    @cached_property
    def is_plain(self) -> bool:
        """Whether the rows are many numbers that no column's own step changes, as an embedding's are."""
        are_kept = (c.unit is None and len(c.steps) == 1 and c.scale.factor == 1 for c in self.numbers)
        return self.is_numeric and all(are_kept) and len(self._origins) >= MIN_COLUMNS

    @property
    def changes_values(self) -> bool:
        """If not, encoded rows of floats are a view of the table's own."""
        return not self.is_plain or bool(self.row_steps) or bool(self._origins.any())

    @cached_property
    def _origins(self) -> np.ndarray:
        return np.repeat([float(column.origin) for column in self.numbers], [column.width for column in self.numbers])

    def has_step(self, kind: type[Step]) -> bool:
        return any(isinstance(step, kind) for step in self.row_steps)

    def encode(self, table: pa.Table) -> Encoded:
        if is_packed(table) and not (self.is_plain and len(self.columns) == len(self._origins)):
            table = unpacked(table, self.columns)
        with np.errstate(over="ignore", invalid="ignore"):  # A row that overflows is not placed.
            rows = self._after_row_steps(self.join_numbers(table))
            if self.is_numeric:
                is_placed = _have_finite_lengths(rows)
                if self.missing == "ignore" and not is_placed.all():
                    rows = np.require(rows, requirements="W")
                    is_placed[~is_placed] = _mark_gaps(rows, np.flatnonzero(~is_placed))
            else:
                rows, is_placed = self._with_categories(table, rows)
        return Encoded(rows if is_placed.all() else rows.compress(is_placed, axis=0), is_placed)

    def block(self, table: pa.Table) -> Block:
        """The rows that count in a fit: those that can be placed, and weigh something."""
        rows, is_placed = self.encode(table)
        weights = weights_of(table)
        return Block(rows, weights if len(rows) == len(table) else weights[is_placed]).counted()

    def blocks(self, source: Source) -> Partitions[Block]:
        return source.tables(self.columns, packed=self.is_plain).map(self.block)

    def gaps(self, table: pa.Table) -> dict[str, int]:
        """How many of each column's values cannot be used."""
        absent = (self.vocabulary.encode(table) >= self.vocabulary.size).sum(axis=0).tolist()
        gaps = dict(zip(self.categories, absent, strict=True))
        return gaps | {column.name: int((~column.is_usable(column.read(table))).sum()) for column in self.numbers}

    def encode_points(self, points: np.ndarray) -> np.ndarray:
        """Numbers that are given as a matrix in the columns' own units, rather than as a table."""
        parts = [column.apply(points[:, span] - float(column.origin)) for column, span in self._spans()]
        return self._after_row_steps(np.hstack(parts))

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Encoded numbers in the columns' own units, or NaN where a step cannot be undone."""
        points = _undo(self.row_steps, points, len(self.axes))
        parts = [
            _undo(column.steps, points[:, span], column.width) + float(column.origin) for column, span in self._spans()
        ]
        return np.hstack([np.empty((len(points), 0)), *parts])

    def readable(self, decoded: np.ndarray) -> dict[str, list[float] | list[str]]:
        """By axis, with times and durations spelled out."""
        units = [column.unit for column in self.numbers for _ in range(column.width)]
        return {axis: numeric.spell(own, unit) for axis, own, unit in zip(self.axes, decoded.T, units, strict=True)}

    def _spans(self) -> list[tuple[NumberColumn, slice]]:
        ends = pairwise(accumulate((column.width for column in self.numbers), initial=0))
        return [(column, slice(*own)) for column, own in zip(self.numbers, ends, strict=True)]

    def join_numbers(self, table: pa.Table) -> np.ndarray:
        """Of every row, after each column's own steps."""
        if self.is_plain and (is_packed(table) or len(self.numbers) == 1):
            column = table[PACKED if is_packed(table) else self.numbers[0].name]
            if pa.types.is_floating(item_type(column.type)) or numeric.is_byte(column.type):
                return numeric.read_plain(column, self.numbers[0].name, self._origins, self.dtype)
        columns = [(column, span, column.read(table)) for column, span in self._spans()]
        rows = np.empty((len(table), sum(column.width for column in self.numbers)), self.dtype)
        for start in range(0, len(rows), SLICE_ROWS):
            part = slice(start, start + SLICE_ROWS)
            for column, span, values in columns:
                rows[part, span] = column.apply(values[part])
            rows[part] += 0  # Turns -0.0 into 0.0, so that equal rows have equal bits.
        return rows

    def _after_row_steps(self, rows: np.ndarray) -> np.ndarray:
        for step in self.row_steps:
            rows = step.apply(rows)
        return rows

    def _with_categories(self, table: pa.Table, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All rows, and which can be placed: those with any usable value, or under `skip` with no null."""
        vocabulary = self.vocabulary
        codes, absent = vocabulary.encode(table), vocabulary.size
        has_value, has_null = np.full(len(table), bool(vocabulary.categories)), np.zeros(len(table), bool)
        if codes.max(initial=0) >= absent:
            is_null = codes > absent
            if self.missing == "error" and is_null.any():
                name = vocabulary.columns[is_null.any(axis=0).argmax()]
                raise InputError(f"column {name!r} has a null. Set missing to 'ignore', or clean the column")
            # A vocabulary that imputes keeps each column's commonest value first.
            codes = np.where(is_null, vocabulary.starts[:-1] if self.missing == "impute" else absent, codes).astype(
                np.uint16
            )
            has_value, has_null = np.any(codes < absent, axis=1), np.any(is_null, axis=1)
        if self.numbers:
            doubtful, has_number = np.flatnonzero(~_have_finite_lengths(numbers)), np.ones(len(table), bool)
            own = numbers[doubtful]
            is_known = np.isfinite(own * own)
            numbers[doubtful] = np.where(is_known, own, np.nan)
            has_number[doubtful] = is_known.any(axis=1)
            has_null[doubtful] |= ~is_known.all(axis=1)
            has_value = has_value | has_number
        rows = np.hstack([codes, numbers]) if self.numbers else codes
        return rows, has_value & ~has_null if self.missing == "skip" else has_value


def _have_finite_lengths(rows: np.ndarray) -> np.ndarray:
    """Most chunks have no gap at all, and one sum shows that ten times sooner than a sum for each row."""
    if rows.flags.c_contiguous and np.isfinite(np.vdot(rows, rows)):
        return np.ones(len(rows), bool)
    return np.isfinite(np.einsum("ij,ij->i", rows, rows))


def _mark_gaps(rows: np.ndarray, incomplete: np.ndarray) -> np.ndarray:
    """Put NaN for each unusable number of those rows, and say which of them still have half of theirs."""
    own = rows[incomplete]
    is_known = np.isfinite(own * own * own.shape[1])
    rows[incomplete] = np.where(is_known, own, np.nan)
    return 2 * is_known.sum(axis=1) >= own.shape[1]


def _undo(steps: list[Step], points: np.ndarray, width: int) -> np.ndarray:
    for step in reversed(steps):
        if (before := step.invert(points)) is None:
            return np.full((len(points), width), np.nan)
        points = before
    return points
