"""Which columns are categories and which are numbers, and what is kept of each."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError, listed
from daskclust.features.categories import positions_in
from daskclust.features.point_columns import geometries
from daskclust.features.roles import CALENDAR, CODE, calendar_word
from daskclust.features.selection import ID_NAME, ColumnSelection, as_names, candidates, unfit_numbers
from daskclust.features.value_counts import Counts, count_values
from daskclust.features.vocabulary import Category, check_budget, is_flag, kept_values
from daskclust.io import arrow_types
from daskclust.io.source import Source
from daskclust.options import MAX_CATEGORY_VALUES, Columns

READABLE_VALUES, READABLE_SHARE = 50, 0.95  # So many values must cover so much. States pass; streets and titles do not.


def choose_categorical(source: Source, columns: Columns, exclude: Columns) -> ColumnSelection:
    """Named columns of any type; else the text, dictionary and boolean ones; else the integer ones."""
    selection = candidates(source, columns, exclude)
    _refuse_geometries(source, selection.columns)
    if columns is None and source.named:
        kinds = {name: source.schema.field(name).type for name in selection.columns}
        accepts = arrow_types.is_category if any(map(arrow_types.is_category, kinds.values())) else pa.types.is_integer
        selection.drop({name: f"not categorical ({kind})" for name, kind in kinds.items() if not accepts(kind)})
    return selection


def choose_mixed(
    source: Source, columns: Columns, exclude: Columns, categorical: Columns
) -> tuple[ColumnSelection, list[str]]:
    """The columns, and those of them that are numbers."""
    selection, named = candidates(source, columns, exclude), as_names(categorical)
    source.require(named)
    _refuse_geometries(source, named)
    if stray := [name for name in named if name not in selection.columns]:
        raise InputError(f"categorical names {listed(stray)}, which is not among the columns. Name it there too")
    kinds = {name: source.schema.field(name).type for name in selection.columns}
    kinds = {name: kind for name, kind in kinds.items() if name not in named and not arrow_types.is_category(kind)}
    if columns is None and source.named:
        selection.drop(
            {
                name: f"neither numeric nor categorical ({kind})"
                for name, kind in kinds.items()
                if not arrow_types.is_number(kind)
            }
        )
        unfit = unfit_numbers(source, [name for name in kinds if name in selection.columns])
        selection.drop({name: why for name, why in unfit.items() if why != CODE})
        selection.codes = [name for name, why in unfit.items() if why == CODE]
        kinds = {name: kind for name, kind in kinds.items() if name not in unfit}
        categories = [name for name in selection.columns if name not in kinds and name not in named]
        selection.drop({name: CALENDAR for name in categories if calendar_word(name) not in (None, "time")})
        for name, counts in count_values(source, [name for name in categories if name in selection.columns]).items():
            if why := _why_unreadable(name, counts):
                selection.drop({name: unfit.get(name, why)})
    numbers = {name for name, kind in kinds.items() if arrow_types.can_be_number(kind)}
    numbers.update(geometries(source, list(kinds)))
    return selection, [name for name in selection.columns if name in numbers]


def _refuse_geometries(source: Source, categories: list[str]) -> None:
    if found := geometries(source, categories):
        raise InputError(f"column {listed(found)} holds geometries, which are not categories. Choose another method")


def _why_unreadable(name: str, counts: Counts) -> str | None:
    """Why a category would not help to tell segments of a mixed table apart."""
    if isinstance(kept := _category_of(name, counts, 1, MAX_CATEGORY_VALUES, is_named=False), str):
        return kept
    is_varied = np.sort(counts.weights)[-READABLE_VALUES:].sum() < READABLE_SHARE * counts.present
    return "spread over too many values" if is_varied else None


def keep_categories(
    selection: ColumnSelection,
    counts: Mapping[str, Counts],
    weights: Mapping[str, float],
    orders: Mapping[str, pa.Array],
    limit: int,
    is_named: bool,
) -> tuple[list[Category], list[str]]:
    """The categories, and notes on any that cover few rows. Columns with nothing to keep leave the choice."""
    found = {name: _category_of(name, own, weights[name], limit, is_named) for name, own in counts.items()}
    reasons = {name: why for name, why in found.items() if isinstance(why, str)}
    if len(reasons) == len(selection.columns):  # Rows that are all equal still make one cluster.
        found |= {name: Category(name, counts[name].values, 1) for name, why in reasons.items() if why == "constant"}
    categories = [own._replace(order=orders.get(own.name)) for own in found.values() if isinstance(own, Category)]
    selection.drop({name: why for name, why in found.items() if isinstance(why, str)})
    check_budget(categories)
    notes = []
    for name, values, *_ in categories:
        own = counts[name]
        if (share := own.weights[positions_in(own.values, values) >= 0].sum() / own.present) < 0.5:
            kept, cover = ("one value", "covers") if len(values) == 1 else (f"{len(values)} values", "cover")
            notes.append(f"The {kept} kept of column {name!r} {cover} only {share:.0%} of its rows.")
    return categories, notes


def _category_of(name: str, counts: Counts, weight: float, limit: int, is_named: bool) -> Category | str:
    """The column's kept values, or the reason that it is left out."""
    if is_flag(counts):
        return Category(name, pa.concat_arrays([counts.values, pa.nulls(1, counts.values.type)]), weight)
    if not counts.present or (counts.null > counts.present and not is_named):
        return "mostly null"
    if counts.is_complete and len(counts.values) == 1:
        return "constant"
    values = kept_values(counts, limit)
    if not len(values) or (ID_NAME.search(name) and not is_named and len(values) > 20):
        repeats = counts.is_complete and 2 * len(counts.values) < counts.n_rows and len(counts.values) > limit
        return f"spread evenly over more than max_categories={limit} values" if repeats else "ID-like"
    return Category(name, values, weight)
