"""A summary's totals as text, for the page and the terminal."""

from decimal import Decimal
from typing import Any, NamedTuple

from daskclust.formatting import number, percent, visible
from daskclust.model.predictor import NOISE, UNPLACED

# Of a column's largest sum of floats: cents matter between the first two, and digits up to the third.
MIN_FIXED, MIN_WHOLE, MAX_FIXED = 1, 1e5, 1e15
MAX_SHARE = 1000  # Sums of both signs may all but cancel, and their shares then say nothing.


class Amount(NamedTuple):
    sum: str
    share: str


class TotalColumn(NamedTuple):
    name: str
    by_label: dict[int, Amount]
    whole: Amount
    n_missing: int


def total_columns(level: dict[str, Any]) -> list[TotalColumn]:
    """From the summary, or from one of its levels."""
    columns = []
    for name, total in level.get("totals", {}).items():
        labels, rest = [*level["cluster_ids"], NOISE, UNPLACED], [total[key] for key in ("noise", "incomplete", "all")]
        sums = _spell_sums(total["sums"] + [own["sum"] for own in rest])
        shares = map(_spell_share, total["shares"] + [own["share"] for own in rest])
        *amounts, whole = map(Amount, sums, shares)
        columns.append(TotalColumn(visible(name), dict(zip(labels, amounts, strict=True)), whole, total["n_missing"]))
    return columns


def _spell_sums(sums: list[Any]) -> list[str]:
    """Integers and decimals in full, and floats all to the same place."""
    if all(isinstance(own, int | str) for own in sums):
        return [f"{Decimal(own):,f}" for own in sums]
    known = [own for own in sums if own is not None]
    largest = max(map(abs, known), default=0)
    if not MIN_FIXED <= largest < MAX_FIXED or len(known) < len(sums):
        return ["too large" if own is None else number(own) for own in sums]
    places = 0 if largest >= MIN_WHOLE or all(own.is_integer() for own in sums) else 2
    return [f"{own:z,.{places}f}" for own in sums]


def _spell_share(share: float | None) -> str:
    return "" if share is None or abs(share) > MAX_SHARE else percent(share)
