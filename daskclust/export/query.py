"""A query in stages. Each stage names values that later ones use, and none of those reaches the result."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from daskclust.export.dialects import Dialect

MAX_CHAINED = 100  # Terms of a sum without brackets. Engines parse a chain by recursion, and limit its depth.


class Query:
    def __init__(self, dialect: Dialect, columns: Sequence[str]) -> None:
        """The working names keep clear of the table's `columns`."""
        self.dialect, self.prefix = dialect, "dc_"
        while any(name.lower().startswith(self.prefix) for name in columns):
            self.prefix += "_"
        self.stages: list[dict[str, str]] = []

    def name(self, stem: str, expression: str, stage: int) -> str:
        """Name a value in a stage. It may use the names of earlier stages."""
        self.stages += [{} for _ in range(len(self.stages), stage + 1)]
        self.stages[stage][name := self.prefix + stem] = expression
        return name

    def name_all(self, stem: str, expressions: Iterable[str]) -> list[str]:
        """Name values in a new stage, after all the others."""
        stage = len(self.stages)
        return [self.name(f"{stem}{i}", expression, stage) for i, expression in enumerate(expressions)]

    def select(self, added: Mapping[str, str], table: str) -> str:
        """All the table's columns, and then the added ones."""
        results = {self.dialect.name(name): expression for name, expression in added.items()}
        render = self._lateral if self.dialect.hiding == "lateral" else self._nested
        return render(results, self.dialect.table(table))

    def _nested(self, results: dict[str, str], table: str) -> str:
        first = ["*"]
        if self.dialect.hiding == "struct":
            first, kept = ["*", f"STRUCT(*) AS {self.prefix}row"], f"{self.prefix}row.*"
        else:
            kept = f"* {self.dialect.hiding} ({', '.join(name for stage in self.stages for name in stage)})"
        source = f"{table} AS {self.prefix}table"
        for number, stage in enumerate(self.stages):
            source = f"(\n{_select(['*'] if number else first, stage)}\nFROM {source}\n) AS {self.prefix}stage{number}"
        return f"{_select([kept], results)}\nFROM {source}"

    def _lateral(self, results: dict[str, str], table: str) -> str:
        # OFFSET 0 stops the planner from copying a value's expression into each place that uses it.
        joins = [
            f"CROSS JOIN LATERAL (\n{_select([], stage)}\nOFFSET 0) AS {self.prefix}stage{number}"
            for number, stage in enumerate(self.stages)
        ]
        alias = f"{self.prefix}table"
        return "\n".join([_select([f"{alias}.*"], results), f"FROM {table} AS {alias}", *joins])


def _select(kept: list[str], named: Mapping[str, str]) -> str:
    items = [f"\n  {expression} AS {name}" for name, expression in named.items()]
    return "SELECT" + ",".join([*(f" {own}" for own in kept), *items])


def case(operand: str, results: Mapping[Any, object], otherwise: str | None = None) -> str:
    """The result whose key equals the operand."""
    if not results:
        return otherwise or "NULL"
    branches = " ".join(f"WHEN {key} THEN {result}" for key, result in results.items())
    return f"CASE {operand} {branches}{f' ELSE {otherwise}' if otherwise else ''} END"


def total(terms: Sequence[str]) -> str:
    """From left to right, as the predictors add them, so that sums which tie there tie here."""
    if len(terms) <= MAX_CHAINED:
        return " + ".join(terms)
    return total([f"({total(terms[start : start + MAX_CHAINED])})" for start in range(0, len(terms), MAX_CHAINED)])


def count(conditions: Iterable[str]) -> str:
    """How many of them hold."""
    return total([f"CASE WHEN {condition} THEN 1 ELSE 0 END" for condition in conditions])
