"""Stopping a job in which most rows could not be placed."""

from collections.abc import Mapping

from daskclust.errors import InputError, listed
from daskclust.io.source import Source
from daskclust.io.survey import Survey, survey, survey_complete_rows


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
