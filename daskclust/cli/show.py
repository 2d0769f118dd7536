"""A summary, as people read it on stdout."""

import json
import sys
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from daskclust.cli.console import printable
from daskclust.formatting import number, percent, some

MAX_COLUMNS = 8
MAX_CLUSTERS = 50
MAX_TITLE = 60
SCALINGS = {
    "standard": "Numeric columns were standardised, since their units differ. --scale none turns that off.",
    "robust": "Numeric columns were divided by their interquartile ranges.",
}


def show(summary: dict[str, Any], as_json: bool, max_clusters: int | None = MAX_CLUSTERS) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 400)
    for line in _heading(summary):
        console.print(printable(line), soft_wrap=True)
    console.print()
    console.print(_table(summary, max_clusters, console.width))
    console.print()
    for line in _closing(summary):
        console.print(printable(line), soft_wrap=True)


def _heading(summary: dict[str, Any]) -> list[str]:
    rows = f" in {summary['n_rows']:,} rows" if "n_rows" in summary else ""
    chosen = ", k chosen automatically" if "k_scores" in summary else ""
    lines = [
        f"{summary['n_clusters']} cluster{'s' * (summary['n_clusters'] != 1)}{rows} ({summary['method']}{chosen})",
        f"Columns: {some(summary['columns'])}",
    ]
    if summary["left_out"] and summary.get("action", "fit") == "fit":
        lines.append("Left out: " + "; ".join(f"{name} is {why}" for name, why in summary["left_out"].items()))
        hint = ", or --method kprototypes to use categories too" * ("categorical" in summary["left_out"].values())
        lines.append(f"Choose other columns with --columns or --exclude{hint}.")
    if summary.get("scaled"):
        lines.append(
            SCALINGS[summary["parameters"]["scale"]] if summary.get("action") == "fit" else "Scaled as first fitted."
        )
    return lines


def _table(summary: dict[str, Any], max_clusters: int | None, width: int) -> Table:
    total = max(summary.get("n_rows", sum(summary["sizes"])), 1)
    columns = [
        ("cluster", [str(cluster) for cluster in summary["cluster_ids"]]),
        ("rows", [f"{size:,.0f}" for size in summary["sizes"]]),
        ("share", [percent(size / total) for size in summary["sizes"]]),
    ]
    titles = summary.get("descriptions", [])
    room = width - min(max(map(len, titles), default=-2), MAX_TITLE) - 2
    for name, values in list(summary["centres"].items())[:MAX_COLUMNS]:
        if name in summary["columns"] or len(summary["centres"]) <= MAX_COLUMNS:  # An embedding's slots say nothing.
            columns.append(
                (name, [number(x) if isinstance(x, float) else "null" if x is None else str(x) for x in values])
            )
    table, used = Table(box=None, pad_edge=False), 0
    for name, cells in columns:
        used += min(max(map(len, [name, *cells])), 30) + 2
        if used <= room or len(table.columns) < 3:
            table.add_column(Text(printable(name)), justify="right", max_width=30, no_wrap=True)
    shown = [cells[:max_clusters] for _, cells in columns[: len(table.columns)]]
    n_hidden = len(summary["centres"]) + 3 - len(shown)
    if titles:
        table.add_column("description", max_width=MAX_TITLE, no_wrap=True)
        shown.append(titles[:max_clusters])
    for row in zip(*shown, strict=True):
        table.add_row(*(Text(printable(cell)) for cell in row))
    hidden = {"clusters": summary["n_clusters"] - table.row_count, "columns": n_hidden}
    if more := " and ".join(f"{count} more {what}" for what, count in hidden.items() if count):
        table.caption, table.caption_justify = f"{more}: see --json", "left"
    return table


def _closing(summary: dict[str, Any]) -> list[str]:
    lines = []
    if summary["method"] in ("kmodes", "kprototypes"):
        lines.append("Each category shows its own commonest value, so a line need not be a real row.")
    if summary.get("n_incomplete"):
        gaps = sorted(summary["incomplete_by_column"], key=summary["incomplete_by_column"].get, reverse=True)
        cause = f", for want of {some(gaps, 5)} (see --missing)" if gaps else ""
        lines.append(f"{summary['n_incomplete']:,} incomplete rows are labelled -2{cause}.")
    if summary.get("n_noise"):
        lines.append(f"{summary['n_noise']:,} rows are noise, and are labelled -1.")
    if "inertia" in summary and summary.get("action", "fit") == "fit":
        name = "SSE" if summary["method"] == "kmeans" else "Cost"
        bound = "at most " if summary.get("inertia_is_upper_bound") else ""
        lines.append(f"{name}: {bound}{summary['inertia']:,.7g}")
    if changes := summary.get("changes"):
        lines.append(
            ". ".join(
                f"{kind.capitalize()}: {some(changes[kind]) or 'none'}" for kind in ("moved", "appeared", "emptied")
            )
            + "."
        )
        if changes["files_seen_before"]:
            lines.append(
                f"{changes['files_seen_before']} of the files had been seen before, and were not counted again."
            )
    if "verdict" in summary:
        lines.append(summary["verdict"])
    lines += [f"Note: {note}" for note in summary["notes"]]
    if "out" in summary:
        lines.append(f"Wrote {summary['out'].rstrip('/')}/: {', '.join(summary['files'])}")
    return lines
