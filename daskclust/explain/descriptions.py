"""Each cluster in plain words, from the columns that set it apart most."""

from collections import Counter
from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

from daskclust.explain.distributions import MIN_ROWS, Categories, Column, Numbers
from daskclust.formatting import percent, short, visible
from daskclust.model.levels import Headline

# These are choices of wording, with no derivation.
MAX_TRAITS, MIN_STRENGTH = 3, 0.2  # Of the clustered columns that are named.
MAX_OTHERS, MIN_OTHER_STRENGTH = 2, 0.34  # Of the others.
HIGH_RANK, HIGH_DEVIATION, LOW_RANK, LOW_DEVIATION = 0.62, 0.4, 0.38, -0.25  # A cluster must pass both, or is "mid".
DEGREES = ((5, "extremely "), (2, "very "), (0.9, ""), (0, "fairly "))  # In standard deviations.
HEADLINE_WORDS = 4
NOTABLY_MISSING = 0.1  # A range leaves out a tenth of the rows at each end anyway.


class Trait(NamedTuple):
    column: str
    detail: str
    headline: str


class Description(NamedTuple):
    headline: Headline
    traits: list[Trait]
    others: list[Trait]
    """From columns that were not clustered."""

    @property
    def title(self) -> str:
        return self.headline.title

    def __str__(self) -> str:
        details = ", ".join(f"{trait.column} {trait.detail}" for trait in self.traits + self.others)
        return f"{self.title}: {details}" if details else self.title


NOT_SAMPLED = Description(Headline("not sampled, among so many clusters", []), [], [])


def describe_clusters(
    columns: Sequence[Column], sizes: Sequence[int], n_rows: int, is_map: bool, copies: list[list[str]]
) -> list[Description]:
    """`n_rows` also counts the rows that are in none of these clusters."""
    # Neither coordinates nor an embedding's slots mean much to a reader.
    is_opaque = is_map or all(isinstance(one, Numbers) and one.is_slot for one in columns if one.is_clustered)
    found = [
        _strongest_traits(columns, cluster, copies) if size >= MIN_ROWS else ([], [])
        for cluster, size in enumerate(sizes)
    ]
    # "Mid" says less than "high".
    telling = [
        sorted(others if is_opaque and others else own, key=lambda trait: trait.headline.startswith("mid "))
        for own, others in found
    ]
    lengths = [1 if is_opaque and others else 2 for _, others in found]
    briefest = [
        frozenset(trait.headline for trait in own[:length]) for own, length in zip(telling, lengths, strict=True)
    ]
    uses, descriptions = Counter(briefest), []
    for cluster, (own, others) in enumerate(found):
        named = telling[cluster][: lengths[cluster] + (uses[briefest[cluster]] > 1)]
        *first, last = [trait.headline for trait in named] or [_without_traits(sizes[cluster], sizes, n_rows)]
        title = f"{', '.join(first)} and {last}" if first else last
        headline = Headline(title, [trait.column for trait in named])
        if is_map and own:
            own = sorted(own, key=lambda trait: trait.column)  # Each cluster's coordinates come in one order.
            headline = headline if others else _whereabouts(columns, cluster)
        descriptions.append(Description(headline, own, others))
    return descriptions


def _whereabouts(columns: Sequence[Column], cluster: int) -> Headline:
    """A place is not high or low."""
    axes = [
        one for one in columns if one.is_clustered and isinstance(one, Numbers) and not isnan(one.quantiles[cluster, 2])
    ]
    medians = (f"{short(visible(one.name))} {one.spell(one.quantiles[cluster, 2])}" for one in axes)
    return Headline(f"around {', '.join(medians)}", [visible(one.name) for one in axes])


def with_words(about: Description, column: str, words: list[str]) -> Description:
    """A cluster's telling words make its headline. An embedding's slots are then not worth a mention."""
    if not words:
        return about
    title, name = ", ".join(words[:HEADLINE_WORDS]), visible(column)
    traits = [trait for trait in about.traits if not trait.column.endswith("]")]
    return Description(Headline(title, [name]), traits, [Trait(name, ", ".join(words), title), *about.others])


def _strongest_traits(
    columns: Sequence[Column], cluster: int, copies: list[list[str]]
) -> tuple[list[Trait], list[Trait]]:
    """Of the clustered columns, and of the others. One column speaks for its near copies."""
    ranked = sorted(columns, key=lambda column: -round(column.strength[cluster], 2))
    echoes = {name for group in copies for name in group[1:]}
    ranked = [column for column in ranked if column.name not in echoes]
    own = _traits([column for column in ranked if column.is_clustered], cluster, MIN_STRENGTH)
    others = _traits([column for column in ranked if not column.is_clustered], cluster, MIN_OTHER_STRENGTH)
    return own[:MAX_TRAITS], others[:MAX_OTHERS]


def _without_traits(size: int, sizes: Sequence[int], n_rows: int) -> str:
    if size < MIN_ROWS:
        return "too few rows to describe" if size else "no rows"
    if size == n_rows:
        return "all rows"
    if size == sum(sizes):
        return "the only cluster" if len(sizes) == 1 else "the only cluster with rows"
    return "no clear trait"


def _traits(columns: Sequence[Column], cluster: int, min_strength: float) -> list[Trait]:
    strong = [column for column in columns if column.strength[cluster] >= min_strength]
    return [_of_number(one, cluster) if isinstance(one, Numbers) else _of_category(one, cluster) for one in strong]


def range_of(column: Numbers, cluster: int) -> str:
    low, *_, high = column.quantiles[cluster].tolist()
    text = " to ".join(dict.fromkeys(column.spell(value, high - low) for value in (low, high)))
    missing = column.missing[cluster]
    return f"{text} ({percent(missing, 0)} missing)" if missing >= NOTABLY_MISSING else text


def _of_number(column: Numbers, cluster: int) -> Trait:
    rank, deviation = column.rank[cluster], column.deviation[cluster]
    lower, higher = ("early", "late") if column.is_moment else ("low", "high")
    is_high, is_low = rank > HIGH_RANK and deviation > HIGH_DEVIATION, rank < LOW_RANK and deviation < LOW_DEVIATION
    level = higher if is_high else lower if is_low else "mid"
    degree = "" if level == "mid" else next(word for least, word in DEGREES if abs(deviation) >= least)
    return Trait(visible(column.name), range_of(column, cluster), f"{degree}{level} {short(visible(column.name))}")


def _of_category(column: Categories, cluster: int) -> Trait:
    value, share = column.values[column.telling[cluster]], column.shares[cluster, column.telling[cluster]]
    name = visible(column.name)
    headline = f"{short(name)} {short(value)}"
    if share > 0.5:
        return Trait(name, f"all {value}" if share == 1 else f"mostly {value} ({percent(share, 0)})", headline)
    # A headline is read alone, and would pass a minority off as the cluster.
    return Trait(name, f"often {value} ({percent(share, 0)})", f"{headline} ({percent(share, 0)})")
