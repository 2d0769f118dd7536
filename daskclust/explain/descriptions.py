"""Each cluster in plain words, from the columns that set it apart most."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from daskclust.explain.distributions import MIN_ROWS, Categories, Column, Numbers
from daskclust.formatting import percent, short, visible

CLUSTERED = (3, 0.2)  # The most traits to name, and the least strength of each.
OTHERS = (2, 0.34)
DEGREES = ((5, "extremely "), (2.5, "very "), (0.9, ""), (0, "fairly "))  # In standard deviations.
NOTABLY_MISSING = 0.1  # A range leaves out a tenth of the rows at each end anyway.


class Trait(NamedTuple):
    column: str
    detail: str
    headline: str


class Description(NamedTuple):
    headlines: list[str]
    n_headlines: int
    """How many of them it takes to tell this cluster from the others."""
    traits: list[Trait]
    others: list[Trait]
    """From columns that were not clustered."""

    @property
    def title(self) -> str:
        *first, last = self.headlines[: self.n_headlines]
        return f"{', '.join(first)} and {last}" if first else last

    def __str__(self) -> str:
        details = ", ".join(f"{trait.column} {trait.detail}" for trait in self.traits + self.others)
        return f"{self.title}: {details}" if details else self.title


def describe_clusters(columns: Sequence[Column], sizes: Sequence[int], n_rows: int, is_map: bool) -> list[Description]:
    """`n_rows` also counts the rows that are in none of these clusters."""
    found = [_describe(columns, cluster, sizes, n_rows, is_map) for cluster in range(len(sizes))]
    uses = Counter(frozenset(about.headlines[: about.n_headlines]) for about in found)
    return [
        about._replace(n_headlines=about.n_headlines + (uses[frozenset(about.headlines[: about.n_headlines])] > 1))
        for about in found
    ]


def _describe(columns: Sequence[Column], cluster: int, sizes: Sequence[int], n_rows: int, is_map: bool) -> Description:
    if sizes[cluster] < MIN_ROWS:
        return Description(["too few rows to describe" if sizes[cluster] else "no rows"], 1, [], [])
    ranked = sorted(columns, key=lambda column: -round(column.strength[cluster], 2))
    own, others = (
        [
            _trait(column, cluster)
            for column in ranked
            if column.is_clustered == wanted and column.strength[cluster] >= least
        ][:most]
        for wanted, (most, least) in ((True, CLUSTERED), (False, OTHERS))
    )
    # Neither coordinates nor an embedding's slots mean much to a reader, and "mid" says less than "high".
    is_opaque = is_map or all(getattr(column, "is_slot", False) for column in columns if column.is_clustered)
    telling = sorted(others if is_opaque and others else own, key=lambda trait: trait.headline.startswith("mid "))
    headlines = [trait.headline for trait in telling] or [_without_traits(sizes[cluster], sizes, n_rows)]
    return Description(headlines, 1 if is_opaque and others else 2, own, others)


def _without_traits(size: int, sizes: Sequence[int], n_rows: int) -> str:
    if size == n_rows:
        return "all rows"
    if size == sum(sizes):
        return "the only cluster" if len(sizes) == 1 else "the only cluster with rows"
    return "no clear trait"


def _trait(column: Column, cluster: int) -> Trait:
    detail, headline = _of_category(column, cluster) if isinstance(column, Categories) else _of_number(column, cluster)
    return Trait(visible(column.name), detail, headline)


def _of_number(column: Numbers, cluster: int) -> tuple[str, str]:
    low, *_, high = column.quantiles[cluster].tolist()
    ends = dict.fromkeys(column.spell(value, high - low) for value in (low, high))
    rank, deviation = column.rank[cluster], column.deviation[cluster]
    lower, higher = ("early", "late") if column.unit and not column.unit.startswith("duration") else ("low", "high")
    level = higher if rank > 0.62 and deviation > 0.4 else lower if rank < 0.38 and deviation < -0.25 else "mid"
    degree = "" if level == "mid" else next(word for least, word in DEGREES if abs(deviation) >= least)
    detail = " to ".join(ends)
    if column.missing[cluster] >= NOTABLY_MISSING:
        detail += f" ({percent(column.missing[cluster], 0)} missing)"
    return detail, f"{degree}{level} {short(visible(column.name))}"


def _of_category(column: Categories, cluster: int) -> tuple[str, str]:
    value, share = column.values[column.telling[cluster]], column.shares[cluster, column.telling[cluster]]
    headline = f"{short(visible(column.name))} {short(value)}"
    if share == 1:
        return f"all {value}", headline
    if share > 0.5:
        return f"mostly {value} ({percent(share, 0)})", headline
    # A headline is read alone, and would pass a minority off as the cluster.
    return f"often {value} ({percent(share, 0)})", f"{headline} ({percent(share, 0)})"
