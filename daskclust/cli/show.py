"""A summary, as people read it on stdout."""

import json
import sys
from collections.abc import Callable
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from daskclust.explain.descriptions import HEADLINE_WORDS
from daskclust.features.selection import find_coordinates
from daskclust.formatting import counted, degrees, number, percent, printable, short, some, visible
from daskclust.methods.registry import METHODS, default_method
from daskclust.model.levels import COARSE
from daskclust.options import SCALINGS
from daskclust.report.totals import total_columns
from daskclust.report.verdict import title, why_this_k

MAX_COLUMNS = 8
MAX_CLUSTERS, MAX_INSPECTED = 50, 1000  # Rows of the table, which is slow to lay out.
MAX_JOINED = 16  # Numbers of the clusters that a coarse one joins.
MIN_TITLE, MAX_TITLE = 12, 60  # Less of a description says nothing.
MAX_CELL = 30
NO_VALUE = "-"


def show(summary: dict[str, Any], as_json: bool, max_clusters: int = MAX_CLUSTERS) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 400)
    for line in filter(None, [summary.get("title"), *_heading(summary)]):
        console.print(printable(line), soft_wrap=True)
    console.print()
    table = _table(summary, max_clusters, console.width)
    console.width = max(console.width, sum((own.width or 0) + 2 for own in table.columns))  # No sum may be cut.
    console.print(table)
    console.print()
    for line in _closing(summary):
        console.print(printable(line), soft_wrap=True)


def _heading(summary: dict[str, Any]) -> list[str]:
    chosen = ", k chosen automatically" if "k_scores" in summary else ""
    lines = [f"{title(summary)} ({summary['method']}{chosen})", f"Columns: {some(summary['columns'])}"]
    if summary.get("action", "fit") != "fit":
        return [*lines, "Scaled as first fitted."] if summary.get("scaled") else lines
    reasons: dict[str, list[str]] = {}
    for name, why in summary["left_out"].items():
        reasons.setdefault(why, []).append(name)
    if reasons:
        parts = (f"{some(names)} {'is' if len(names) == 1 else 'are each'} {why}" for why, names in reasons.items())
        lines.append(f"Left out: {'; '.join(parts)}")
        hint = f", or --method {default_method('both').name} to use categories too" if "categorical" in reasons else ""
        lines.append(f"Choose other columns with --columns or --exclude{hint}.")
    if summary.get("scaled"):
        lines.append(f"{SCALINGS[summary['parameters']['scale']]} --scale none turns that off.")
    return [*lines, *summary["decisions"], *filter(None, [why_this_k(summary)])]


