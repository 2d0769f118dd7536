"""Rows as one matrix: the categories' codes, followed by any numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import Block
from daskclust.errors import InputError
from daskclust.features.pipeline import Space
from daskclust.features.vocabulary import Vocabulary


@dataclass(frozen=True)
class Layout:
    columns: list[str]
    """In the user's order. The vocabulary has its own."""
    vocabulary: Vocabulary
    space: Space | None
    missing: str

    @property
    def n_codes(self) -> int:
        return len(self.vocabulary.categories)

    @property
    def n_numbers(self) -> int:
        return self.space.width if self.space else 0

    @property
    def width(self) -> int:
        return self.n_codes + self.n_numbers

    def row_bytes(self, is_weighted: bool) -> int:
        each = 8 if self.space else 1 if self.vocabulary.size < 256 else 2
        return self.width * each + 8 * is_weighted

    def encode(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """The rows that can be placed, and a mask of which rows those are. An absent number is NaN."""
        codes, absent = self.vocabulary.encode(table), self.vocabulary.size
        usable: Any = np.ones(len(table), bool)
        if codes.max(initial=0) >= absent:
            is_null = codes > absent
            if self.missing == "error" and is_null.any():
                name = self.vocabulary.columns[is_null.any(axis=0).argmax()]
                raise InputError(f"column {name!r} has a null. Set missing to 'ignore', or clean the column")
            # A layout that imputes keeps each column's commonest value first.
            codes = np.where(
                is_null, self.vocabulary.starts[:-1] if self.missing == "impute" else absent, codes
            ).astype(np.uint16)
            usable = (codes < absent).any(axis=1)
        else:
            is_null = np.zeros((len(table), 0), bool)
        rows = codes
        if self.space:
            numbers = self.space.matrix(table)
            numbers[np.isinf(numbers)] = np.nan
            rows, usable = np.hstack([codes, numbers]), (usable & bool(self.n_codes)) | ~np.isnan(numbers).all(axis=1)
            is_null = np.hstack([is_null, np.isnan(numbers)])
        if self.missing == "skip":
            usable &= ~is_null.any(axis=1)
        return rows if usable.all() else rows[usable], usable

    def gaps(self, table: pa.Table) -> dict[str, int]:
        absent = (self.vocabulary.encode(table) >= self.vocabulary.size).sum(axis=0).tolist()
        return dict(zip(self.vocabulary.columns, absent, strict=True)) | (self.space.gaps(table) if self.space else {})

    def to_state(self) -> dict[str, Any]:
        space = self.space and self.space.to_state()
        return {
            "columns": self.columns,
            "vocabulary": self.vocabulary.to_state(),
            "space": space,
            "missing": self.missing,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        space = state["space"] and Space.from_state(state["space"])
        return cls(state["columns"], Vocabulary.from_state(state["vocabulary"]), space, state["missing"])


def recode(block: Block, old_values: np.ndarray, old_columns: np.ndarray) -> Block:
    """Follow `Vocabulary.canonical`."""
    rows, lookup = block.rows.copy(), np.append(np.argsort(old_values), len(old_values)).astype(np.uint16)
    rows[:, : len(old_columns)] = lookup.take(block.rows.take(old_columns, axis=1).astype(np.uint16, copy=False))
    return Block(rows, block.weights)
