"""A summary, as people read it on stdout."""

import json
import sys
from collections.abc import Callable
from typing import Any

from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from daskclust.cli.console import printable
from daskclust.explain.descriptions import HEADLINE_WORDS
from daskclust.features.selection import find_coordinates
from daskclust.formatting import counted, degrees, number, percent, short, some, visible
from daskclust.methods.registry import METHODS, default_method
from daskclust.model.levels import COARSE
from daskclust.options import SCALINGS
from daskclust.report.totals import total_columns
from daskclust.report.verdict import title, why_this_k

MAX_COLUMNS = 8
MAX_CLUSTERS, MAX_INSPECTED = 50, 1000  # Rows of the table, which is slow to lay out.
MAX_JOINED = 16  # Numbers of the clusters that a coarse one joins.
MAX_TITLE = 60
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
    console.print(_table(summary, max_clusters, console.width))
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
    total = max(summary.get("n_rows", sum(summary["sizes"])), 1)
    columns = [
        ("cluster", [str(cluster) for cluster in summary["cluster_ids"]]),
        ("rows", [f"{size:,.0f}" for size in summary["sizes"]]),
        ("share", [percent(size / total) for size in summary["sizes"]]),
    ]
    if names := summary.get("names"):
        columns.insert(1, ("name", [names.get(str(cluster), "") for cluster in summary["cluster_ids"]]))
    for own in total_columns(summary):
        amounts = [own.by_label[cluster] for cluster in summary["cluster_ids"]]
        columns += [(f"total {own.name}", [one.sum for one in amounts]), ("share", [one.share for one in amounts])]
    n_asked = len(columns)  # These are shown however narrow the terminal.
    titles = summary.get("descriptions") or [", ".join(own[:HEADLINE_WORDS]) for own in summary.get("words", [])]
    room = width - min(max(map(len, titles), default=-2), MAX_TITLE) - 2
    for name in _shown_names(summary):
        if name in summary["columns"] or len(summary["centres"]) <= MAX_COLUMNS:  # An embedding's slots say nothing.
            columns.append((visible(name), _cells(summary, name)))
    table, used = Table(box=None, pad_edge=False), 0
    for place, (name, cells) in enumerate(columns):
        used += (needed := min(max(map(len, [name, *cells])), MAX_CELL)) + 2
        if used <= room or place < n_asked:
            justify: JustifyMethod = "left" if names and place == 1 else "right"
            least = needed if place < n_asked else None
            table.add_column(Text(printable(name)), justify=justify, min_width=least, max_width=MAX_CELL, no_wrap=True)
    shown = [cells[:max_clusters] for _, cells in columns[: len(table.columns)]]
    n_hidden = len(summary["centres"]) + n_asked - len(shown)
    if titles:
        table.add_column("description", max_width=MAX_TITLE, no_wrap=True)
        shown.append(titles[:max_clusters])
    for row in zip(*shown, strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    hidden = {"more cluster": summary["n_clusters"] - table.row_count, "more column": n_hidden}
    if more := " and ".join(counted(count, what) for what, count in hidden.items() if count):
        table.caption = Text(f"{more}: see --json", justify="left", no_wrap=True, overflow="ignore")
    return table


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
