"""The commands' flags. A job file takes the same ones."""

import re
from collections.abc import Callable
from typing import Any, get_args

import click
from click import Choice, FloatRange, IntRange, option

from daskclust.methods.method import Flag
from daskclust.methods.registry import METHODS
from daskclust.options import Missing

Decorator = Callable[[Any], Any]


class Names(click.ParamType):
    name = "a,b"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
        if not isinstance(names, list) or not any(names) or not all(isinstance(name, str) for name in names):
            self.fail(f"{value!r} is not a list of column names", param, ctx)
        return [name for name in names if name]


class CountOrAuto(click.ParamType):
    name = "N|auto"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if value != "auto" and not (str(value).isdecimal() and int(value) > 0):
            self.fail(f"{value!r} is neither a positive whole number nor 'auto'", param, ctx)
        return value if value == "auto" else int(value)


class Size(click.ParamType):
    name = "N|SHARE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | str:
        if value == "auto":
            return value
        size = FloatRange(0, min_open=True).convert(value, param, ctx)
        return int(size) if size.is_integer() else size


class Weights(click.ParamType):
    name = "a=2,b=0.5"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dict[str, float]:
        try:
            pairs = value.items() if isinstance(value, dict) else (item.rsplit("=", 1) for item in value.split(","))
            return {name.strip(): float(weight) for name, weight in pairs}
        except (AttributeError, TypeError, ValueError):
            self.fail(f"{value!r} does not give columns their weights, as a=2,b=0.5 does", param, ctx)


class ClusterNames(click.ParamType):
    name = "0=a,1=b"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dict[int, str]:
        try:
            if isinstance(value, dict):
                pairs = list(map(list, value.items()))
            else:  # A comma is part of a name, unless a number and = follow it.
                pairs = [item.split("=", 1) for item in re.split(r",(?=\s*-?\d+\s*=)", value.rstrip(", "))]
            names = {int(label): name.strip() for label, name in pairs}
        except (AttributeError, TypeError, ValueError):
            self.fail(f"{value!r} does not give cluster numbers their names, as 0=Loyal,1=Lapsed does", param, ctx)
        if len(names) < len(pairs):
            self.fail(f"{value!r} names a cluster twice", param, ctx)
        return names


class Distances(click.ParamType):
    name = "X[,Y]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | list[float]:
        try:
            distances = list(map(float, value if isinstance(value, list) else str(value).split(",")))
        except (TypeError, ValueError):
            self.fail(f"{value!r} is not a distance, or a list of them", param, ctx)
        return distances[0] if len(distances) == 1 else distances


def _method_options() -> list[Decorator]:
    """The methods' own flags. One that several have takes the values of them all."""
    types = {"count": IntRange(1), "number": FloatRange(0), "distances": Distances(), "names": Names()}
    owners: dict[str, dict[Flag, list[str]]] = {}
    for method in METHODS.values():
        for flag in method.flags:
            owners.setdefault(flag.parameter, {}).setdefault(flag, []).append(method.name)
    options = []
    for parameter, flags in owners.items():
        name, values = parameter.replace("_", "-"), next(iter(flags)).values
        text = " ".join(f"{', '.join(methods)}: {flag.help}" for flag, methods in flags.items())
        if values == "switch":
            options.append(option(f"--{name}/--no-{name}", default=None, help=text))
        else:
            kind = (
                types[values]
                if isinstance(values, str)
                else Choice(list(dict.fromkeys(own for flag in flags for own in flag.values)))
            )
            options.append(option(f"--{name}", type=kind, help=text))
    return options


def _all(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
out = option("--out", metavar="DIR", required=True, help="The folder to write.")
as_json = option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
weight_column = option("--weight-column", metavar="NAME", help="A column that says how much each row counts.")
forgetting = option("--forgetting", type=FloatRange(0, 1), help="The share of the past that each update forgets.")

connecting = _all(
    option("--scheduler", metavar="ADDRESS", envvar="DASK_SCHEDULER_ADDRESS", help="Use this Dask scheduler."),
    option("--workers", type=IntRange(1), help="Worker processes to start, or to wait for.  [default: threads]"),
    option("--memory-limit", metavar="SIZE", help="Memory for the job, or for each of its --workers, such as 4GB."),
    option("--timeout", type=FloatRange(0, min_open=True), default=30, help="Seconds to wait for the cluster."),
    option("--log-format", type=Choice(["text", "json"]), default="text", help="The form of the lines on stderr."),
    option("--quiet", is_flag=True, help="Show no progress."),
    as_json,
)

running = _all(
    option("--where", metavar="SQL", help="Use and write only the rows that meet this condition."),
    option("--keep-columns", type=Names(), help="Write only these columns, and the labels.  [default: all]"),
    option("--partition-by", type=Names(), help="Write a hive folder for each value. The labels may be a key."),
    option("--names", type=ClusterNames(), help="Name the clusters. Adds cluster_name, and stays in the model."),
    option("--totals", type=Names(), help="Give each cluster's sum and share of these columns."),
    option("--title", metavar="TEXT", help="The report's title."),
    option("--overwrite", is_flag=True, help="Replace an earlier run's output, once the new one is complete."),
    option("--label-column", metavar="NAME", default="cluster", help="The labels' column.  [default: cluster]"),
    option("--distance-column", metavar="NAME", help="Also write each row's distance or outlier score."),
    option("--text-column", metavar="NAME", help="Describe the clusters by this column's telling words."),
    option("--report/--no-report", default=True, help="Write report.html.  [default: report]"),
    connecting,
)

fitting = _all(
    option(
        "--method",
        type=Choice(["auto", *METHODS]),
        default="auto",
        help="auto follows the columns' types.",
    ),
    option("-k", "--n-clusters", type=CountOrAuto(), help="The number of clusters.  [default: auto]"),
    option("--k-min", type=IntRange(2), help="The smallest automatic k.  [default: 2]"),
    option("--k-max", type=IntRange(2), help="The largest automatic k."),
    option("--min-cluster-size", type=Size(), help="The fewest rows in a cluster, or a share if below 1."),
    option("--coarse", type=CountOrAuto(), help="Also write a level of fewer clusters, each joining main ones."),
    option("--fine", type=CountOrAuto(), help="Also write a level of more clusters, each inside a main one."),
    option("--columns", type=Names(), help="The columns to cluster.  [default: the informative ones]"),
    option("--exclude", type=Names(), help="Columns to leave out."),
    option("--scale", type=Choice(["auto", "standard", "robust", "none"]), help="[default: auto]"),
    option(
        "--missing",
        type=Choice(get_args(Missing)),
        help="For nulls.  [default: ignore; for optics, skip]",
    ),
    option("--column-weights", type=Weights(), help="How much each column counts.  [default: 1]"),
    weight_column,
    option("--keep-numbers", metavar="MODEL", help="Number the clusters after those of an earlier model."),
    option("--metric", type=Choice(["euclidean", "cosine", "haversine"]), help="[default: euclidean]"),
    *_method_options(),
    option("--max-iter", type=IntRange(1), help="The most passes over all rows."),
    forgetting,
)