def _table(summary: dict[str, Any], max_clusters: int, width: int) -> Table:
    """Names, sizes and totals are shown however narrow the terminal. Then come descriptions, and then centres."""
    table, shown, spare = Table(box=None, pad_edge=False), [], width
    for name, cells in _leading_columns(summary):
        shown.append(cells[:max_clusters])
        needed = _width([name, *shown[-1]])
        table.add_column(Text(printable(name)), justify="left" if name == "name" else "right", width=needed)
        spare -= needed + 2
    titles = summary.get("descriptions") or [", ".join(own[:HEADLINE_WORDS]) for own in summary.get("words", [])]
    titles, title_width = titles if spare >= MIN_TITLE else [], min(MAX_TITLE, spare)
    spare -= min(max(map(len, titles), default=-2), title_width) + 2
    n_hidden = len(summary["centres"])
    for name in _shown_names(summary):
        if name in summary["columns"] or len(summary["centres"]) <= MAX_COLUMNS:  # An embedding's slots say nothing.
            cells = _cells(summary, name)[:max_clusters]
            spare -= min(_width([visible(name), *cells]), MAX_CELL) + 2
            if spare >= 0:
                table.add_column(Text(printable(visible(name))), justify="right", max_width=MAX_CELL, no_wrap=True)
                shown.append(cells)
                n_hidden -= 1
    if titles:
        table.add_column("description", max_width=title_width, no_wrap=True)
        shown.append(titles[:max_clusters])
    for row in zip(*shown, strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    hidden = {"more cluster": summary["n_clusters"] - table.row_count, "more column": n_hidden}
    if more := " and ".join(counted(count, what) for what, count in hidden.items() if count):
        table.caption = Text(f"{more}: see --json", justify="left", no_wrap=True, overflow="ignore")
    return table


def _leading_columns(summary: dict[str, Any]) -> list[tuple[str, list[str]]]:
    ids, total = summary["cluster_ids"], max(summary.get("n_rows", sum(summary["sizes"])), 1)
    columns = [("cluster", list(map(str, ids)))]
    if names := summary.get("names"):
        columns.append(("name", [short(names.get(str(cluster), ""), MAX_CELL) for cluster in ids]))
    columns.append(("rows", [f"{size:,.0f}" for size in summary["sizes"]]))
    columns.append(("share", [percent(size / total) for size in summary["sizes"]]))
    for own in total_columns(summary):
        columns.append((short(f"total {own.name}", MAX_CELL), [own.by_label[cluster].sum for cluster in ids]))
        columns.append(("share", [own.by_label[cluster].share for cluster in ids]))
    return columns


def _width(cells: list[str]) -> int:
    return max(cell_len(printable(cell)) for cell in cells)


def _shown_names(summary: dict[str, Any]) -> list[str]:
    """Of too many columns, first those that a headline names."""
    names, titles = list(summary["centres"]), " ".join(summary.get("descriptions", []))
    return (sorted(names, key=lambda name: name not in titles) if len(names) > MAX_COLUMNS else names)[:MAX_COLUMNS]


def _cells(summary: dict[str, Any], name: str) -> list[str]:
    """One column of the centres. A mode comes with its share, since the commonest value may still be a rare one."""
    values, shares = summary["centres"][name], summary.get("mode_shares", {}).get(name)
    if shares is None:
        is_place = summary["parameters"].get("metric") == "haversine"
        spell = degrees if is_place or name in (find_coordinates(list(summary["centres"])) or ()) else number
        return [NO_VALUE if value is None else _spell(value, spell) for value in values]
    return [
        NO_VALUE if share is None else f"{short(printable(_spell(value)), MAX_CELL - 5)} {percent(share, 0):>4}"
        for value, share in zip(values, shares, strict=True)
    ]


def _spell(value: Any, spell_float: Callable[[float], str] = number) -> str:
    return spell_float(value) if isinstance(value, float) else visible(None if value is None else str(value))


def _legend(summary: dict[str, Any]) -> list[str]:
    """How to read the table."""
    lines = []
    if summary["n_clusters"] and not summary["centres"]:
        lines.append("The centres are too many to list. In Python, daskclust.load gives the model that holds them.")
    elif summary.get("action", "fit") != "fit" and summary["n_clusters"]:
        lines.append("The sizes are of these rows, and the columns show the model's centres.")
    if summary.get("mode_shares"):
        lines.append("Each category shows its commonest value, and the share of the cluster that has it.")
        if any(NO_VALUE in _cells(summary, name) for name in _shown_names(summary)):
            lines.append("A dash means that most of the cluster has a null there, or a value too rare to be kept.")
    if summary["parameters"].get("missing") == "impute":
        lines.append("The centres count each missing value as the one that was imputed for it.")
    return lines


def _closing(summary: dict[str, Any]) -> list[str]:
    lines = _legend(summary)
    for total in total_columns(summary):
        missing = f", leaving out {counted(total.n_missing, 'missing value')}" if total.n_missing else ""
        lines.append(f"Total {total.name} of all rows: {total.whole.sum}{missing}.")
    for name, level in summary.get("levels", {}).items():
        where = f" in the column {level['column']}," if "column" in level else ""
        if name == COARSE:
            groups = [
                f"{own} = {'+'.join(map(str, main)) if len(main) <= MAX_JOINED else counted(len(main), 'cluster')}"
                for own, main in zip(level["cluster_ids"], level["main_clusters"], strict=True)
            ]
            lines.append(f"Coarse level,{where} by the clusters that each joins: {some(groups)}.")
        else:
            lines.append(
                f"Fine level,{where} with {counted(len(level['cluster_ids']), 'cluster')}: see the report, or --json."
            )
    if n_incomplete := summary.get("n_incomplete"):
        gaps = sorted(summary["incomplete_by_column"], key=summary["incomplete_by_column"].get, reverse=True)
        cause = f", for want of {some(gaps, 5)} (see --missing)" if gaps else ""
        verb = "is" if n_incomplete == 1 else "are"
        lines.append(f"{counted(n_incomplete, 'incomplete row')} {verb} labelled -2{cause}.")
    if n_noise := summary.get("n_noise"):
        verb = "is" if n_noise == 1 else "are"
        lines.append(f"{counted(n_noise, 'row')} {verb} noise, and {verb} labelled -1.")
    if summary.get("inertia") is not None and summary.get("action", "fit") == "fit":
        name = METHODS[summary["method"]].cost_name
        bound = "at most " if summary.get("inertia_is_upper_bound") else ""
        lines.append(f"{name}: {bound}{summary['inertia']:,.7g}")
    if changes := summary.get("changes"):
        lines.append(
            ". ".join(
                f"{kind.capitalize()}: {some(changes[kind]) or 'none'}" for kind in ("moved", "appeared", "emptied")
            )
            + "."
        )
        if n_seen := changes["files_seen_before"]:
            verb = "was" if n_seen == 1 else "were"
            lines.append(f"{counted(n_seen, 'file')} had been seen before, and {verb} not counted again.")
    if "verdict" in summary:
        lines.append(summary["verdict"])
    lines += [f"Note: {note}" for note in summary["notes"]]
    if "out" in summary:
        lines.append(f"Wrote {summary['out'].rstrip('/')}/: {', '.join(summary['files'])}")
    return lines
